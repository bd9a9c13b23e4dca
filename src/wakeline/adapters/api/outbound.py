"""What an adapter is asked to send (`Send`), its result (`Sent`), and the errors that it may raise."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from wakeline.common.inline_text import as_prose

Operation = Literal["post", "reply", "edit", "delete", "react", "card", "file", "typing"]


@dataclass(frozen=True)
class Option:
    value: str
    """Short and ASCII. A press comes back as `Action(id=card.id, value=option.value)`."""
    label: str


@dataclass(frozen=True)
class Card:
    id: str
    """`card_` and 32 hexadecimal digits."""
    options: tuple[Option, ...]

    def as_text(self) -> str:
        """The options as Markdown, for a place that cannot show them as buttons. Writing a label answers too."""
        labels = (f"- {as_prose(option.label, len(option.label))}" for option in self.options)
        return "\n".join(["Answer with one of these:\n", *labels])


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    content: bytes = field(repr=False)
    id: str = ""
    """For `Context.file`, where the provider asks for the content only later. Empty if the file is not kept."""


@dataclass(frozen=True)
class Step:
    text: str
    """One line of plain text, of up to 100 characters."""
    status: Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The parts of a progress message, for a provider that has its own display. `Send.text` has them all."""

    text: str
    """What the agent is doing, as Markdown."""
    steps: tuple[Step, ...] = ()
    elapsed: str = ""
    """Such as `1 min 5 s`. Empty in the first seconds."""
    recipient_id: str | None = None
    """The author id of the person who is being answered."""
    steps_removed: bool = False
    """The plan has at some time been longer than it is now."""


@dataclass(frozen=True, kw_only=True)
class Send:
    """One provider call. Its text is Markdown and already fits the adapter's limit."""

    operation: Operation
    key: str
    """24 hexadecimal digits, the same on every try: the idempotency key, or the marker to read back."""
    queued_at: datetime
    """No try was made before this time, so a read-back need not look further."""
    channel_id: str
    route: dict[str, Any] = field(default_factory=dict)
    """The channel's `route`. Empty for a channel that has not been mirrored."""
    thread_id: str | None = None
    reply_to_entry_id: str | None = None
    target_entry_id: str | None = None
    """The entry to edit, delete or react to. An edit takes the entry's buttons away, unless it has a `card`."""
    text: str = ""
    reaction: str | None = None
    """An emoji or its short name. `eyes` acknowledges a message, so every adapter that reacts must accept it."""
    card: Card | None = None
    file: File | None = None
    progress: Progress | None = None
    """Set when the call posts, edits or deletes a progress message."""
    subject: str = ""
    """With `Capabilities.subjects`, one line: the conversation's subject, without any `Re:` added."""
    in_doubt: bool = False
    """An earlier try of this call may have reached the provider."""


@dataclass(frozen=True)
class Sent:
    entry_id: str | None = None
    """The id that a fact about the new entry would carry, where the provider gives one."""
    thread_id: str | None = None
    """The `thread_id` that replies to the new entry would carry, if it is neither the send's nor `entry_id`."""


class ProviderError(Exception):
    """A classified failure. The core removes the config's secrets from the message before it shows it."""


class Retryable(ProviderError):
    """The provider certainly did nothing, and may accept the call later."""

    def __init__(self, message: str, *, after_s: float | None = None) -> None:
        super().__init__(message)
        self.after_s = after_s


class Permanent(ProviderError):
    """The same call would fail again."""


class PlaceGone(Permanent):
    """The place of a new message is deleted, closed or locked. The gateway looks for another with no wider audience.

    `gone` names the place: the `parent` that is replied to, the `thread` or topic, or the whole `channel`.
    `open_to_channel` says that everyone who can read the channel could read the thread, so the channel may stand in.
    """

    def __init__(
        self, message: str, *, gone: Literal["parent", "thread", "channel"], open_to_channel: bool = False
    ) -> None:
        super().__init__(message)
        self.gone = gone
        self.open_to_channel = open_to_channel


class WindowClosed(Permanent):
    """The person has not written lately enough. The reply fails, and is sent when they next write."""


class UnknownOutcome(ProviderError):
    """The provider may or may not have carried out the call."""


class CredentialsRefused(ProviderError):
    """The provider rejects the credentials, so no call can succeed until the config is fixed."""


@contextmanager
def safe_to_repeat() -> Iterator[None]:
    """Turns `UnknownOutcome` into `Retryable`, around a call with no visible effect, such as a read."""
    try:
        yield
    except UnknownOutcome as error:
        raise Retryable(str(error)) from None
