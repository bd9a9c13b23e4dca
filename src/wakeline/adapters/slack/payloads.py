"""The parts of Slack's payloads that Wakeline reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Id = Annotated[str, Meta(min_length=1, max_length=128)]
Timestamp = Annotated[str, Meta(pattern=r"^[0-9]{1,11}\.[0-9]{1,9}$")]
"""Seconds since the epoch, and a message's id within its channel."""


class SharedFile(Struct):
    name: str | None = None
    mimetype: str | None = None
    size: int | None = None
    url_private: str | None = None
    is_external: bool = False


class Block(Struct):
    type: str = ""
    rows: list[list[Any]] = []


class AttachmentField(Struct):
    title: str | None = None
    value: str | None = None


class LegacyAttachment(Struct):
    title: str | None = None
    text: str | None = None
    fallback: str | None = None
    fields: list[AttachmentField] = []
    blocks: list[Block] = []
    files: list[SharedFile] = []
    is_share: bool = False
    is_msg_unfurl: bool = False
    author_id: str | None = None
    author_name: str | None = None
    channel_id: str | None = None
    channel_name: str | None = None
    from_url: str | None = None
    ts: str | float | None = None

    @property
    def is_forward(self) -> bool:
        """Whether it shows another Slack message, which was forwarded or linked to."""
        return self.is_share or self.is_msg_unfurl


class Edit(Struct):
    ts: Timestamp


class BotProfile(Struct):
    name: str | None = None


class Metadata(Struct):
    event_payload: dict[str, Any] = {}


class Message(Struct):
    ts: Timestamp
    subtype: str | None = None
    user: Id | None = None
    bot_id: Id | None = None
    username: str | None = None
    bot_profile: BotProfile | None = None
    text: str | None = None
    thread_ts: Timestamp | None = None
    latest_reply: Timestamp | None = None
    edited: Edit | None = None
    files: list[SharedFile] = []
    attachments: list[LegacyAttachment] = []
    blocks: list[Block] = []
    metadata: Metadata | None = None
    streaming_state: str | None = None


class MessageEvent(Struct):
    """The envelope of a message event. For a new message, the `Message` fields are in the same object."""

    channel: Id
    subtype: str | None = None
    message: Message | None = None
    previous_message: Message | None = None
    deleted_ts: Timestamp | None = None


class ReactionTarget(Struct):
    channel: Id | None = None
    ts: Timestamp | None = None


class ReactionEvent(Struct):
    user: Id
    reaction: Annotated[str, Meta(min_length=1, max_length=200)]
    item: ReactionTarget
    event_ts: Timestamp


class Authorization(Struct):
    user_id: Id
    is_bot: bool = False


class Callback(Struct):
    type: str
    challenge: str = ""
    event: dict[str, Any] = {}
    event_id: Id | None = None
    authorizations: list[Authorization] = []


class Presser(Struct):
    id: Id


class Container(Struct):
    channel_id: Id | None = None
    message_ts: Timestamp | None = None
    thread_ts: Timestamp | None = None


class Choice(Struct):
    value: str


class Press(Struct):
    action_id: Annotated[str, Meta(min_length=1, max_length=255)]
    value: str | None = None
    selected_option: Choice | None = None
    selected_options: list[Choice] | None = None


class Interaction(Struct):
    type: str
    user: Presser
    trigger_id: Id | None = None
    container: Container = field(default_factory=Container)
    actions: list[Press] = []


class Envelope(Struct):
    """One frame of Socket Mode."""

    type: str
    envelope_id: str | None = None
    reason: str | None = None
    payload: Any = None
