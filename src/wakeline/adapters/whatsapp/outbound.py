"""Sends outbox operations to WhatsApp."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from wakeline.adapters.api import (
    Card,
    Context,
    CredentialsRefused,
    EntryRef,
    File,
    Permanent,
    Retryable,
    Send,
    Sent,
    converted,
    emoji_character,
    msg,
    utf16_length,
)
from wakeline.adapters.whatsapp.cards import interactive
from wakeline.adapters.whatsapp.client import Client
from wakeline.adapters.whatsapp.markdown import render
from wakeline.adapters.whatsapp.media import format_of

NEWEST_MESSAGE = "newest_message_id"
"""The key of a channel's `route` for the message at which typing is shown."""
CHAT_MARK = "wakeline:"
"""Begins the data that WhatsApp echoes in a message's statuses. The channel's id follows, which a status may lack."""

# The limit of a caption, and of the text above buttons.
_SHORT_TEXT_LIMIT = 1024
_TEXT_SENT = "text sent"


class _Created(Struct):
    id: str


class _Accepted(Struct):
    messages: Annotated[list[_Created], Meta(min_length=1)]


class Outbound:
    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context

    async def send(self, send: Send) -> Sent:
        if send.operation == "typing":
            if message_id := send.route.get(NEWEST_MESSAGE):
                typing = {"status": "read", "message_id": message_id, "typing_indicator": {"type": "text"}}
                await self._client.post_message(typing, dict)
            return Sent()
        if send.operation == "react":
            reaction = {"message_id": send.target_entry_id, "emoji": emoji_character(send.reaction or "")}
            await self._client.post_message({**_recipient(send), "type": "reaction", "reaction": reaction}, _Accepted)
            return Sent()
        text = await converted(render, send.text)
        if send.card:
            return await self._send_card(send, send.card, text)
        if send.file:
            return await self._send_file(send, send.file, text)
        return await self._post(send, "text", {"body": text})

    async def _send_card(self, send: Send, card: Card, text: str) -> Sent:
        if utf16_length(text) <= _SHORT_TEXT_LIMIT:
            return await self._post(send, "interactive", interactive(card, text))
        return await self._post_after_text(send, text, "interactive", interactive(card, "👆"))

    async def _send_file(self, send: Send, file: File, text: str) -> Sent:
        if not (taken_as := format_of(file)):
            raise Permanent(msg("WhatsApp takes no file of this type or size"))
        kind = taken_as.kind
        media = {"id": await self._client.upload(file, taken_as.content_type)}
        if kind == "document":
            media["filename"] = file.name
        if text and (kind == "audio" or utf16_length(text) > _SHORT_TEXT_LIMIT):
            return await self._post_after_text(send, text, kind, media)
        return await self._post(send, kind, media | ({"caption": text} if text else {}))

    async def _post_after_text(self, send: Send, text: str, kind: str, content: dict[str, Any]) -> Sent:
        """Sends two messages. If the second has to wait, the next try does not repeat the first."""
        note = EntryRef(send.channel_id, send.key)  # No entry has this id, so the note is erased after a day.
        if await self._context.load_secret(_TEXT_SENT, of=note):
            await self._context.save_secret(_TEXT_SENT, None, of=note)
        else:
            await self._post(send, "text", {"body": text})
        try:
            return await self._post(send, kind, content)
        except (Retryable, CredentialsRefused):
            await self._context.save_secret(_TEXT_SENT, True, of=note)
            raise

    async def _post(self, send: Send, kind: str, content: dict[str, Any]) -> Sent:
        message = {**_recipient(send), "type": kind, kind: content}
        message["biz_opaque_callback_data"] = CHAT_MARK + send.channel_id
        if send.reply_to_entry_id:
            message["context"] = {"message_id": send.reply_to_entry_id}
        return Sent((await self._client.post_message(message, _Accepted)).messages[0].id)


def _recipient(send: Send) -> dict[str, Any]:
    """A user id, such as `US.1349`, has a field of its own. `to` is for a phone number."""
    return {"recipient_type": "individual", "recipient" if send.channel_id[:1].isalpha() else "to": send.channel_id}
