"""Reads a message's attachments into files and content, for both the Bot Framework and Graph."""

import mimetypes
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    AttachedFile,
    Attachment,
    BadRequest,
    Embed,
    Entry,
    Forward,
    Part,
    Placeholder,
    Quote,
    Text,
    Voice,
    parse_json,
    shaped,
)
from wakeline.adapters.teams.cards import read_card
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.message_html import Body, image_placeholder, read_html
from wakeline.adapters.teams.payloads import ForwardReference, MessageReference, TeamsAttachment

_HOSTED_CONTENT = re.compile(
    r"/(?:v1\.0|beta)(/(?:teams|chats)(?:/[\w:@%=-][\w:@%.=-]*)+/hostedContents/[\w=-]+/\$value)"
)
WITHHELD = Placeholder("an attachment that Teams does not give to bots")
_MEDIA = ("image/", "audio/", "video/")


def hosted_url(config: TeamsConfig, url: str) -> str | None:
    """The address of a message's content that Graph hosts. A sender chooses `url`, so no other may get the token."""
    origin = config.graph_url.removesuffix("/v1.0")
    hosted = _HOSTED_CONTENT.fullmatch(url.removeprefix(origin)) if url.startswith(origin) else None
    return config.graph_url + hosted[1] if hosted and "%2e" not in url.lower() and "%2f" not in url.lower() else None


class AttachmentReader:
    def __init__(self, config: TeamsConfig) -> None:
        self._config = config

    def image(self, url: str, description: str) -> Part:
        if hosted := hosted_url(self._config, url):
            return AttachedFile(Attachment(name=description or "image", ref=f"graph {hosted}"))
        return image_placeholder(url, description)

    def entry(self, entry_id: str, body: Body, attachments: Sequence[TeamsAttachment]) -> Entry:
        """An entry with all that the message shows. It adds the attachments' parts and reply to `body`."""
        files = []
        for attachment in attachments:
            try:
                found = self._read(attachment, body)
            except BadRequest:
                found = _unreadable(attachment)
            if isinstance(found, Attachment):
                files.append(found)
            elif found:
                body.content.append(found)
        # The bot's copy of a channel message marks the place of a file, and does not carry it.
        withheld = len(body.attachment_ids) - sum(each.content_type != "text/html" for each in attachments)
        body.content += [WITHHELD] * max(withheld, 0)
        if not (body.text or body.content or files):
            body.content.append(Placeholder("a message whose content Teams did not send"))
        reply_to_id = (body.reply_to_id or "")[:MAX_ID_LENGTH] or None
        return Entry(id=entry_id, text=body.text, content=body.content, attachments=files, reply_to_id=reply_to_id)

    def _read(self, attachment: TeamsAttachment, body: Body) -> Attachment | Part | None:
        kind, name, url = attachment.content_type or "", attachment.name, attachment.content_url
        if kind == "text/html":
            return None
        if kind.startswith(_MEDIA) and url and self._config.is_bot_service(url):
            medium, _, subtype = kind.partition("/")
            file = Attachment(name=name or medium, ref=f"bot {url}", content_type=None if subtype == "*" else kind)
            return Voice(file) if medium == "audio" else file
        # Graph gives an attachment's content as JSON in a string.
        content: Any = attachment.content
        if isinstance(content, str):
            content = parse_json(content.encode(errors="replace")) if content else None
        match kind.removeprefix("application/vnd.microsoft."), content:
            case "teams.file.download.info", {"downloadUrl": str(download_url)}:
                return _file(name, f"signed {download_url}")
            case "reference", _ if url:
                return _file(name, f"shared {url}")
            case "messageReference", _:
                body.reply_to_id = body.reply_to_id or attachment.id
                return _quote(shaped(content or {}, MessageReference), body)
            case "forwardedMessageReference", _:
                return self._forward(shaped(content, ForwardReference))
            case "meetingReference" | "tabReference", _:
                return Embed(kind=kind.removesuffix("Reference"), title=name)
            case "card.audio", {"media": [{"url": str(audio_url)}, *_]} if audio := self._hosted("audio", audio_url):
                return Voice(audio, duration_s=_seconds(content.get("duration")))
            case "card.codesnippet", dict():
                return self._snippet(content)
            case "card.fluidEmbedCard", dict():
                link = str(content.get("componentUrl") or "") or None
                return Embed(kind="Loop component", url=link, content=[Placeholder("the component's content")])
            case "card.audio" | "card.video" | "card.animation", dict():
                player = Placeholder(f"the {kind.rpartition('.')[2]} of a media card")
                return Embed(content=[read_card(content | {"media": None}, self.image), player])
            case _, dict() if ".card." in kind:
                return read_card(content, self.image)
        return _unreadable(attachment)

    def _hosted(self, name: str, url: str) -> Attachment | None:
        hosted = hosted_url(self._config, url)
        return Attachment(name=name, ref=f"graph {hosted}") if hosted else None

    def _forward(self, original: ForwardReference) -> Part:
        sender = original.original_message_sender and original.original_message_sender.identity
        return Forward(
            read_html(original.original_message_content or "", self.image).parts() or [Placeholder("its content")],
            author=sender.display_name or sender.id if sender else None,
            time=original.original_sent_date_time,
            channel_id=original.original_conversation_id,
            entry_id=original.original_message_id,
        )

    def _snippet(self, snippet: dict[str, Any]) -> Part:
        name = str(snippet.get("name") or "code snippet")
        file = self._hosted(name, str(snippet.get("codeSnippetUrl")))
        code = AttachedFile(file) if file else Placeholder("the snippet's code")
        return Embed(kind="code snippet", title=name, content=[Text(str(snippet.get("language") or "")), code])


def _file(name: str | None, ref: str) -> Attachment:
    suffix = "." + (name or "").rpartition(".")[2].lower()
    return Attachment(name=name or "file", ref=ref, content_type=mimetypes.types_map.get(suffix))


def _quote(original: MessageReference, body: Body) -> Part | None:
    sender = original.message_sender and original.message_sender.identity
    if sender:
        body.reply_to_author_id = body.reply_to_author_id or sender.id
    return (
        Quote(original.message_preview, sender.display_name if sender else None) if original.message_preview else None
    )


def _seconds(duration: Any) -> float | None:
    with suppress(BadRequest):
        return shaped(duration, timedelta).total_seconds()
    return None


def _unreadable(attachment: TeamsAttachment) -> Part:
    details = (attachment.content_type or "unknown", attachment.name, attachment.content_url)
    shown = (detail for detail in details if detail and not detail.startswith("data:"))
    return Placeholder("an attachment of type " + ", ".join(shown))
