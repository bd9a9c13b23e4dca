"""Reads each type of DingTalk message as the sender's text and further parts."""

from typing import Any

from wakeline.adapters.api import (
    AttachedFile,
    Attachment,
    BadRequest,
    Part,
    Placeholder,
    Quote,
    Text,
    Voice,
    one_line,
    parse_frame,
    shaped,
)
from wakeline.adapters.dingtalk.payloads import Content, Message, Replied

_QUOTA_SPENT = "20001"
_FILES = {"picture": ("image", None), "video": ("video.mp4", "video/mp4"), "file": ("file", None)}


def read_content(message: Message) -> tuple[str, list[Part], Replied | None]:
    """The sender's words, the other parts, and the message that is quoted."""
    if str(message.error_code) == _QUOTA_SPENT:
        return "", [Placeholder("a message that DingTalk withheld, since the month's quota is used up")], None
    content = _content(message.text or message.content)
    parts = _parts(message.msgtype, content)
    words = "\n".join(part.text for part in parts if isinstance(part, Text))
    return words.strip(), [part for part in parts if not isinstance(part, Text)], content.replied_msg


def quoted_parts(replied: Replied) -> list[Part]:
    parts = _parts(replied.msg_type, _content(replied.content))
    return [Quote(part.text) if isinstance(part, Text) else part for part in parts]


def _content(value: Any) -> Content:
    """Content that cannot be read is empty, so that its message is kept with a placeholder."""
    try:
        if isinstance(value, str):
            value = parse_frame(value) if value.startswith("{") else {"text": value}
        return shaped(value, Content)
    except BadRequest:
        return Content()


def _parts(kind: str, content: Content) -> list[Part]:
    if content.rich_text:
        return [part for item in content.rich_text for part in _item("picture", item)]
    return _item(kind, content) or [Placeholder(f"a message of the type {one_line(kind, 40) or 'unknown'}")]


def _item(kind: str, content: Content) -> list[Part]:
    code = content.download_code
    if kind == "audio" and (code or content.recognition):
        file = Attachment(name="voice", ref=code) if code else None
        return [Voice(file=file, transcript=content.recognition or None)]
    if code:
        name, content_type = _FILES.get(kind, _FILES["file"])
        return [AttachedFile(Attachment(name=content.file_name or name, ref=code, content_type=content_type))]
    text = content.content if content.text is None else content.text
    return [] if text is None else [Text(text)]
