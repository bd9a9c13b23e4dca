"""Reads all that a WhatsApp message shows, and keeps forwarded words apart from the sender's."""

import mimetypes
from typing import Any

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Entry, Forward, Part, Placeholder, Text, Voice
from wakeline.adapters.whatsapp.payloads import Body, Media


def entry_of(entry_id: str, body: Body) -> Entry:
    entry = Entry(id=entry_id, reply_to_id=body.context.id, event="message")
    if body.text:
        entry.text = body.text.body
    elif body.button:
        entry.text = body.button.text
    elif body.choice:
        entry.text = f"{body.choice.title}\n{body.choice.description}".strip()
    elif body.audio and body.audio.voice:
        entry.content = [Voice(file=_file("voice", body.audio))]
    elif media := body.image or body.video or body.audio or body.document:
        entry.text, entry.attachments = media.caption, [_file(body.type, media)]
        # The items of an album come one by one, with nothing to mark them.
        entry.more_follows = True if body.image or body.video else None
    else:
        entry.content = _other_parts(body)
    if ad := body.referral:
        entry.content.append(Embed(kind="advertisement", title=ad.headline, text=ad.body, url=ad.source_url))
    if body.context.forwarded or body.context.frequently_forwarded:
        words: list[Part] = [Text(entry.text)] if entry.text else []
        entry.content = [Forward([*words, *entry.content, *map(AttachedFile, entry.attachments)])]
        entry.text, entry.attachments, entry.more_follows = "", [], True
    return entry


def _other_parts(body: Body) -> list[Part]:
    if body.sticker and body.sticker.animated:
        return [Placeholder("an animated sticker")]
    if body.sticker:
        return [Embed(kind="sticker", content=[AttachedFile(_file("sticker", body.sticker))])]
    if place := body.location:
        position = ("position", f"{place.latitude}, {place.longitude}")
        return [Embed(kind="location", title=place.name, text=place.address, url=place.url, fields=[position])]
    if body.contacts:
        return [Embed(kind="contact", fields=_fields(contact)) for contact in body.contacts]
    if body.order:
        return [Embed(kind="order", fields=_fields(body.order))]
    if body.type == "unsupported":
        return [Placeholder("a message that WhatsApp does not show to businesses, such as a poll or an edit")]
    return [Placeholder(f"a WhatsApp message of the type {body.type[:40]}")]


def _file(kind: str, media: Media) -> Attachment:
    content_type = media.mime_type.partition(";")[0]
    extension = mimetypes.guess_extension(content_type) or f".{content_type.partition('/')[2]}"
    return Attachment(name=media.filename or f"{kind}-{media.id}{extension}", ref=media.id, content_type=content_type)


def _fields(value: Any, name: str = "") -> list[tuple[str, str]]:
    """Each value in a nested object, in order, under its own key."""
    if isinstance(value, dict):
        return [pair for key, inner in value.items() for pair in _fields(inner, key[:40].replace("_", " "))]
    if isinstance(value, list):
        return [pair for inner in value for pair in _fields(inner, name)]
    return [] if value in (None, "") else [(name, str(value))]
