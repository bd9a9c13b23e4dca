"""Extracts the plain text and the attachments from a Lark message's `content`."""

import re
from typing import Any

from msgspec import Struct

from wakeline.adapters.api import Attachment, parse_json
from wakeline.adapters.lark import reactions
from wakeline.adapters.lark.payloads import Message, shaped

# A name is copied into the text at each mention, so its length is capped.
_LONGEST_NAME = 100
_PLACEHOLDER = re.compile(r"@_(?:user_\d+|all\b)")


class Element(Struct):
    tag: str = ""
    text: str | None = None
    href: str | None = None
    user_id: str | None = None
    user_name: str | None = None
    emoji_type: str | None = None
    language: str | None = None
    image_key: str | None = None
    file_key: str | None = None
    file_name: str | None = None


class Post(Struct):
    title: str | None = None
    content: list[list[Element]] = []


def read(message: Message, message_type: str, content: str) -> tuple[str, list[Attachment]]:
    if message_type == "text":
        text, elements = shaped(parse_json(content), Element).text or "", []
    elif message_type == "post":
        post = _post(parse_json(content))
        text = "\n".join([post.title or "", *("".join(map(_text, line)) for line in post.content)])
        elements = [element for line in post.content for element in line]
    elif message_type in ("image", "file", "audio", "media"):
        text, elements = "", [shaped(parse_json(content), Element)]
    else:
        text, elements = f"[{message_type}]", []

    names = {"@_all": "all"} | {mention.key: mention.name or "someone" for mention in message.mentions or []}
    text = _PLACEHOLDER.sub(lambda found: _mention(names[found[0]]) if found[0] in names else found[0], text)
    files = [_attachment(message, message_type, each) for each in elements if each.file_key or each.image_key]
    return text.strip(), files


def _post(content: Any) -> Post:
    if isinstance(content, dict) and content and "content" not in content:
        content = next(iter(content.values()))  # The post has a version for each language; take the first.
    return shaped(content, Post)


def _mention(name: str) -> str:
    return "@" + "".join(name[:_LONGEST_NAME].split())


def _text(element: Element) -> str:
    text = element.text or ""
    match element.tag:
        case "a" if element.href and element.href != text:
            return f"{text} ({element.href})"
        case "at":
            key = element.user_id or ""
            return key if _PLACEHOLDER.fullmatch(key) else _mention(element.user_name or key)
        case "code_block":
            return f"```{(element.language or '').lower()}\n{text.rstrip()}\n```"
        case "emotion":
            return reactions.from_lark(element.emoji_type or "")
        case "hr":
            return "---"
    return text


def _attachment(message: Message, message_type: str, element: Element) -> Attachment:
    # A video has both keys, and its image is only the cover.
    if element.file_key:
        return Attachment(name=element.file_name or message_type, ref=f"{message.message_id} file {element.file_key}")
    return Attachment(name="image", ref=f"{message.message_id} image {element.image_key}")
