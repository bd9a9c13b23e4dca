"""Sends outbox operations to Matrix. The send's key is its transaction id, so a repeat makes no second event."""

import asyncio
import io
import json
import re

from wakeline.adapters.api import File, PlaceGone, Send, Sent, converted, emoji_character, to_html
from wakeline.adapters.matrix.client import Client, Refused, path
from wakeline.adapters.matrix.extra import Extra
from wakeline.adapters.matrix.files import encrypt_file
from wakeline.adapters.matrix.payloads import AUTOMATED, ENCRYPTED, Created, Json, Uploaded
from wakeline.adapters.matrix.rooms import Rooms

TEXT_LIMIT = 16_000
# An event holds 65,536 bytes, and encryption adds a third.
_LARGEST_CONTENT = 42_000
_EDIT_FALLBACK_LENGTH = 200
_TYPING_MS = 20_000
_UPLOAD_TIMEOUT_S = 120
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_BINARY = "application/octet-stream"


def measure(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode(errors="replace"))


class Outbound:
    def __init__(self, client: Client, rooms: Rooms, extra: Extra) -> None:
        self._client = client
        self._rooms = rooms
        self._extra = extra

    async def send(self, send: Send) -> Sent:
        room_id, target = send.channel_id, send.target_entry_id or ""
        match send.operation:
            case "typing":
                where = path("rooms", room_id, "typing", (await self._client.me()).user_id)
                await self._client.call("PUT", where, object, json={"typing": True, "timeout": _TYPING_MS})
            case "delete":
                await self._client.call("PUT", path("rooms", room_id, "redact", target, send.key), Created, json={})
            case "react":
                await self._react(send, target)
            case "edit":
                content = await _text(send)
                edit = {"m.new_content": content, "m.relates_to": {"rel_type": "m.replace", "event_id": target}}
                fallback = {"msgtype": content["msgtype"], "body": f"* {send.text[:_EDIT_FALLBACK_LENGTH]}"}
                await self._put(send, await self._rooms.encryption(room_id), {**fallback, "m.mentions": {}, **edit})
            case _:
                return await self._post(send)
        return Sent()

    async def _post(self, send: Send) -> Sent:
        try:
            encryption = await self._rooms.encryption(send.channel_id)
            content = await _text(send)
            if send.file:
                content |= await self._upload(send.file, encrypts=encryption is not None)
                content["body"] = send.text or send.file.name
            return Sent(await self._put(send, encryption, content | _relation(send)))
        except Refused as error:
            if error.code == "M_FORBIDDEN":
                raise PlaceGone(str(error), gone="channel") from None
            # The first message may be unknown to the server, or be one from which no thread can start.
            if error.status == 400 and send.thread_id:
                raise PlaceGone(str(error), gone="thread", open_to_channel=True) from None
            raise

    async def _react(self, send: Send, target: str) -> None:
        relation = {"rel_type": "m.annotation", "event_id": target, "key": emoji_character(send.reaction or "")}
        try:
            await self._put(send, await self._rooms.encryption(send.channel_id), {"m.relates_to": relation})
        except Refused as error:
            if error.code != "M_DUPLICATE_ANNOTATION":
                raise

    async def _put(self, send: Send, encryption: Json | None, content: Json) -> str:
        """Every event goes through here, so an encrypted room gets it encrypted or not at all."""
        room_id, kind = send.channel_id, "m.reaction" if send.operation == "react" else "m.room.message"
        if encryption is not None:
            content = await (await self._extra.encryption()).encrypt(room_id, encryption, kind, content)
            kind = ENCRYPTED
        where = path("rooms", room_id, "send", kind, send.key)
        return (await self._client.call("PUT", where, Created, json=content)).event_id

    async def _upload(self, file: File, *, encrypts: bool) -> Json:
        media_type = found[0] if (found := _MEDIA_TYPE.match(file.content_type)) else _BINARY
        content, secret = await asyncio.to_thread(encrypt_file, file.content) if encrypts else (file.content, None)
        uploaded = await self._client.prepare(
            "POST",
            path("upload", api="media/v3"),
            Uploaded,
            data=io.BytesIO(content),
            content_type=_BINARY if encrypts else media_type,
            timeout_s=_UPLOAD_TIMEOUT_S,
        )
        family = media_type.partition("/")[0]
        return {
            "msgtype": f"m.{family}" if family in ("image", "audio", "video") else "m.file",
            "filename": file.name,
            "info": {"mimetype": media_type, "size": len(file.content)},
            **({"file": secret | {"url": uploaded.content_uri}} if secret else {"url": uploaded.content_uri}),
        }


async def _text(send: Send) -> Json:
    """An empty `m.mentions` keeps every name in the text, and `@room`, from pinging. A notice notifies nobody."""
    content: Json = {
        "msgtype": "m.notice" if send.progress else "m.text",
        "body": send.text,
        "m.mentions": {},
        AUTOMATED: True,
    }
    page = await converted(to_html, send.text)
    fits = page and measure(page) + measure(send.text) <= _LARGEST_CONTENT
    return content | ({"format": "org.matrix.custom.html", "formatted_body": page} if fits else {})


def _relation(send: Send) -> Json:
    """In a thread, the reply's pointer is only for clients that show no threads."""
    parent = send.reply_to_entry_id or send.thread_id
    thread = {"rel_type": "m.thread", "event_id": send.thread_id, "is_falling_back": True} if send.thread_id else {}
    return {"m.relates_to": {**thread, "m.in_reply_to": {"event_id": parent}}} if parent else {}
