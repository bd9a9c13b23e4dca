"""The shapes of what DingTalk sends, with only the fields that the adapter reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

# Shorter than a fact's limit, since some ids are joined or get a prefix.
Id = Annotated[str, Meta(min_length=1, max_length=250)]
OptionalId = Annotated[str, Meta(max_length=250)] | None

MESSAGES_TOPIC = "/v1.0/im/bot/messages/get"
PRESSES_TOPIC = "/v1.0/card/instances/callback"


class Headers(Struct, rename="camel"):
    topic: str
    message_id: str = ""


class Frame(Struct):
    headers: Headers
    data: str = "{}"


class Content(Struct, rename="camel"):
    """What any type of message holds, and also one item of a rich text."""

    text: str | None = None
    content: str | None = None
    download_code: str | None = None
    file_name: str | None = None
    recognition: str | None = None
    rich_text: "list[Content]" = []
    replied_msg: "Replied | None" = None


class Replied(Struct, rename="camel"):
    msg_type: str = "text"
    msg_id: OptionalId = None
    content: Any = None


class Mention(Struct, rename="camel"):
    dingtalk_id: str | None = None


class Message(Struct, rename="camel"):
    msg_id: Id
    conversation_id: Id
    conversation_type: str
    sender_id: Id
    msgtype: str = ""
    text: Any = None
    content: Any = None
    conversation_title: str | None = None
    sender_nick: str | None = None
    sender_staff_id: OptionalId = None
    sender_corp_id: OptionalId = None
    chatbot_corp_id: OptionalId = None
    chatbot_user_id: str | None = None
    at_users: list[Mention] = []
    create_at: Annotated[int, Meta(ge=0, le=10**13)] | None = None
    session_webhook: str | None = None
    session_webhook_expired_time: int = 0
    original_process_query_key: OptionalId = None
    error_code: int | str | None = None


class Press(Struct, rename="camel"):
    out_track_id: Id
    user_id: Id
    content: str
    corp_id: OptionalId = None
    space_id: OptionalId = None


class Buttons(Struct, rename="camel"):
    action_ids: Annotated[list[str], Meta(min_length=1)]


class Pressed(Struct, rename="camel"):
    card_private_data: Buttons


class Token(Struct, rename="camel"):
    access_token: str
    expire_in: float


class Ticket(Struct):
    endpoint: str
    ticket: str


class Accepted(Struct, rename="camel"):
    process_query_key: OptionalId = None
    invalid_staff_id_list: list[str] | None = None
    flow_controlled_staff_id_list: list[str] | None = None


class Recalled(Struct, rename="camel"):
    failed_result: dict[str, Any] | None = None


class Delivery(Struct, rename="camel"):
    success: bool = False
    carrier_id: OptionalId = None
    error_msg: str | None = None


class Deliveries(Struct, rename="camel"):
    deliver_results: Annotated[list[Delivery], Meta(min_length=1)]


class CardCreated(Struct):
    result: Deliveries


class Uploaded(Struct):
    media_id: str


class Download(Struct):
    url: str = field(name="downloadUrl")
