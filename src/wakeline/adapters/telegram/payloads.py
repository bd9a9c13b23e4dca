"""The parts of Telegram's updates that Wakeline reads."""

from typing import Annotated

from msgspec import Meta, Struct, field

Number = Annotated[int, Meta(ge=-(2**62), le=2**62)]
UnixTime = Annotated[int, Meta(ge=0, le=2**36)]
Short = Annotated[str, Meta(min_length=1, max_length=256)]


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


class Media(Struct):
    file_id: str
    file_name: str = ""
    mime_type: str | None = None
    file_size: Number | None = None
    width: int = 0
    height: int = 0
    emoji: str = ""


class Location(Struct):
    latitude: float
    longitude: float


class Contact(Struct):
    phone_number: str
    first_name: str = ""


class PollOption(Struct):
    text: str


class Poll(Struct):
    question: str
    options: list[PollOption] = []


class MessageStub(Struct):
    message_id: Number
    chat: Peer
    sender: Peer | None = field(name="from", default=None)
    message_thread_id: Number | None = None
    is_topic_message: bool = False


class Message(MessageStub):
    date: UnixTime = 0
    edit_date: UnixTime | None = None
    sender_chat: Peer | None = None
    reply_to_message: MessageStub | None = None
    media_group_id: Short | None = None
    forward_origin: dict[str, object] | None = None
    text: str = ""
    entities: list[Entity] = []
    caption: str = ""
    caption_entities: list[Entity] = []
    photo: list[Media] = []
    document: Media | None = None
    video: Media | None = None
    video_note: Media | None = None
    audio: Media | None = None
    voice: Media | None = None
    sticker: Media | None = None
    location: Location | None = None
    contact: Contact | None = None
    poll: Poll | None = None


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


class Update(Struct):
    update_id: Number
    message: Message | None = None
    edited_message: Message | None = None
    channel_post: Message | None = None
    edited_channel_post: Message | None = None
    message_reaction: ReactionChange | None = None
    callback_query: CallbackQuery | None = None

    @property
    def any_message(self) -> Message | None:
        return self.message or self.edited_message or self.channel_post or self.edited_channel_post


UPDATE_KINDS = [name for name in Update.__struct_fields__ if name != "update_id"]
