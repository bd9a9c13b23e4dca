"""Reads all that a LINE message shows."""

import mimetypes
import re

from wakeline.adapters.api import Attachment, Embed, Entry, Placeholder, Voice
from wakeline.adapters.line.payloads import Mentionee, Message

# LINE names no format. These are the ones that its apps record in.
_FORMATS = {"image": ("jpg", "image/jpeg"), "video": ("mp4", "video/mp4"), "audio": ("m4a", "audio/mp4")}


def entry_of(message: Message) -> Entry:
    entry = Entry(id=message.id, reply_to_id=message.quoted_message_id, event="message")
    provider = message.content_provider
    match message.type:
        case "text":
            mentionees = message.mention.mentionees if message.mention else []
            entry.text = _with_one_word_mentions(message.text, mentionees)
            entry.addressed = any(it.is_self for it in mentionees)
            entry.mentions_others = any(not it.is_self for it in mentionees)
        case "image" | "video" | "audio" if provider and provider.type == "external":
            entry.content = [Embed(kind=message.type, url=provider.original_content_url)]
        case "audio":
            duration_s = message.duration / 1000 if message.duration else None
            entry.content = [Voice(file=_file(message), duration_s=duration_s)]
        case "image" | "video" | "file":
            entry.attachments = [_file(message)]
            entry.more_follows = True if message.image_set else None
        case "location":
            position = ("position", f"{message.latitude}, {message.longitude}")
            entry.content = [Embed(kind="location", title=message.title, text=message.address, fields=[position])]
        case "sticker" if message.text or message.keywords:
            keywords = [("keywords", ", ".join(message.keywords))] if message.keywords else []
            entry.content = [Embed(kind="sticker", text=message.text or None, fields=keywords)]
        case "sticker":
            entry.content = [Placeholder("a sticker")]
        case other:
            entry.content = [Placeholder(f"a LINE message of the type {other[:40]}")]
    return entry


def _file(message: Message) -> Attachment:
    ref = f"{message.type}:{message.id}"
    if message.type in _FORMATS:
        extension, content_type = _FORMATS[message.type]
        return Attachment(name=f"{message.type}-{message.id}.{extension}", ref=ref, content_type=content_type)
    name = message.file_name or "file"
    return Attachment(name=name, ref=ref, content_type=mimetypes.guess_type(name)[0], size=message.file_size)


def _with_one_word_mentions(text: str, mentionees: list[Mentionee]) -> str:
    """The account's name may have spaces, and the gateway finds a command only after a mention of one word."""
    units = bytearray(text.encode("utf-16-le", "surrogatepass"))
    for mentionee in mentionees:
        if mentionee.is_self:
            place = slice(2 * mentionee.index, 2 * (mentionee.index + mentionee.length))
            name = units[place].decode("utf-16-le", "surrogatepass")
            units[place] = re.sub(r"\s(?=.)", "_", name).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "replace")
