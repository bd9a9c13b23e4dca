"""The parts of the Bot Framework's activities, and of Graph's attachments, that Wakeline reads."""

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
    name: str | None = None


class QuotedReply(Struct, rename="camel"):
    message_id: Id
    sender_id: str | None = None
    sender_name: str | None = None
    preview: str | None = None


class Entity(Struct, rename="camel"):
    type: str = ""
    mentioned: Mentioned | None = None
    text: str | None = None
    quoted_reply: QuotedReply | None = None
    timezone: str | None = None


class TeamsAttachment(Struct, rename="camel"):
    id: str | None = None
    content_type: str | None = None
    content_url: str | None = None
    content: Any = None
    name: str | None = None


class Identity(Struct, rename="camel"):
    id: Id
    display_name: str | None = None


class Identities(Struct):
    user: Identity | None = None
    application: Identity | None = None

    @property
    def identity(self) -> Identity | None:
        return self.user or self.application


class MessageReference(Struct, rename="camel"):
    message_preview: str | None = None
    message_sender: Identities | None = None


class ForwardReference(Struct, rename="camel"):
    original_message_id: Id | None = None
    original_message_content: str | None = None
    original_conversation_id: Id | None = None
    original_sent_date_time: Time | None = None
    original_message_sender: Identities | None = None


class TeamInfo(Struct):
    id: Id | None = None


class ChannelData(Struct):
    team: TeamInfo | None = None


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
    text_format: str | None = None
    local_timezone: str | None = None
    channel_data: ChannelData | None = None
    value: Any = None
    entities: list[Entity] | None = None
    attachments: list[TeamsAttachment] | None = None
    reactions_added: list[ReactionType] | None = None
    reactions_removed: list[ReactionType] | None = None
