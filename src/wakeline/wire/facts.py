"""Facts: what a provider says has happened, in one shape for all providers."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from wakeline.wire.content import Attachment as Attachment
from wakeline.wire.content import Part

# Short enough for a PostgreSQL index entry, even at four bytes a character.
MAX_ID_LENGTH = 512
NativeId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]

FactKind = Literal["entry", "entry_removed", "reaction", "action"]
ChannelKind = Literal["im_dm", "im_group", "webhook_endpoint", "issue", "alert_stream"]
ReplyMode = Literal["none", "channel", "entry"]
IncidentState = Literal["firing", "updated", "noted", "resolved"]
Status = Literal[
    "accepted",
    "recorded",
    "filtered",
    "ignored",
    "duplicate",
    "held",
    "dropped_tombstoned",
    "ignored_unknown_entry",
    "duplicate_action",
    "stale_action",
]

CHAT_KINDS = frozenset({"im_dm", "im_group"})
MACHINE_KINDS = frozenset({"webhook_endpoint", "alert_stream"})
CARD_ID_PREFIX = "card_"


class Channel(Struct, kw_only=True):
    """Where entries live. A field left as None keeps what the mirror already knows."""

    OPENING_ENTRY_ID: ClassVar[str] = "opening_entry_id"
    """The key of `route` that names the first entry of a channel that is one conversation, such as an issue.

    The gateway reads the channel's top level back like a thread that starts from that entry.
    """

    REPOSITORY: ClassVar[str] = "repository"
    """The key of `route` for the git repository, as `owner/name`, in a clone of which the channel's turns run."""
    CLONE_URL: ClassVar[str] = "clone_url"
    """The key of `route` for the address from which that repository is cloned."""
    HEAD_REF: ClassVar[str] = "head_ref"
    """The key of `route` for the ref that holds the head of a channel that is a pull request."""

    id: NativeId
    kind: ChannelKind | None = None
    reply_mode: ReplyMode | None = None
    name: str | None = None
    topic: str | None = None
    """What the channel is about, such as an issue's title and body. Prompts show it as untrusted."""
    public: bool | None = None
    """Whether anyone on the internet can read the channel. No tool request is shown in a public one."""
    route: dict[str, Any] | None = None
    """What the adapter needs to send here later, such as a service URL. Never a secret."""


class Author(Struct, kw_only=True):
    id: NativeId
    name: str | None = None
    bot: bool = False
    trusted: bool = False
    """The provider vouches for this sender."""
    authenticated: bool = True
    """False if `id` is only the sender's claim, as a mail's `From` may be. Such an entry is ignored."""
    timezone: Annotated[str, Meta(max_length=64)] | None = None
    """The sender's IANA zone, such as `Asia/Tokyo`, if the provider gives it."""


class Incident(Struct, kw_only=True):
    """What a machine's entry reports on: an alert group, an issue, a dispute. The entry's `text` is its title."""

    key: NativeId
    state: IncidentState = "firing"
    """`firing` opens or reopens it, and `updated` leaves it as it is. `noted` and `resolved` wake nobody."""
    version: NativeId | None = None
    """For a sender without delivery ids. An entry with the version of the incident's last one is a duplicate."""
    time: Annotated[datetime, Meta(tz=True)] | None = None
    """When it came to this state. A resolution from before the last firing resolves nothing."""
    url: Annotated[str, Meta(max_length=2000)] | None = None


class Entry(Struct, kw_only=True):
    """One message, comment or event. Kinds other than `entry` need only `id`."""

    id: NativeId
    thread_id: NativeId | None = None
    """None at the top level. In a thread that starts from an entry, that entry's id."""
    reply_to_id: NativeId | None = None
    """The entry that this one quotes. Without a `thread_id`, this one joins that entry's thread."""
    reply_to: "Entry | None" = None
    """That entry itself, if the payload has it. It sets `reply_to_id`, and never wakes an agent."""
    text: str = ""
    """The sender's own words. Only these can be a command, a mention, a card's answer or a pairing code."""
    content: list[Part] = []
    """All else that the message shows, in reading order."""
    addressed: bool = False
    """Whether the entry mentions or replies to the account. The core works out direct messages and threads."""
    mentions_others: bool = False
    own: bool = False
    """Whether the account itself wrote the entry, as when a provider echoes a reply."""
    edited: bool = False
    bulk: bool = False
    """An automatic reply, a bounce or a mass mailing. It is ignored, since an answer could start a loop."""
    more_follows: bool | None = None
    """True if another part is likely, as after an album's item. False if the entry is whole. None if unknown."""
    author: Author | None = None
    provider_time: Annotated[datetime, Meta(tz=True)] | None = None
    """When this version of the text was written."""
    event: str | None = None
    data: Any = None
    attachments: list[Attachment] = []
    incident: Incident | None = None
    """In a `webhook_endpoint` or an `alert_stream`, it takes the place of `thread_id`."""


class Reaction(Struct, kw_only=True):
    key: Annotated[str, Meta(min_length=1, max_length=128)]
    """The limit is lower than an id's, since one index entry holds both `key` and `actor_id`."""
    actor_id: NativeId
    op: Literal["add", "remove"]


class Action(Struct, kw_only=True):
    """A button press. `id` is a card's id (`card_…`) or the name of one of the provider's own buttons."""

    id: NativeId
    actor_id: NativeId
    value: Any = None
    trusted: bool = False
    actor_name: str | None = None


class Fact(Struct, kw_only=True):
    kind: FactKind
    source_event_id: NativeId
    channel: Channel
    entry: Entry
    reaction: Reaction | None = None
    action: Action | None = None
    provider_lifecycle: str | None = None

    def __post_init__(self) -> None:
        if self.kind == "entry" and self.entry.author is None:
            raise ValueError("A fact of kind `entry` needs `entry.author`")
        if self.kind == "reaction" and self.reaction is None:
            raise ValueError("A fact of kind `reaction` needs `reaction`")
        if self.kind == "action" and self.action is None:
            raise ValueError("A fact of kind `action` needs `action`")


class Outcome(Struct, omit_defaults=True):
    """What one binding did with one fact."""

    status: Status
    turn_uuid: str | None = None
    reason: str | None = None
