"""The parts of Discord's objects that Wakeline reads."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

# Ids are put into URL paths, so they must be digits only.
Snowflake = Annotated[str, Meta(pattern=r"\A[0-9]{1,20}\Z")]
Short = Annotated[str, Meta(min_length=1, max_length=100)]
Time = Annotated[datetime, Meta(tz=True)]

_REPLY = 19
_PUBLIC_THREAD_TYPES = frozenset({10, 11})
_THREAD_TYPES = _PUBLIC_THREAD_TYPES | {12}
_MESSAGE_CONTENT_FLAGS = 1 << 18 | 1 << 19


class User(Struct):
    id: Snowflake
    username: str = ""
    global_name: str | None = None
    bot: bool = False

    @property
    def name(self) -> str:
        return self.global_name or self.username


class Member(Struct):
    roles: list[Snowflake] = []
    user: User | None = None


class RoleTags(Struct):
    bot_id: Snowflake | None = None


class Role(Struct):
    id: Snowflake
    name: str = ""
    tags: RoleTags | None = None


class DiscordChannel(Struct):
    """A channel, a thread or a direct conversation."""

    id: Snowflake
    type: int = 0
    name: str | None = None
    topic: str | None = None
    guild_id: Snowflake | None = None
    parent_id: Snowflake | None = None
    last_message_id: Snowflake | None = None

    @property
    def is_public_thread(self) -> bool:
        return self.type in _PUBLIC_THREAD_TYPES

    @property
    def thread_parent_id(self) -> str | None:
        return self.parent_id if self.type in _THREAD_TYPES else None


class Upload(Struct):
    id: Snowflake
    filename: str
    url: str
    content_type: str | None = None
    size: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    title: str | None = None
    description: str | None = None
    duration_secs: float | None = None
    waveform: str | None = None
    """Only a voice message has one."""


class Emoji(Struct):
    name: Short | None = None
    id: Snowflake | None = None


class EmbedField(Struct):
    name: str = ""
    value: str = ""


class EmbedDetail(Struct):
    """An embed's author, site, footer, image or video."""

    name: str | None = None
    text: str | None = None
    url: str | None = None


class DiscordEmbed(Struct):
    type: str = "rich"
    title: str = ""
    description: str = ""
    url: str | None = None
    timestamp: str | None = None
    fields: list[EmbedField] = []
    author: EmbedDetail | None = None
    provider: EmbedDetail | None = None
    footer: EmbedDetail | None = None
    image: EmbedDetail | None = None
    thumbnail: EmbedDetail | None = None
    video: EmbedDetail | None = None


class Labelled(Struct, kw_only=True):
    """A button, a menu's option, or a poll's question or answer."""

    label: str | None = None
    text: str | None = None
    description: str | None = None
    emoji: Emoji | None = None

    @property
    def shown(self) -> str:
        return " ".join(filter(None, [self.emoji.name if self.emoji else None, self.label, self.text]))


class Media(Struct):
    url: str
    content_type: str | None = None
    attachment_id: Snowflake | None = None


class MessageComponent(Labelled, kw_only=True):
    """A component of any type, or an item of a gallery."""

    type: int = 0
    content: str = ""
    url: str | None = None
    placeholder: str | None = None
    options: list[Labelled] = []
    components: list[Any] = []
    accessory: Any = None
    items: "list[MessageComponent]" = []
    media: Media | None = None
    file: Media | None = None
    name: str | None = None

    @property
    def upload(self) -> Upload | None:
        """The file shown, if it was uploaded with the message and is not only linked."""
        media = self.media or self.file
        if not (media and media.attachment_id):
            return None
        name = self.name or media.url.partition("?")[0].rpartition("/")[2]
        return Upload(media.attachment_id, name, media.url, media.content_type, description=self.description)


class PollAnswer(Struct):
    poll_media: Labelled
    answer_id: int = 0


class PollCount(Struct):
    id: int
    count: int


class PollResults(Struct):
    answer_counts: list[PollCount] = []


class Poll(Struct):
    question: Labelled
    answers: list[PollAnswer] = []
    results: PollResults | None = None


class Sticker(Struct):
    name: str


class Content(Struct, kw_only=True):
    """What a message shows. The parts typed `Any` are read one by one, so that an odd one cannot lose the rest."""

    content: str = ""
    embeds: list[Any] = []
    components: list[Any] = []
    poll: Any = None
    attachments: list[Upload] = []
    sticker_items: list[Sticker] = []
    mentions: list[User] = []


class ForwardedContent(Content, kw_only=True):
    timestamp: Time | None = None


class Snapshot(Struct):
    message: ForwardedContent


class Identified(Struct):
    id: Snowflake
    author: User | None = None


class Reference(Struct):
    message_id: Snowflake | None = None
    channel_id: Snowflake | None = None
    guild_id: Snowflake | None = None


class CommandUse(Struct):
    name: str
    user: User


class Message(Content, kw_only=True):
    id: Snowflake
    channel_id: Snowflake
    author: User
    timestamp: Time
    type: int = 0
    guild_id: Snowflake | None = None
    member: Member | None = None
    webhook_id: Snowflake | None = None
    edited_timestamp: Time | None = None
    mention_roles: list[Snowflake] = []
    message_reference: Reference | None = None
    referenced_message: Any = None
    message_snapshots: list[Snapshot] = []
    interaction: CommandUse | None = None
    activity: Any = None

    @property
    def parts(self) -> list[Content]:
        """The message's own content, then that of the messages that it forwards."""
        return [self, *(snapshot.message for snapshot in self.message_snapshots)]

    @property
    def reply_to_id(self) -> str | None:
        """Forwards, crossposts and notices have a reference too, but are not replies."""
        return self.message_reference.message_id if self.type == _REPLY and self.message_reference else None


class Deletion(Struct):
    channel_id: Snowflake
    guild_id: Snowflake | None = None
    id: Snowflake | None = None
    ids: list[Snowflake] = []


class ReactionChange(Struct):
    user_id: Snowflake
    channel_id: Snowflake
    message_id: Snowflake
    emoji: Emoji
    guild_id: Snowflake | None = None


class Component(Struct):
    custom_id: Short | None = None
    values: list[str] | None = None


class Interaction(Struct):
    type: int
    id: Snowflake
    token: str = ""
    guild_id: Snowflake | None = None
    channel: DiscordChannel | None = None
    member: Member | None = None
    user: User | None = None
    message: Identified | None = None
    data: Component | None = None


class Application(Struct):
    id: Snowflake
    flags: int = 0
    interactions_endpoint_url: str | None = None

    @property
    def reads_content(self) -> bool:
        return bool(self.flags & _MESSAGE_CONTENT_FLAGS)


class Frame(Struct):
    op: int
    d: Any = None
    s: int | None = None
    t: str | None = None
