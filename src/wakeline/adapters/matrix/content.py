"""Reads what a message's content shows."""

import itertools

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Part, Placeholder, Voice
from wakeline.adapters.matrix.payloads import Json, object_at, text_at

POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
_FILES = ("m.image", "m.file", "m.audio", "m.video")


def body_of(kind: str, content: Json, ref: str) -> tuple[str, list[Part]]:
    """The sender's own words, and all else. `ref` is for the message's file."""
    body, message_type = text_at(content, "body"), text_at(content, "msgtype")
    if kind in POLLS:
        return "", [_poll(content)]
    if kind == "m.sticker":
        return "", [Embed("sticker", text=body, content=[AttachedFile(_file(content, "sticker", ref))])]
    if message_type in _FILES:
        name = text_at(content, "filename") or body
        file = _file(content, name, ref)
        return "" if body == name else body, [_voice(content, file) or AttachedFile(file)]
    if message_type == "m.location":
        return "", [Embed("location", text=body, fields=[("position", text_at(content, "geo_uri"))])]
    if message_type not in ("m.text", "m.notice", "m.emote"):
        return "", [Placeholder(f"a message of the type {message_type[:100] or 'unknown'}"), Embed("text", text=body)]
    lines = body.split("\n")
    # Older clients repeat the message replied to, in lines that start with `> <@sender>`.
    if body.startswith(("> <@", "> * <@")) and object_at(content, "m.relates_to", "m.in_reply_to"):
        lines = list(itertools.dropwhile(lambda line: line.startswith(">"), lines))
    text = "\n".join(lines).strip()
    return f"* {text}" if message_type == "m.emote" else text, []


def mentioned_in(content: Json, own_id: str) -> set[str]:
    if "m.mentions" in content:
        listed = object_at(content, "m.mentions").get("user_ids")
        return {it for it in listed if isinstance(it, str)} if isinstance(listed, list) else set()
    # A client from before `m.mentions` writes a link to the user.
    page = text_at(content, "formatted_body").rpartition("</mx-reply>")[2].replace("%40", "@").replace("%3A", ":")
    is_typed = own_id in (word.rstrip(":,") for word in text_at(content, "body").split())
    return {own_id} if f'matrix.to/#/{own_id}"' in page or is_typed else set()


def _file(content: Json, name: str, ref: str) -> Attachment:
    size = object_at(content, "info").get("size")
    return Attachment(
        name=name or "file",
        ref=ref,
        content_type=text_at(content, "info", "mimetype")[:200] or None,
        size=size if type(size) is int and 0 <= size < 1 << 53 else None,
    )


def _voice(content: Json, file: Attachment) -> Voice | None:
    if "org.matrix.msc3245.voice" not in content:
        return None
    length_ms = object_at(content, "info").get("duration")
    return Voice(file, duration_s=length_ms / 1000 if type(length_ms) is int and 0 < length_ms < 1 << 53 else None)


def _poll(content: Json) -> Part:
    poll = object_at(content, POLLS[1])
    if not isinstance(answers := poll.get("answers"), list):
        return Placeholder("a poll")
    options = [(str(number), text_at(it, "org.matrix.msc1767.text")) for number, it in enumerate(answers, 1)]
    return Embed("poll", title=text_at(poll, "question", "org.matrix.msc1767.text"), fields=options)
