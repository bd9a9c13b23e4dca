"""The parts of Telegram's updates that Wakeline reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, field

Number = Annotated[int, Meta(ge=-(2**62), le=2**62)]
UnixTime = Annotated[int, Meta(ge=0, le=2**36)]
Short = Annotated[str, Meta(min_length=1, max_length=256)]
Payload = dict[str, Any]

MISSHAPEN = (ValidationError, UnicodeEncodeError)
"""What `msgspec.convert` raises for a value of another shape."""


class Peer(Struct):
    """A user or a chat."""

    id: Number
    type: str = ""
    is_bot: bool = False
    title: str = ""
    first_name: str = ""
    last_name: str = ""
    username: str = ""
    can_read_all_group_messages: bool = False

    @property
    def name(self) -> str:
        return self.title or f"{self.first_name} {self.last_name}".strip() or self.username


class Entity(Struct):
    type: str
    offset: Annotated[int, Meta(ge=0)]
    length: Annotated[int, Meta(ge=0)]
    url: str = ""
    language: str = ""
    user: Peer | None = None


class MessageStub(Struct):
    message_id: Number
    chat: Peer
    sender: Peer | None = field(name="from", default=None)
    message_thread_id: Number | None = None
    is_topic_message: bool = False


class Message(MessageStub):
    """Who sent a message, and when. What it shows is read field by field, so that an odd field cannot lose the rest."""

    date: UnixTime = 0
    edit_date: UnixTime | None = None
    sender_chat: Peer | None = None
    author_signature: str = ""
    media_group_id: Short | None = None


class ReactionType(Struct):
    emoji: Short | None = None
    custom_emoji_id: Short | None = None


class ReactionChange(Struct):
    message_id: Number
    chat: Peer
    old_reaction: list[ReactionType]
    new_reaction: list[ReactionType]
    user: Peer | None = None
    actor_chat: Peer | None = None


class CallbackQuery(Struct):
    id: Short
    sender: Peer = field(name="from")
    message: MessageStub | None = None
    data: Short | None = None


class StoppedDraft(Struct):
    chat: Peer
    message_thread_id: Number | None = None


class Update(Struct):
    update_id: Number
    message: Payload | None = None
    edited_message: Payload | None = None
    channel_post: Payload | None = None
    edited_channel_post: Payload | None = None
    message_reaction: ReactionChange | None = None
    callback_query: CallbackQuery | None = None
    stopped_message_generation: StoppedDraft | None = None

    @property
    def any_message(self) -> Payload | None:
        return self.message or self.edited_message or self.channel_post or self.edited_channel_post


UPDATE_KINDS = [name for name in Update.__struct_fields__ if name != "update_id"]
