"""Sends outbox operations to DingTalk."""

import asyncio
import io
import time
import zipfile
from collections import deque
from contextlib import suppress
from pathlib import PurePosixPath

from wakeline.adapters.api import (
    Card,
    Context,
    EntryRef,
    File,
    Permanent,
    Retryable,
    Send,
    Sent,
    WindowClosed,
    converted,
    safe_to_repeat,
)
from wakeline.adapters.dingtalk import cards, markdown
from wakeline.adapters.dingtalk.chats import SESSION_ENTRY, SESSION_SECRET, user_of
from wakeline.adapters.dingtalk.client import Client, ScopeMissing, compact
from wakeline.adapters.dingtalk.payloads import Accepted, Recalled

MAX_FILE_BYTES = 20 << 20
_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/bmp"})
_FILE_TYPES = frozenset({"xlsx", "pdf", "zip", "rar", "doc", "docx"})


class Outbound:
    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context
        self._captioned: deque[str] = deque(maxlen=100)

    async def send(self, send: Send) -> Sent:
        match send.operation:
            case "post":
                return await self._send_text(send, send.text)
            case "card" if send.card:
                return await self._send_card(send, send.card)
            case "file" if send.file:
                return await self._send_file(send, send.file)
            case "delete" if send.target_entry_id:
                await self.recall(send.channel_id, send.target_entry_id)
                return Sent()
        raise Permanent(f"DingTalk has no way to send this {send.operation}")

    async def recall(self, channel_id: str, entry_id: str) -> None:
        body = {"robotCode": self._client.robot_code, "processQueryKeys": [entry_id]}
        path = "robot/otoMessages/batchRecall"
        if not user_of(channel_id):
            path, body["openConversationId"] = "robot/groupMessages/recall", channel_id
        with safe_to_repeat():
            recalled = await self._client.request("POST", path, body, Recalled)
        if recalled.failed_result:
            raise Permanent(f"DingTalk did not recall the message: {recalled.failed_result.get(entry_id)}")

    async def _send_text(self, send: Send, text: str) -> Sent:
        content = {"title": markdown.title(text), "text": await converted(markdown.for_message, text)}
        if SESSION_ENTRY in send.route:
            return await self._answer_session(EntryRef(send.channel_id, send.route[SESSION_ENTRY]), content)
        return await self._create(send.channel_id, "sampleMarkdown", content)

    async def _answer_session(self, entry: EntryRef, content: dict[str, str]) -> Sent:
        """The API cannot reach someone without a user id. Only the reply address of their last message can."""
        url, expires_at = await self._context.load_secret(SESSION_SECRET, of=entry) or ("", 0)
        if time.time() >= expires_at:
            raise WindowClosed("DingTalk gave no user id for this person, and their last message is too old to answer")
        await self._client.post_to_session(url, {"msgtype": "markdown", "markdown": content})
        return Sent()

    async def _send_card(self, send: Send, card: Card) -> Sent:
        if SESSION_ENTRY not in send.route:
            with suppress(ScopeMissing):
                text = await converted(markdown.for_card, send.text)
                return Sent(await cards.ask(self._client, send.channel_id, text, card))
        return await self._send_text(send, f"{send.text}\n\n{card.as_text()}")

    async def _send_file(self, send: Send, file: File) -> Sent:
        if file.content_type in _IMAGE_TYPES:
            key, content = "sampleImageMsg", {"photoURL": await self._client.upload(file, "image")}
        else:
            file = file if _suffix(file) in _FILE_TYPES else await asyncio.to_thread(_zipped, file)
            media_id = await self._client.upload(file, "file")
            key, content = "sampleFile", {"mediaId": media_id, "fileName": file.name, "fileType": _suffix(file)}
        # The caption is a message of its own, which a retry of the file must not repeat.
        if send.text and send.key not in self._captioned:
            await self._send_text(send, send.text)
            self._captioned.append(send.key)
        return await self._create(send.channel_id, key, content)

    async def _create(self, channel_id: str, key: str, content: dict[str, str]) -> Sent:
        body: dict[str, object] = {"robotCode": self._client.robot_code, "msgKey": key, "msgParam": compact(content)}
        if user_id := user_of(channel_id):
            path, body["userIds"] = "robot/oToMessages/batchSend", [user_id]
        else:
            path, body["openConversationId"] = "robot/groupMessages/send", channel_id
        accepted = await self._client.request("POST", path, body, Accepted)
        if accepted.flow_controlled_staff_id_list:
            raise Retryable("DingTalk is limiting messages to this person")
        if accepted.invalid_staff_id_list:
            raise Permanent("DingTalk knows no such member of the organisation")
        return Sent(accepted.process_query_key or None)


def _suffix(file: File) -> str:
    return PurePosixPath(file.name).suffix[1:].lower()


def _zipped(file: File) -> File:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
        writing.writestr(PurePosixPath(file.name).name or "file", file.content)
    return File(f"{file.name}.zip", "application/zip", archive.getvalue())
