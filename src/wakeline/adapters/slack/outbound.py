"""Sends outbox operations to Slack, and finds a message whose send had an unknown outcome."""

import io
from contextlib import suppress
from typing import Any

from wakeline.adapters.api import (
    Card,
    File,
    Permanent,
    PlaceGone,
    Progress,
    ProviderError,
    Retryable,
    Send,
    Sent,
    call,
    is_provider_url,
    safe_to_repeat,
)
from wakeline.adapters.slack.client import Client, Refused
from wakeline.adapters.slack.directory import Directory
from wakeline.adapters.slack.emoji import slack_name
from wakeline.adapters.slack.files import FILE_HOSTS
from wakeline.adapters.slack.markdown import escaped, to_slack
from wakeline.adapters.slack.payloads import Message
from wakeline.adapters.slack.streams import Streams
from wakeline.adapters.slack.tasks import task_blocks, task_chunks

# Beside blocks, `text` is only for notifications. Escaping can make it five times as long, and chat.update takes 4,000.
_PREVIEW_LENGTH = 750
_MAX_LABEL_LENGTH = 75
# A section block's limit is 3,000, in a unit that Slack does not document, so half of it is used.
_SECTION_LENGTH = 1500
_BUTTONS_PER_BLOCK = 25
_BLOCKS_REJECTED = {"invalid_blocks", "msg_blocks_too_long"}
_THREAD_GONE = {
    *("cannot_reply_to_message", "invalid_thread_ts", "thread_not_found"),
    *("restricted_action_non_threadable_channel", "restricted_action_thread_locked"),
}
_CHANNEL_GONE = {"channel_not_found", "is_archived", "not_in_channel", "restricted_action_read_only_channel"}
_CLOCK_SKEW_S = 300
_STATUS = "is working…"
_STATUS_TIMEOUT_S = 2


class Outbound:
    def __init__(self, client: Client, directory: Directory, streams: Streams) -> None:
        self._client = client
        self._directory = directory
        self._streams = streams

    async def send(self, send: Send) -> Sent:
        try:
            return await self._send(send)
        except Refused as error:
            if send.operation in ("post", "reply", "card", "file"):
                if error.code in _THREAD_GONE:
                    raise PlaceGone(str(error), gone="thread", open_to_channel=True) from None
                if error.code in _CHANNEL_GONE:
                    raise PlaceGone(str(error), gone="channel") from None
            raise

    async def _send(self, send: Send) -> Sent:
        if send.progress is None:
            return await self._perform(send)
        sent = await self._stream_tasks(send, send.progress) or await self._perform(send)
        # Slack clears the status when the app posts and after two minutes, so it is set again after every call.
        await self._set_status(send, "" if send.operation == "delete" else _STATUS)
        return sent

    async def _stream_tasks(self, send: Send, progress: Progress) -> Sent | None:
        """Returns None if the progress is not a stream, and must be sent as an ordinary message."""
        channel, ts = send.channel_id, send.target_entry_id
        # A stream cannot take a task away.
        if not (_thread_of(send) and progress.steps) or progress.steps_removed:
            return None
        chunks = task_chunks(progress)
        if ts is None:
            chunks += [{"type": "blocks", "blocks": _buttons(send.card)}] if send.card else []
            ts = await self._streams.start(
                channel, _thread_of(send), progress.recipient_id, chunks=chunks, task_display_mode="plan"
            )
            return Sent(ts) if ts else None
        try:
            await self._streams.append(channel, ts, chunks=chunks)
        except Refused:
            return None
        return Sent(ts)

    async def _set_status(self, send: Send, status: str) -> None:
        if thread := _thread_of(send):
            with suppress(ProviderError):
                where: dict[str, Any] = {"channel_id": send.channel_id, "thread_ts": thread}
                await self._client.write(
                    "assistant.threads.setStatus", status=status, timeout_s=_STATUS_TIMEOUT_S, **where
                )

    async def _edit(self, send: Send) -> Sent:
        try:
            return await self._write("chat.update", send, ts=send.target_entry_id)
        except Refused as error:
            if error.code != "streaming_state_conflict":
                raise
        await self._streams.stop(send.channel_id, send.target_entry_id)
        return await self._write("chat.update", send, ts=send.target_entry_id)

    async def _perform(self, send: Send) -> Sent:
        if send.operation in ("post", "reply", "card"):
            return await self._write("chat.postMessage", send, thread_ts=_thread_of(send), metadata=marker(send))
        if send.operation == "edit":
            return await self._edit(send)
        if send.operation == "delete":
            return await self._write_idempotent("chat.delete", "message_not_found", send, ts=send.target_entry_id)
        if send.operation == "react":
            name = slack_name(send.reaction or "")
            return await self._write_idempotent(
                "reactions.add", "already_reacted", send, timestamp=send.target_entry_id, name=name
            )
        if send.operation == "file" and send.file:
            return await self._upload(send, send.file)
        raise Permanent(f"Slack cannot {send.operation}")

    async def find(self, send: Send) -> Sent | None:
        if send.operation in ("edit", "delete", "react"):
            return None  # These operations are safe to repeat.
        me = await self._directory.identity()
        oldest = send.queued_at.timestamp() - _CLOCK_SKEW_S
        found = None
        async for message in self._client.history(send.channel_id, _thread_of(send), oldest):
            if me.wrote(message.user, message.bot_id) and _matches_send(message, send):
                found = Sent(entry_id=message.ts)
        if found is None and send.progress and send.progress.steps:
            ts = await self._streams.find(send.channel_id, _thread_of(send), send.queued_at, shows_tasks=True)
            return Sent(ts) if ts else None
        return found

    async def _write(self, method: str, send: Send, **where: Any) -> Sent:
        buttons = _buttons(send.card) if send.card and send.operation in ("card", "edit") else []
        where |= {"channel": send.channel_id, "unfurl_links": False, "unfurl_media": False}
        blocks = [{"type": "markdown", "text": to_slack(send.text)}, *buttons]
        if send.progress and send.progress.steps:
            blocks = [*task_blocks(send.progress), *buttons]
        try:
            answer = await self._client.write(method, text=escaped(send.text[:_PREVIEW_LENGTH]), blocks=blocks, **where)
        except Refused as error:
            if error.code not in _BLOCKS_REJECTED:
                raise
            # Slack turns Markdown into blocks of its own, and refuses a text that makes too many.
            # Buttons need blocks, and so does an edit, whose `text` holds only 4,000 characters.
            plain = [*_plain_sections(send.text), *buttons] if buttons or method == "chat.update" else []
            text = send.text[:_PREVIEW_LENGTH] if plain else send.text
            answer = await self._client.write(method, text=escaped(text), blocks=plain, **where)
        return Sent(entry_id=answer.get("ts"))

    async def _write_idempotent(self, method: str, already_done_code: str, send: Send, **arguments: Any) -> Sent:
        try:
            await self._client.write(method, channel=send.channel_id, **arguments)
        except Refused as error:
            if error.code != already_done_code:
                raise
        return Sent()

    async def _upload(self, send: Send, file: File) -> Sent:
        slot = await self._client.read("files.getUploadURLExternal", filename=file.name, length=len(file.content))
        url = str(slot.get("upload_url"))
        if not is_provider_url(url, domains=FILE_HOSTS, api_url=self._client.api_url):
            raise Permanent("The upload address is not on one of Slack's own hosts")
        # Nobody sees the file until the upload is completed.
        with safe_to_repeat():
            response = await call(self._client.context.http, "POST", url, data=io.BytesIO(file.content), timeout_s=300)
        if not response.ok:
            raise Retryable(f"HTTP {response.status} from Slack's file upload", after_s=response.retry_after_s)
        await self._client.write(
            "files.completeUploadExternal",
            files=[{"id": slot.get("file_id"), "title": file.name}],
            channel_id=send.channel_id,
            thread_ts=_thread_of(send),
            initial_comment=escaped(send.text) or None,
        )
        return Sent()


def marker(send: Send) -> dict[str, Any]:
    """The metadata by which `find` knows the message."""
    return {"event_type": "wakeline_message", "event_payload": {"key": send.key}}


def _thread_of(send: Send) -> str | None:
    return send.thread_id or (send.reply_to_entry_id if send.operation == "reply" else None)


def _matches_send(message: Message, send: Send) -> bool:
    if file := send.file:
        # An upload carries no metadata, so it is matched by name and size. No clock skew is allowed for, so that an
        # earlier copy of the file does not match.
        alike = any((shared.name, shared.size) == (file.name, len(file.content)) for shared in message.files)
        return alike and float(message.ts) >= send.queued_at.timestamp()
    return message.metadata is not None and message.metadata.event_payload.get("key") == send.key


def _buttons(card: Card) -> list[dict[str, Any]]:
    buttons = [
        {
            "type": "button",
            "action_id": f"{card.id}:{index}",
            "value": option.value,
            "text": {"type": "plain_text", "text": option.label[:_MAX_LABEL_LENGTH] or option.value},
        }
        for index, option in enumerate(card.options)
    ]
    starts = range(0, len(buttons), _BUTTONS_PER_BLOCK)
    return [{"type": "actions", "elements": buttons[start : start + _BUTTONS_PER_BLOCK]} for start in starts]


def _plain_sections(text: str) -> list[dict[str, Any]]:
    parts = (text[start : start + _SECTION_LENGTH] for start in range(0, len(text), _SECTION_LENGTH))
    return [{"type": "section", "text": {"type": "plain_text", "text": part}} for part in parts]
