"""Translates the `content` of each type of Lark message into text, parts and attachments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from wakeline.adapters.api import Attachment, BadRequest, Embed, Part, Placeholder, Voice, parse_json
from wakeline.adapters.lark import reactions
from wakeline.adapters.lark.cards import read_card
from wakeline.adapters.lark.client import compact
from wakeline.adapters.lark.payloads import Mention, shaped

# A name is copied into the text at each mention, so its length is capped.
_LONGEST_NAME = 100
_MENTION_KEY = re.compile(r"@_(?:user_\d+|all\b)")
_QUOTED_LINE = re.compile(r"^> .*", re.MULTILINE)
_TEMPLATE_FIELD = re.compile(r"\{(\w+)\}")
_MAX_NOTICE_FIELDS = 10
_EMBED_KINDS = {
    "share_calendar_event": "calendar event",
    "calendar": "calendar invitation",
    "general_calendar": "calendar event",
    "video_chat": "video call",
    "location": "location",
    "todo": "task",
    "vote": "poll",
}


@dataclass
class Body:
    text: str = ""
    parts: list[Part] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    mentioned: set[str | None] = field(default_factory=set)
    """The ids that the sender's own words mention."""


class Element(Struct):
    """An element of rich text, or the whole content of a text or a file message."""

    tag: str = ""
    text: str | None = None
    style: list[str] | None = None
    href: str | None = None
    user_id: str | None = None
    user_name: str | None = None
    emoji_type: str | None = None
    language: str | None = None
    image_key: str | None = None
    file_key: str | None = None
    file_name: str | None = None
    duration: float | None = None
    speech_to_text: str | None = None


class Post(Struct):
    title: str | None = None
    content: list[list[Element]] = []
    files: list[Element] = []


class Details(Struct):
    """The fields of the types in `_EMBED_KINDS`."""

    summary: str | Post | None = None
    topic: str | None = None
    name: str | None = None
    start_time: int | str | None = None
    end_time: int | str | None = None
    due_time: int | str | None = None
    latitude: str | float | None = None
    longitude: str | float | None = None
    options: list[str] = []


def read(message_id: str, message_type: str, content: str, mentions: Sequence[Mention]) -> Body:
    """Reads what needs no API call. `message_id` is the message through which files are downloaded."""
    try:
        body = _read(message_id, message_type, content)
    except BadRequest:
        return Body(parts=[Placeholder(f"a message of type {message_type} that could not be read")])
    if message_type in ("text", "post"):
        # Lark flattens a quotation in rich text into lines that start with `> `.
        unquoted = _QUOTED_LINE.sub("", body.text) if message_type == "post" else body.text
        only_quoted = set(_MENTION_KEY.findall(body.text)) - set(_MENTION_KEY.findall(unquoted))
        body.mentioned = {mention.target for mention in mentions if mention.key not in only_quoted}
    names = {"@_all": "all"} | {mention.key: mention.name or "someone" for mention in mentions}
    body.text = _with_names(body.text, names).strip()
    body.parts = msgspec.convert(_all_with_names(msgspec.to_builtins(body.parts), names), list[Part])
    return body


def _read(message_id: str, message_type: str, content: str) -> Body:
    match message_type:
        case "text":
            return Body(shaped(parse_json(content), Element).text or "")
        case "post":
            return _read_post(message_id, _post(parse_json(content)))
        case "image" | "file" | "media":
            upload = shaped(parse_json(content), Element)
            if upload.file_key or upload.image_key:
                return Body(attachments=[_attachment(message_id, message_type, upload)])
        case "audio":
            audio = shaped(parse_json(content), Element)
            file = Attachment(name="voice.ogg", ref=f"{message_id} file {audio.file_key}", content_type="audio/ogg")
            return Body(parts=[Voice(file, audio.speech_to_text or None, audio.duration and audio.duration / 1000)])
    return Body(parts=[_part(message_type, content)])


def _part(message_type: str, content: str) -> Part:
    match message_type:
        case "interactive":
            card = parse_json(content)
            as_written = card.get("user_dsl") if isinstance(card, dict) else None
            return read_card(parse_json(as_written) if isinstance(as_written, str) else card)
        case "system":
            return Embed(kind="system notice", text=_notice(shaped(parse_json(content), dict)))
        case "folder":
            return Placeholder(f"a folder: {shaped(parse_json(content), Element).file_name or 'unnamed'}")
        case "sticker":
            return Placeholder("a sticker")
        case "hongbao":
            return Placeholder("a red packet")
        case _ if message_type in _EMBED_KINDS:
            return _embed(_EMBED_KINDS[message_type], shaped(parse_json(content), Details))
    return Placeholder(f"a message of type {message_type}")


def _embed(kind: str, details: Details) -> Embed:
    title = _post_text(details.summary) if isinstance(details.summary, Post) else details.summary
    fields = [
        ("starts", _time(details.start_time)),
        ("ends", _time(details.end_time)),
        ("due", _time(details.due_time)),
        ("latitude", details.latitude),
        ("longitude", details.longitude),
        *(("option", option) for option in details.options),
    ]
    shown = [(name, str(value)) for name, value in fields if value not in (None, "")]
    return Embed(kind=kind, title=title or details.topic or details.name, fields=shown)


def _time(milliseconds: int | str | None) -> str | None:
    try:
        seconds = int(milliseconds or 0) // 1000
        return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None
    except (ValueError, OverflowError, OSError):
        return str(milliseconds)


def _notice(notice: dict[str, Any]) -> str:
    def fill(found: re.Match[str]) -> str:
        match notice.get(found[1], found[0]):
            case list(names):
                return ", ".join(map(str, names))
            case {"text": str(text)} | str(text):
                return text
            case other:
                return compact(other)

    return _TEMPLATE_FIELD.sub(fill, str(notice.get("template", "")), _MAX_NOTICE_FIELDS)


def _post(content: Any) -> Post:
    if isinstance(content, dict) and content and "content" not in content:
        content = next(iter(content.values()))  # The post has a version for each language; take the first.
    return shaped(content, Post)


def _read_post(message_id: str, post: Post) -> Body:
    body = Body(_post_text(post))
    for element in (*(element for line in post.content for element in line), *post.files):
        if element.file_key or element.image_key:
            body.attachments.append(_attachment(message_id, element.tag or "file", element))
        elif element.tag not in ("text", "md") and not _text(element):
            body.parts.append(Placeholder(f"rich text of type {element.tag}"))
    return body


def _post_text(post: Post) -> str:
    return "\n".join([post.title or "", *("".join(map(_text, line)) for line in post.content)]).strip()


def _text(element: Element) -> str:
    text = element.text or ""
    match element.tag:
        case "a" if element.href and element.href != text:
            text = f"{text} ({element.href})"
        case "at":
            key = element.user_id or ""
            return key if _MENTION_KEY.fullmatch(key) else _mention(element.user_name or key)
        case "code_block":
            return f"```{(element.language or '').lower()}\n{text.rstrip()}\n```"
        case "emotion":
            return reactions.from_lark(element.emoji_type or "")
        case "hr":
            return "---"
    # Of the styles, only a strikethrough changes what the words mean.
    return f"~~{text}~~" if text and "lineThrough" in (element.style or ()) else text


def _mention(name: str) -> str:
    return "@" + "".join(name[:_LONGEST_NAME].split())


def _with_names(text: str, names: dict[str, str]) -> str:
    return _MENTION_KEY.sub(lambda found: _mention(names[found[0]]) if found[0] in names else found[0], text)


def _all_with_names(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _all_with_names(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_all_with_names(item, names) for item in value]
    return _with_names(value, names) if isinstance(value, str) else value


def _attachment(message_id: str, kind: str, element: Element) -> Attachment:
    # A video has both keys, and its image is only the cover.
    if element.file_key:
        return Attachment(name=element.file_name or kind, ref=f"{message_id} file {element.file_key}")
    return Attachment(name="image", ref=f"{message_id} image {element.image_key}")
