"""The parts of the Bot Framework's activities that Wakeline reads."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from wakeline.adapters.teams.client import Id

Time = Annotated[datetime, Meta(tz=True)]
ConversationType = Literal["personal", "groupChat", "channel"]


class Envelope(Struct, rename="camel"):
    """What every activity has."""

    type: str
    channel_id: str
    service_url: str
    name: str | None = None


class ChannelAccount(Struct, rename="camel"):
    id: Id
    name: str | None = None
    aad_object_id: Id | None = None

    @property
    def person_id(self) -> str:
        """The Entra (Azure AD) object id if there is one, since Graph identifies people by it too."""
        return self.aad_object_id or self.id

    @property
    def is_bot(self) -> bool:
        return self.id.startswith("28:")


class Conversation(Struct, rename="camel"):
    id: Annotated[str, Meta(pattern=r"^[^;]{1,400}(;messageid=[^;]{1,100})?\Z")]
    conversation_type: ConversationType = "personal"
    name: str | None = None


class Mentioned(Struct):
    id: str = ""


class Quote(Struct, rename="camel"):
    message_id: Id
    sender_id: str | None = None


class Entity(Struct, rename="camel"):
    type: str = ""
    mentioned: Mentioned | None = None
    quoted_reply: Quote | None = None


class TeamsAttachment(Struct, rename="camel"):
    content_type: str = ""
    content_url: str | None = None
    content: Any = None
    name: str | None = None


class Download(Struct, rename="camel"):
    download_url: str


class ReactionType(Struct):
    type: Id


class Activity(Struct, rename="camel", kw_only=True):
    type: str
    id: Id
    service_url: str
    sender: ChannelAccount = field(name="from")
    recipient: ChannelAccount
    conversation: Conversation
    timestamp: Time | None = None
    reply_to_id: Id | None = None
    text: str | None = None
    value: Any = None
    entities: list[Entity] | None = None
    attachments: list[TeamsAttachment] | None = None
    reactions_added: list[ReactionType] | None = None
    reactions_removed: list[ReactionType] | None = None
