"""Sends outbox operations to Lark."""

import io
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

import aiohttp
from msgspec import Struct

from wakeline.adapters.api import File, Permanent, PlaceGone, Send, Sent, safe_to_repeat
from wakeline.adapters.lark import reactions
from wakeline.adapters.lark.client import MESSAGE_GONE, Client, Refused, compact, message_path, parse_response
from wakeline.adapters.lark.inbound import RecentIds
from wakeline.adapters.lark.markdown import card_content
from wakeline.adapters.lark.payloads import Id, OptionalId

T = TypeVar("T")

_CARD_REJECTED = frozenset({200220, 230099, 300305})
_NO_THREADS_HERE = frozenset({230071, 230072})
_THREAD_GONE = 230019
# The bot is not in the chat, or the group has been dissolved.
_CHAT_GONE = frozenset({230002, 232009})
_MAX_FILE_BYTES = 30 << 20
_MAX_IMAGE_BYTES = 10 << 20
_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_RECEIVER_TYPES = {"ou_": "open_id", "on_": "union_id"}


class Created(Struct):
    message_id: Id
    root_id: OptionalId = None
    thread_id: OptionalId = None


class Outbound:
    def __init__(self, client: Client, threads: RecentIds) -> None:
        self._client = client
        self._threads = threads

    async def send(self, send: Send) -> Sent:
        match send.operation:
            case "post" | "reply" | "card":
                return await self._send_text(send)
            case "file" if send.file:
                message_type, content = await self._upload(send.file)
                if send.text:
                    await self._send_text(replace(send, key=f"{send.key}-caption"))
                return await self.create(send, message_type, content)
            case "edit":
                path = message_path(send.target_entry_id)
                await as_card(send, lambda card: self._client.request("PATCH", path, {"content": card}))
                return Sent(send.target_entry_id)
            case "delete":
                await self._client.request("DELETE", message_path(send.target_entry_id))
                return Sent()
            case "react":
                body = {"reaction_type": {"emoji_type": reactions.to_lark(send.reaction or "")}}
                await self._client.request("POST", message_path(send.target_entry_id, "reactions"), body)
                return Sent()
        raise Permanent(f"Lark has no way to send this {send.operation}")

    async def _send_text(self, send: Send) -> Sent:
        return await as_card(send, lambda card: self.create(send, "interactive", card))

    async def create(self, send: Send, message_type: str, content: str) -> Sent:
        body = {"msg_type": message_type, "content": content, "uuid": send.key}
        deliver = self._reply if send.reply_to_entry_id or send.thread_id else self._post
        try:
            data = await deliver(send, body)
        except Refused as refusal:
            raise _classified(refusal, send) from None
        created = parse_response(data, Created)
        if not created.thread_id:
            return Sent(created.message_id)
        await self._threads.note(created.thread_id)
        return Sent(created.message_id, created.root_id if created.root_id not in ("", send.thread_id) else None)

    async def _post(self, send: Send, body: dict[str, str]) -> object:
        query = {"receive_id_type": _RECEIVER_TYPES.get(send.channel_id[:3], "chat_id")}
        return await self._client.request(
            "POST", "im/v1/messages", body | {"receive_id": send.channel_id}, params=query
        )

    async def _reply(self, send: Send, body: dict[str, str]) -> object:
        """Replies to the quoted message, or else to the thread. Where a group has no threads, the reply is a quote."""
        path = message_path(send.reply_to_entry_id or send.thread_id, "reply")
        if send.thread_id:
            try:
                return await self._client.request("POST", path, {**body, "reply_in_thread": True})
            except Refused as refusal:
                if refusal.code not in _NO_THREADS_HERE:
                    raise
        return await self._client.request("POST", path, {**body, "reply_in_thread": False})

    async def _upload(self, file: File) -> tuple[str, str]:
        if not 0 < len(file.content) <= _MAX_FILE_BYTES:
            raise Permanent("Lark takes files that are not empty and at most 30 MB")
        if file.content_type in _IMAGE_TYPES and len(file.content) <= _MAX_IMAGE_BYTES:
            kind, fields = "image", {"image_type": "message"}
        else:
            kind, fields = "file", {"file_type": "stream", "file_name": file.name}
        form = aiohttp.FormData(fields)
        form.add_field(kind, io.BytesIO(file.content), filename=kind)
        with safe_to_repeat():
            keys = parse_response(await self._client.request("POST", f"im/v1/{kind}s", data=form, timeout_s=120), dict)
        return kind, compact({f"{kind}_key": keys.get(f"{kind}_key")})


def _classified(refusal: Refused, send: Send) -> Permanent:
    if refusal.code in _CHAT_GONE:
        return PlaceGone(str(refusal), gone="channel")
    if refusal.code in MESSAGE_GONE or refusal.code == _THREAD_GONE:
        is_parent = send.reply_to_entry_id and refusal.code in MESSAGE_GONE
        # Every member of a chat can read its threads.
        return PlaceGone(str(refusal), gone="parent" if is_parent else "thread", open_to_channel=True)
    return refusal


async def as_card(send: Send, deliver: Callable[[str], Awaitable[T]]) -> T:
    """Sends the text as a card, and resends it unformatted if Lark rejects the Markdown, as for too many tables."""
    try:
        return await deliver(card_content(send.text, send.card))
    except Refused as refusal:
        if refusal.code not in _CARD_REJECTED:
            raise
    return await deliver(card_content(send.text, send.card, plain=True))
