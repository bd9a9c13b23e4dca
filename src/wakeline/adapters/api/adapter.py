"""The `Adapter` base class, with its config and capabilities. Entry point: `wakeline.signals_gateway.adapter`."""

import unicodedata
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from wakeline.adapters.api.context import Context, Link
from wakeline.adapters.api.drafts import Draft, Drafter, MessageDrafter
from wakeline.adapters.api.history import ThreadHistory
from wakeline.adapters.api.outbound import File, Operation, Permanent, Send, Sent
from wakeline.adapters.api.pull_requests import PullRequests
from wakeline.adapters.api.setup import Way
from wakeline.wire.facts import Attachment, Channel, Entry, Fact

Inbound = Literal["entry", "edit", "removal", "reaction", "action", "attachment", "thread", "trust"]

# Unicode normalisation can take quadratic time, so only this many characters of a choice are compared.
_LONGEST_CHOICE = 100


class AdapterConfig(BaseModel):
    """One provider account. Fields typed `SecretStr` are never shown; descriptions label the console's form."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, frozen=True, hide_input_in_errors=True)

    unsent_secrets: ClassVar[tuple[str, ...]] = ()
    """Secrets that only sign or verify. Every other one must be given again when an address field changes."""

    api_url: str = Field("", description="The provider's API, if not the usual one")

    def id_scope(self) -> str | None:
        """The account's id, for a provider whose accounts can have the same entry ids.

        When the value changes, the config's entries are kept apart from the earlier ones.
        """
        return None

    def why_unreachable(self, channel_id: str) -> str | None:
        """Why no message could be sent to this channel, if that is known without asking the provider."""
        return None

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_text_input(cls, value: object, info: ValidationInfo) -> object:
        """Accepts a `Literal` in any case and a tuple as comma-separated text. Blank text unsets an optional field."""
        if not isinstance(value, str):
            return value
        field = cls.model_fields[info.field_name or ""]
        text, annotation = value.strip(), field.annotation
        if not text and field.default is None:
            return None
        if get_origin(annotation) is tuple:
            return [item for item in text.split(",") if item.strip()]
        if get_origin(annotation) is Literal:
            typed = unicodedata.normalize("NFKC", text[:_LONGEST_CHOICE]).lower()
            return next((choice for choice in get_args(annotation) if str(choice).lower() == typed), text)
        return text


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    inbound: frozenset[Inbound]
    outbound: frozenset[Operation]
    text_limit: int
    """The most that `Adapter.measure` may return for one message."""
    recovery: Literal["idempotency_key", "read_back", "label"] = "label"
    """How the outbox recovers when a send's outcome is unknown: it resends with the same key, looks for the message
    with `find_sent`, or resends it labelled as a possible duplicate.
    """
    idempotency_window_s: float = float("inf")
    """How long the provider remembers an idempotency key. A later resend is labelled as a possible duplicate."""
    send_interval_s: float = 0
    """The pause that the provider wants between messages to one channel."""
    global_ids: bool = False
    """Channel ids mean the same for every account, so accounts share their mirror."""
    drafts: bool = False
    """Whether a reply is shown while it is written. `Adapter.drafter` says how."""
    command_mark: Literal["/", "!"] = "/"
    """What `/help` tells people to begin a command with. `!` is for a provider that keeps `/` for itself."""
    may_be_public: bool = False
    """A channel counts as public until a fact says that it is not."""
    reads: frozenset[Literal["thread", "entry"]] = frozenset()
    """Which of `Adapter.read_thread` and `Adapter.read_entry` work."""
    pull_requests: bool = False
    """Whether `Adapter.pull_requests` works."""
    sends_on_connection: bool = False
    """Sending needs the socket or the keys that `listen` holds, so only the instance that runs `listen` sends."""
    short_lived_files: bool = False
    """The provider serves a file only briefly, so the gateway downloads it when its message arrives."""
    reply_window: bool = False
    """The provider takes a message only for a time after the person's last one. See `WindowClosed`."""
    subjects: bool = False
    """Messages have a subject. The gateway then fills in `Send.subject`."""


@dataclass(frozen=True)
class Account:
    """The result of checking a config against the provider."""

    name: str
    problems: tuple[str, ...] = ()
    """Each problem says what will not work and how to fix it, such as a missing scope."""


ConfigT = TypeVar("ConfigT", bound=AdapterConfig)


class Adapter(Generic[ConfigT]):
    """Translates between one provider account and the gateway. It never retries, splits or deduplicates.

    The gateway makes one for each config, without any I/O, and a new one when the config changes.
    Methods that call the provider raise a `ProviderError`.
    """

    config_model: ClassVar[type[AdapterConfig]]
    capabilities: ClassVar[Capabilities]
    silence_limit_s: ClassVar[float] = 90
    """How long `listen` may go without calling `Link.alive`."""
    ways: ClassVar[tuple[Way, ...]] = (Way("The usual way"),)
    """The set-up methods that `wakeline connect` offers. The first is the default."""
    pairs_owner: ClassVar[bool] = True
    """Whether a person can send the agent a pairing code through this provider."""

    def __init__(self, config: ConfigT, context: Context) -> None:
        self.config = config
        self.context = context

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        """Markdown for `wakeline connect`: where to click to get the credentials."""
        return ""

    def next_steps(self) -> str:
        """Markdown for `wakeline connect`: what is left to do once the binding is saved, such as entering a URL."""
        return ""

    async def sample_fact(self, text: str) -> Fact | None:
        """The fact that `text` would give, for trying a filter. With None, it is tried as a direct message."""
        return None

    async def check(self) -> Account:
        """Tries the credentials and their scopes, changing nothing."""
        return Account(name="")

    def measure(self, markdown: str) -> int:
        """The size of `markdown` as it would be sent, in the provider's own unit."""
        return len(markdown)

    def takes_file(self, file: File, route: Mapping[str, Any]) -> bool:
        """Whether the provider accepts this file in this channel. If not, the gateway uses its fallback."""
        return True

    async def send(self, send: Send) -> Sent:
        raise Permanent(f"This adapter cannot {send.operation}")

    async def find_sent(self, send: Send) -> Sent | None:
        """For `read_back` recovery: what an earlier try left at the provider, or None if it left nothing."""
        raise Permanent("This adapter cannot read back")

    async def direct_channel(self, user_id: str, route: Mapping[str, Any]) -> Channel | None:
        """The private chat with this user, for a reply whose own place is gone. `route` is that of the lost channel."""
        return None

    def drafter(self, draft: Draft) -> Drafter | None:
        """The way to show this draft, or None if its chat has none. Asked before each call, so it does no I/O."""
        return MessageDrafter(self) if {"edit", "delete"} <= self.capabilities.outbound else None

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        """The thread's first message and its latest `limit`, for a turn in a thread whose start the gateway missed."""
        raise Permanent("This adapter cannot read a thread")

    async def read_entry(self, channel: Channel, entry_id: str) -> Entry | None:
        """One message that a reply points at, or None if it is gone."""
        raise Permanent("This adapter cannot read a message")

    def pull_requests(self) -> PullRequests:
        """For a code host: how the gateway opens pull requests, and reads those that sessions watch."""
        raise Permanent("This adapter has no pull requests")

    async def resolve(self, payload: dict[str, Any]) -> Sequence[Fact]:
        """The facts of an event that was given to `Context.defer`. It must be safe to repeat.

        `Permanent` and `BadRequest` drop the event. After any other error the gateway asks again.
        """
        raise Permanent("This adapter defers no events")

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        """The file's content, from the provider's own hosts only."""
        raise Permanent("This adapter cannot fetch files")

    @property
    def listens(self) -> bool:
        """Whether this config needs `listen` to run."""
        return False

    async def listen(self, link: Link) -> None:
        """Holds one long connection, catching up first where the provider has history.

        Runs on one instance at a time. The gateway reconnects when it returns, and backs off if it raises.
        """

    async def maintain(self) -> float | None:
        """Maintenance, such as registering a webhook or renewing a subscription. Runs on one instance at a time.

        Returns the seconds until it should run again, or None to wait for the next start or config change.
        """
        return None
