"""The parts of LINE's webhook events that the adapter reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Id = Annotated[str, Meta(pattern=r"^[\w-]{1,100}\Z")]
_Count = Annotated[int, Meta(ge=0, le=2**53)]
_YEAR_9000_MS = 221_845_392_000_000


class _Payload(Struct, rename="camel"):
    pass


class Delivery(_Payload):
    events: list[Any]


class Source(_Payload):
    user_id: Id | None = None
    group_id: Id | None = None
    room_id: Id | None = None

    @property
    def is_direct(self) -> bool:
        return not (self.group_id or self.room_id)

    @property
    def chat_id(self) -> str:
        return self.group_id or self.room_id or self.user_id or ""


class Mentionee(_Payload):
    index: _Count
    length: _Count
    is_self: bool = False


class Mention(_Payload):
    mentionees: Annotated[list[Mentionee], Meta(max_length=100)] = []


class ContentProvider(_Payload):
    type: str = "line"
    original_content_url: str | None = None


class ImageSet(_Payload):
    id: str = ""


class Message(_Payload):
    id: Id
    type: str
    text: str = ""
    quote_token: str | None = None
    quoted_message_id: Id | None = None
    mention: Mention | None = None
    content_provider: ContentProvider | None = None
    image_set: ImageSet | None = None
    duration: _Count | None = None
    file_name: str = ""
    file_size: _Count | None = None
    title: str | None = None
    address: str | None = None
    latitude: float = 0
    longitude: float = 0
    keywords: list[str] = []


class Unsend(_Payload):
    message_id: Id


class Postback(_Payload):
    data: str
    params: dict[str, str] = {}


class Event(_Payload):
    type: str
    webhook_event_id: Id
    timestamp: Annotated[int, Meta(ge=0, le=_YEAR_9000_MS)]
    source: Source
    mode: str = "active"
    reply_token: str | None = None
    message: Message | None = None
    unsend: Unsend | None = None
    postback: Postback | None = None
