"""The parts of Discord's objects that Wakeline reads."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

# Ids are put into URL paths, so they must be digits only.
Snowflake = Annotated[str, Meta(pattern=r"\A[0-9]{1,20}\Z")]
Short = Annotated[str, Meta(min_length=1, max_length=100)]
Time = Annotated[datetime, Meta(tz=True)]

_THREAD_TYPES = frozenset({10, 11, 12})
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
    parent_id: Snowflake | None = None
    last_message_id: Snowflake | None = None

    @property
    def thread_parent_id(self) -> str | None:
        return self.parent_id if self.type in _THREAD_TYPES else None


class Upload(Struct):
    id: Snowflake
    filename: str
    url: str
    content_type: str | None = None
    size: Annotated[int, Meta(ge=0, le=2**62)] | None = None


class EmbedField(Struct):
    name: str = ""
    value: str = ""


class Embed(Struct):
    type: str = "rich"
    title: str = ""
    description: str = ""
    fields: list[EmbedField] = []


class Sticker(Struct):
    name: str


class Content(Struct, kw_only=True):
    content: str = ""
    embeds: list[Embed] = []
    attachments: list[Upload] = []
    sticker_items: list[Sticker] = []


class Forward(Struct):
    message: Content


class Identified(Struct):
    id: Snowflake
    author: User | None = None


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
    mentions: list[User] = []
    mention_roles: list[Snowflake] = []
    referenced_message: Identified | None = None
    message_snapshots: list[Forward] = []

    @property
    def parts(self) -> list[Content]:
        """The message's own content, then that of the messages that it forwards."""
        return [self, *(snapshot.message for snapshot in self.message_snapshots)]

    @property
    def uploads(self) -> list[Upload]:
        return [upload for part in self.parts for upload in part.attachments]


class Deletion(Struct):
    channel_id: Snowflake
    guild_id: Snowflake | None = None
    id: Snowflake | None = None
    ids: list[Snowflake] = []


class Emoji(Struct):
    name: Short | None = None
    id: Snowflake | None = None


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
