"""The shapes of what WeCom sends, with only the fields that the adapter reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

# Shorter than a fact's limit, since some ids are joined or get a prefix.
Id = Annotated[str, Meta(min_length=1, max_length=250)]
OptionalId = Annotated[str, Meta(max_length=250)] | None


class Headers(Struct):
    req_id: Annotated[str, Meta(max_length=500)] = ""


class Frame(Struct):
    """A callback has a `cmd`. An answer has none, and repeats its request's `req_id`."""

    headers: Headers = field(default_factory=Headers)
    cmd: str | None = None
    body: Any = None
    errcode: int = 0
    errmsg: str = ""


class Words(Struct):
    content: str = ""


class Media(Struct):
    url: str
    aeskey: str = ""


class Mixed(Struct):
    msg_item: "list[Content]" = []


class Content(Struct):
    """A message, a quoted message, or one item of a mixed message."""

    msgtype: str = ""
    text: Words | None = None
    voice: Words | None = None
    image: Media | None = None
    file: Media | None = None
    video: Media | None = None
    mixed: Mixed | None = None


class Sender(Struct):
    userid: Id
    corpid: OptionalId = None


class Press(Struct):
    task_id: OptionalId = None
    event_key: str = ""


class Event(Press):
    """WeCom's SDK has a press's fields in the event itself, and users report them one level down."""

    eventtype: str = ""
    template_card_event: Press | None = None


class Callback(Struct, kw_only=True):
    msgid: Id
    sender: Sender = field(name="from")
    chattype: str = "single"
    chatid: OptionalId = None
    create_time: Annotated[int, Meta(ge=0, le=10**10)] | None = None
    quote: Any = None
    event: Event | None = None
