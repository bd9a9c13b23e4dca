"""Translates a Slack message's attachments and tables into content."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import AttachedFile, Attachment, Embed, Forward, Part, Table, Text
from wakeline.adapters.slack.markdown import readable
from wakeline.adapters.slack.payloads import Block, LegacyAttachment, Message, SharedFile

# Slack's rich text has four levels: a block, a list, a section and a run of text.
_MAX_DEPTH = 8


def own_text(message: Message) -> str:
    """The sender's words, in Slack's markup. An app's alert often has them only in its attachments."""
    if message.text:
        return message.text
    return "\n\n".join(filter(None, (_words_of(it) for it in message.attachments if not it.is_forward)))


def content_of(message: Message, handles: Mapping[str, str]) -> list[Part]:
    content = _tables(message.blocks)
    for attachment in message.attachments:
        if attachment.is_forward:
            content.append(_forward(attachment, handles))
            continue
        # Without a text of the message's own, `own_text` has taken the attachment's title and text.
        title, text = (attachment.title, attachment.text) if message.text else (None, None)
        fields = [(it.title or "", readable(it.value or "", handles)) for it in attachment.fields]
        if title or text or fields:
            content.append(Embed(title=title, text=readable(text or "", handles), fields=fields))
        content += _tables(attachment.blocks)
    return content


def attachments_of(files: list[SharedFile]) -> list[Attachment]:
    return [
        Attachment(name=file.name or "file", ref=file.url_private, content_type=file.mimetype, size=file.size)
        for file in files
        if file.url_private and not file.is_external
    ]


def _words_of(attachment: LegacyAttachment) -> str:
    words = "\n".join(filter(None, (attachment.title, attachment.text)))
    return words or ("" if _tables(attachment.blocks) else attachment.fallback or "")


def _forward(shared: LegacyAttachment, handles: Mapping[str, str]) -> Forward:
    words: list[Part] = [Text(readable(shared.text, handles))] if shared.text else []
    ts = str(shared.ts or "")
    is_timestamp = ts.replace(".", "", 1).isdecimal() and float(ts) < 1e11
    return Forward(
        content=[*words, *_tables(shared.blocks), *map(AttachedFile, attachments_of(shared.files))],
        author=shared.author_name or shared.author_id,
        place=shared.channel_name or shared.channel_id,
        time=datetime.fromtimestamp(float(ts), UTC) if is_timestamp else None,
        url=shared.from_url,
        channel_id=shared.channel_id,
        entry_id=ts or None,
    )


def _tables(blocks: list[Block]) -> list[Part]:
    return [
        Table([["".join(_runs(cell, _MAX_DEPTH)) for cell in row] for row in block.rows])
        for block in blocks
        if block.type == "table"
    ]


def _runs(element: Any, depth: int) -> Iterator[str]:
    """The runs of text in a table's cell, which is raw text or rich text."""
    if not isinstance(element, dict) or depth == 0:
        return
    match element:
        case {"elements": list(children)}:
            for child in children:
                yield from _runs(child, depth - 1)
        case {"url": str(url), "text": str(text)}:
            yield f"[{text}]({url})"
        case {"text": str(text)} | {"url": str(text)}:
            yield text
        case {"type": "emoji", "name": str(name)}:
            yield f":{name}:"
        case {"user_id": str(name)} | {"usergroup_id": str(name)} | {"range": str(name)}:
            yield f"@{name}"
        case {"channel_id": str(name)}:
            yield f"#{name}"
