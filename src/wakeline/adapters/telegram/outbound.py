"""Sends outbox operations to Telegram."""

from dataclasses import replace
from typing import Any

import msgspec

from wakeline.adapters.api import (
    Card,
    Context,
    Draft,
    File,
    Permanent,
    PlaceGone,
    Send,
    Sent,
    converted,
    emoji_character,
    utf16_length,
)
from wakeline.adapters.telegram.client import ChatMigrated, Client, Forbidden
from wakeline.adapters.telegram.inbound import TOPIC_PREFIX
from wakeline.adapters.telegram.markdown import TEXT_LIMIT, render

_CAPTION_LIMIT = 1024
_CALLBACK_DATA_BYTES = 64
_PHOTO_TYPES = frozenset({"image/jpeg", "image/png"})
_PHOTO_BYTES = 10_000_000
_UPLOAD_TIMEOUT_S = 120
_FORMATTING_REFUSALS = ("entit", "url")
_ALREADY_DONE = ("message is not modified", "message to delete not found")


class _Created(msgspec.Struct):
    message_id: int


class Outbound:
    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context

    async def send(self, send: Send) -> Sent:
        try:
            return await self._perform(send)
        except ChatMigrated as migration:
            if send.target_entry_id and send.operation in ("edit", "delete", "react"):
                raise
            # Message ids do not carry over to the supergroup, in either direction.
            await self._perform(
                replace(send, channel_id=str(migration.chat_id), thread_id=None, reply_to_entry_id=None)
            )
            return Sent()
        except Permanent as error:
            if any(phrase in str(error) for phrase in _ALREADY_DONE):
                return Sent()
            raise _as_place_gone(error, send) or error from None

    async def show_draft(self, draft: Draft, draft_id: int) -> None:
        fields = {**_destination(draft), "chat_id": _number(draft.channel_id), "draft_id": draft_id, "can_stop": True}
        await self._with_text("sendMessageDraft", fields, draft.text)

    async def _perform(self, send: Send) -> Sent:
        match send.operation:
            case "edit":
                fields = {**_target(send), "reply_markup": send.card and _keyboard(send.card)}
                await self._with_text("editMessageText", fields, send.text)
            case "delete":
                await self._client.call("deleteMessage", _target(send), bool)
            case "react":
                emoji = emoji_character(send.reaction or "").removesuffix("\ufe0f")
                reaction = [{"type": "emoji", "emoji": emoji}]
                await self._client.call("setMessageReaction", {**_target(send), "reaction": reaction}, bool)
            case "typing":
                await self._client.call("sendChatAction", {**_destination(send), "action": "typing"}, bool)
            case "file" if send.file:
                return await self._upload(send, send.file)
            case _:
                return await self._post(send)
        return Sent()

    async def _post(self, send: Send) -> Sent:
        fields = {**_destination(send), **_quote(send), "reply_markup": send.card and _keyboard(send.card)}
        return await self._with_text(
            "sendMessage", {**fields, "link_preview_options": {"is_disabled": True}}, send.text
        )

    async def _upload(self, send: Send, file: File) -> Sent:
        caption = send.text
        if utf16_length((await converted(render, caption)).text) > _CAPTION_LIMIT:
            caption = ""
            if await self._context.load("long_caption") != send.key:
                await self._post(send)
                await self._context.save("long_caption", send.key)
        fields = {**_destination(send), **_quote(send)}
        if file.content_type in _PHOTO_TYPES and len(file.content) <= _PHOTO_BYTES:
            try:
                return await self._with_text("sendPhoto", {**fields, "photo": file}, caption)
            except Permanent as error:
                if not any(word in str(error).lower() for word in ("photo", "image")):
                    raise
        return await self._with_text("sendDocument", {**fields, "document": file}, caption)

    async def _with_text(self, method: str, fields: dict[str, Any], markdown: str) -> Sent:
        uploads = method in ("sendPhoto", "sendDocument")
        text_field, entities_field = ("caption", "caption_entities") if uploads else ("text", "entities")

        async def attempt(text: str, entities: list[dict[str, Any]]) -> Sent:
            body = {**fields, text_field: text, entities_field: entities or None}
            if method == "sendMessageDraft":
                await self._client.call(method, body, bool)
                return Sent()
            created = await self._client.call(method, body, _Created, timeout_s=_UPLOAD_TIMEOUT_S if uploads else 30)
            return Sent(str(created.message_id))

        formatted = await converted(render, markdown)
        try:
            return await attempt(formatted.text, formatted.entities)
        except Permanent as error:
            if not any(word in str(error).lower() for word in _FORMATTING_REFUSALS):
                raise
        # The unformatted resend prefers the Markdown source, which still has the links' addresses.
        source_fits = utf16_length(markdown) <= (_CAPTION_LIMIT if uploads else TEXT_LIMIT)
        return await attempt(markdown if source_fits else formatted.text, [])


def _as_place_gone(error: Permanent, send: Send) -> PlaceGone | None:
    """Telegram has no error codes, so a 400 is told apart by the thing that its description names."""
    if send.operation in ("edit", "delete", "react", "typing"):
        return None
    description = str(error).lower()
    if _destination(send)["message_thread_id"] and ("thread" in description or "topic" in description):
        return PlaceGone(str(error), gone="thread", open_to_channel=True)  # Every member can read every topic.
    if isinstance(error, Forbidden) or "chat not found" in description:
        return PlaceGone(str(error), gone="channel")
    return None


def _number(identifier: str | None) -> int | None:
    return int(identifier) if identifier and identifier.isdecimal() and len(identifier) < 20 else None


def _destination(send: Send | Draft) -> dict[str, Any]:
    _, _, topic = (send.thread_id or "").partition(TOPIC_PREFIX)
    return {"chat_id": send.channel_id, "message_thread_id": _number(topic)}


def _quote(send: Send) -> dict[str, Any]:
    quoted = _number(send.reply_to_entry_id) or _number(send.thread_id)
    return {"reply_parameters": {"message_id": quoted, "allow_sending_without_reply": True}} if quoted else {}


def _target(send: Send) -> dict[str, Any]:
    return {"chat_id": send.channel_id, "message_id": _number(send.target_entry_id)}


def _keyboard(card: Card) -> dict[str, Any]:
    buttons = [{"text": option.label, "callback_data": f"{card.id}:{option.value}"} for option in card.options]
    if any(len(button["callback_data"].encode()) > _CALLBACK_DATA_BYTES for button in buttons):
        raise Permanent(f"Telegram allows an option's value {_CALLBACK_DATA_BYTES - len(card.id) - 1} bytes")
    return {"inline_keyboard": [[button] for button in buttons]}
