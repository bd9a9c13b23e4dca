"""What a message shows besides its sender's text, in one shape for all providers."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from wakeline.wire.voice import VoiceFailure


class Attachment(Struct, kw_only=True):
    name: str
    ref: str
    """What the adapter's `download` needs, such as a file id. Never a secret."""
    content_type: str | None = None
    size: int | None = None


class _Part(Struct, tag_field="type", omit_defaults=True):
    pass


class Text(_Part, tag="text"):
    """Words inside a forward or an embed, or words of the sender's that follow another part."""

    text: str


class Subject(_Part, tag="subject"):
    """The message's subject line. Replies keep it."""

    text: str


class Quote(_Part, tag="quote"):
    """A passage of someone else's. In a reply, it is taken to come from the message replied to."""

    text: str
    author: str | None = None


class Forward(_Part, tag="forward"):
    """A message from elsewhere. `author` and `place` are names to show, and prove nothing."""

    content: "list[Part]"
    author: str | None = None
    place: str | None = None
    time: Annotated[datetime, Meta(tz=True)] | None = None
    url: str | None = None
    channel_id: str | None = None
    entry_id: str | None = None
    """With `channel_id`, the original's native ids. This copy is erased when the original is removed."""


class Table(_Part, tag="table"):
    rows: list[list[str]]
    title: str | None = None


class Embed(_Part, tag="embed"):
    """A card, a link preview, a poll, a location, a contact or the like. `kind` says which, in a word or two."""

    kind: str = "card"
    title: str | None = None
    url: str | None = None
    text: str | None = None
    fields: list[tuple[str, str]] = []
    """Pairs of a name and a value."""
    content: "list[Part]" = []


class CodeLocation(_Part, tag="code_location"):
    """The code that a review comment is about."""

    path: str
    line: int | None = None
    start_line: int | None = None
    """The first line of a range that ends at `line`."""
    side: str | None = None
    """The side of the diff that the lines are counted in, such as `old` or `new`."""
    hunk: str | None = None
    branch: str | None = None
    """The head branch."""
    commit: str | None = None


class AttachedFile(_Part, tag="file"):
    """A file inside a forward or an embed. The gateway adds it to the entry's `attachments`."""

    file: Attachment


class Voice(_Part, tag="voice"):
    """A voice note. The gateway adds its `file` to the entry's `attachments`."""

    file: Attachment | None = None
    transcript: str | None = None
    """The provider's own transcript. Without it, the agent's daemon makes one."""
    duration_s: float | None = None
    failure: VoiceFailure | None = None
    """Why the daemon could not. An adapter leaves it unset."""


class Placeholder(_Part, tag="placeholder"):
    """Something that the person sees and the agent cannot. `label` names it, such as `a sticker`."""

    label: str


Part = Text | Subject | Quote | Forward | Table | Embed | CodeLocation | AttachedFile | Voice | Placeholder


def walk(content: Sequence[Part]) -> Iterator[Part]:
    """Yields every part, nested ones included, in reading order."""
    for part in content:
        yield part
        if isinstance(part, Forward | Embed):
            yield from walk(part.content)


def files_in(content: Sequence[Part]) -> list[Attachment]:
    return [part.file for part in walk(content) if isinstance(part, AttachedFile | Voice) and part.file]
