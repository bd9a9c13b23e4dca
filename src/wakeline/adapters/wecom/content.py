"""Reads each type of WeCom message as parts."""

from collections.abc import Callable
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
    shaped,
)
from wakeline.adapters.wecom.payloads import Content, Media

Attach = Callable[[str, Media], Attachment]


def read_parts(message: Any, attach: Attach) -> list[Part]:
    try:
        return _parts(shaped(message, Content), attach)
    except BadRequest:
        return [Placeholder("a message that cannot be read")]


def quoted_parts(quote: Any, attach: Attach) -> list[Part]:
    return [_as_quoted(part) for part in read_parts(quote, attach)] if quote else []


def _as_quoted(part: Part) -> Part:
    """Quoted speech is not the sender's own either."""
    if isinstance(part, Voice):
        return Quote(part.transcript or "")
    return Quote(part.text) if isinstance(part, Text) else part


def _parts(content: Content, attach: Attach) -> list[Part]:
    if content.mixed and content.mixed.msg_item:
        return [part for item in content.mixed.msg_item for part in _parts(item, attach)]
    if content.text:
        return [Text(content.text.content)]
    if content.voice and content.voice.content:
        return [Voice(transcript=content.voice.content)]
    for name, media in (("image", content.image), ("video", content.video), ("file", content.file)):
        if media:
            return [AttachedFile(attach(name, media))]
    return [Placeholder(f"a message of the type {one_line(content.msgtype, 40) or 'unknown'}")]
