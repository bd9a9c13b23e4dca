"""The parts of WhatsApp's webhook deliveries that the adapter reads."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, field

from wakeline.adapters.api import BadRequest, shaped
from wakeline.adapters.whatsapp.errors import GraphError

T = TypeVar("T")

Id = Annotated[str, Meta(min_length=1, max_length=256)]
_YEAR_9000_S = 221_845_392_000


def each_fitting(payloads: Iterable[Any], shape: type[T]) -> list[T]:
    """Skips what does not fit, since Meta would resend a refused delivery whole, for seven days."""
    items = []
    for payload in payloads:
        with suppress(BadRequest):
            items.append(shaped(payload, shape, strict=False))
    return items


class _Change(Struct):
    field: str
    value: Any = None


class _BusinessAccount(Struct):
    changes: list[_Change] = []


class Delivery(Struct):
    entry: list[_BusinessAccount]


class _Metadata(Struct):
    phone_number_id: str


class Batch(Struct):
    """What has happened to one phone number."""

    metadata: _Metadata
    contacts: list[Any] = []
    messages: list[Any] = []
    statuses: list[Any] = []


class _Profile(Struct, frozen=True):
    name: Annotated[str, Meta(max_length=256)] | None = None
    username: Annotated[str, Meta(max_length=256)] | None = None


class Contact(Struct):
    user_id: str | None = None
    wa_id: str | None = None
    profile: _Profile = _Profile()


class Status(Struct):
    id: Id
    status: str
    biz_opaque_callback_data: str = ""
    errors: list[GraphError] = []


class _Text(Struct):
    body: str


class Media(Struct):
    id: Id
    mime_type: str = "application/octet-stream"
    filename: str = ""
    caption: str = ""
    voice: bool = False
    animated: bool = False


class _Location(Struct):
    latitude: float
    longitude: float
    name: str | None = None
    address: str | None = None
    url: str | None = None


class Choice(Struct):
    id: str
    title: str = ""
    description: str = ""


class _Interactive(Struct):
    button_reply: Choice | None = None
    list_reply: Choice | None = None


class _TemplateButton(Struct):
    text: str


class _Referral(Struct):
    source_url: str | None = None
    headline: str | None = None
    body: str | None = None


class _Context(Struct, frozen=True):
    id: Id | None = None
    forwarded: bool = False
    frequently_forwarded: bool = False


class Body(Struct, kw_only=True):
    """What a message shows. An edit has another inside it."""

    type: str
    context: _Context = _Context()
    text: _Text | None = None
    image: Media | None = None
    video: Media | None = None
    audio: Media | None = None
    document: Media | None = None
    sticker: Media | None = None
    location: _Location | None = None
    contacts: list[dict[str, Any]] = []
    order: dict[str, Any] | None = None
    interactive: _Interactive | None = None
    button: _TemplateButton | None = None
    referral: _Referral | None = None

    @property
    def choice(self) -> Choice | None:
        return (self.interactive.button_reply or self.interactive.list_reply) if self.interactive else None


class ReactionChange(Struct):
    message_id: Id
    emoji: Annotated[str, Meta(max_length=64)] = ""


class _Edit(Struct):
    original_message_id: Id
    message: Body


class _Revoke(Struct):
    original_message_id: Id


class Message(Body, kw_only=True):
    id: Id
    timestamp: Annotated[int, Meta(ge=0, le=_YEAR_9000_S)]
    number: Annotated[str, Meta(max_length=256)] = field(name="from", default="")
    from_user_id: Annotated[str, Meta(max_length=256)] = ""
    group_id: str | None = None
    reaction: ReactionChange | None = None
    edit: _Edit | None = None
    revoke: _Revoke | None = None

    @property
    def sender_id(self) -> str:
        """The number of a person with a username comes only at times, so it cannot identify them."""
        return self.from_user_id or self.number
