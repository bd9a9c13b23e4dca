"""The parts of Slack's payloads that Wakeline reads."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Id = Annotated[str, Meta(min_length=1, max_length=128)]
Timestamp = Annotated[str, Meta(pattern=r"^[0-9]{1,11}\.[0-9]{1,9}$")]
"""Seconds since the epoch, and a message's id within its channel."""


class TranscriptPreview(Struct):
    content: str | None = None
    has_more: bool = False


class Transcription(Struct):
    preview: TranscriptPreview | None = None


class EmailAddress(Struct):
    address: str | None = None
    original: str | None = None


class SharedFile(Struct):
    id: str | None = None
    name: str | None = None
    title: str | None = None
    mimetype: str | None = None
    size: int | None = None
    mode: str | None = None
    subtype: str | None = None
    file_access: str | None = None
    url_private: str | None = None
    is_external: bool = False
    external_url: str | None = None
    alt_txt: str | None = None
    preview: str | None = None
    duration_ms: float | None = None
    transcription: Transcription | None = None
    vtt: str | None = None
    subject: str | None = None
    senders: list[EmailAddress] = field(name="from", default_factory=list)
    plain_text: str | None = None
    preview_plain_text: str | None = None

    @property
    def is_stub(self) -> bool:
        """In a Slack Connect channel, an event has only a file's id."""
        return self.file_access == "check_file_info"


class AttachmentField(Struct):
    title: str | None = None
    value: str | int | float | None = None


class Blocks(Struct):
    blocks: list[Any] = []


class SharedBlocks(Struct):
    message: Blocks = field(default_factory=Blocks)


class LegacyAttachment(Struct):
    pretext: str | None = None
    title: str | None = None
    title_link: str | None = None
    text: str | None = None
    fallback: str | None = None
    footer: str | None = None
    service_name: str | None = None
    image_url: str | None = None
    video_url: str | None = None
    fields: list[AttachmentField] = []
    actions: list[Any] = []
    blocks: list[Any] = []
    message_blocks: list[SharedBlocks] = []
    attachments: list[Any] = []
    files: list[SharedFile] = []
    is_share: bool = False
    is_msg_unfurl: bool = False
    is_app_unfurl: bool = False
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

    @property
    def is_senders(self) -> bool:
        """Whether the sender wrote it, unlike a forward or a link's preview."""
        return not (self.is_forward or self.is_app_unfurl or self.from_url)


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
    attachments: list[Any] = []
    blocks: list[dict[str, Any]] = []
    root: Any = None
    """The first message of the thread, in a reply that was also sent to the channel."""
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
