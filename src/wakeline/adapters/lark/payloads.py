"""The parts of Lark's payloads that Wakeline reads."""

from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, field

from wakeline.adapters import api

T = TypeVar("T")

Id = Annotated[str, Meta(min_length=1, max_length=200)]
# Lark writes an absent id as an empty string as often as it leaves it out.
OptionalId = Annotated[str, Meta(max_length=200)] | None
Milliseconds = Annotated[int, Meta(ge=0, lt=10**14)]


def shaped(value: Any, shape: type[T]) -> T:
    """Numbers may come as strings, as Lark's times do."""
    return api.shaped(value, shape, strict=False)


class Header(Struct):
    event_id: Id
    event_type: str


class Event(Struct):
    header: Header
    event: dict[str, Any]


class UserId(Struct):
    open_id: OptionalId = None


class Mention(Struct):
    key: Id
    id: UserId | str | None = None
    """An object in events, and a string in history."""
    name: str | None = None

    @property
    def target(self) -> str | None:
        return self.id.open_id if isinstance(self.id, UserId) else self.id


class Message(Struct, kw_only=True):
    message_id: Id
    chat_id: Id
    create_time: Milliseconds
    root_id: OptionalId = None
    parent_id: OptionalId = None
    thread_id: OptionalId = None
    mentions: list[Mention] | None = None


class LiveMessage(Message, kw_only=True):
    chat_type: str
    message_type: str
    content: str


class Sender(Struct):
    sender_id: UserId
    sender_type: str
    tenant_key: str | None = None


class Received(Struct):
    sender: Sender
    message: LiveMessage


class PastSender(Struct):
    id: OptionalId = None
    sender_type: str = ""
    sender_name: str | None = None
    tenant_key: str | None = None


class PastBody(Struct):
    content: str = ""


class PastMessage(Message, kw_only=True):
    msg_type: str = ""
    deleted: bool = False
    sender: PastSender = field(default_factory=PastSender)
    body: PastBody = field(default_factory=PastBody)


class StoredMessage(Struct, kw_only=True):
    """A message as Lark returns it by id. One inside a merged forward may lack the other fields."""

    message_id: Id
    upper_message_id: OptionalId = None
    chat_id: OptionalId = None
    create_time: Milliseconds | None = None
    msg_type: str = ""
    mentions: list[Mention] | None = None
    sender: PastSender = field(default_factory=PastSender)
    body: PastBody = field(default_factory=PastBody)


class Recall(Struct):
    message_id: Id
    chat_id: Id


class Emoji(Struct):
    emoji_type: Id


class ReactionChange(Struct):
    message_id: Id
    reaction_type: Emoji
    operator_type: str = "user"
    user_id: UserId | None = None


class Operator(Struct):
    open_id: Id
    tenant_key: str | None = None


class Control(Struct):
    value: Any = None
    name: OptionalId = None


class Place(Struct):
    open_message_id: Id
    open_chat_id: Id


class Press(Struct):
    operator: Operator
    action: Control
    context: Place


class Page(Struct):
    items: list[Any] | None = None
    has_more: bool = False
    page_token: str | None = None
