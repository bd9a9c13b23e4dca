"""Sends outbox operations to Discord."""

import io
import json
from typing import Any
from urllib.parse import quote

import aiohttp

from wakeline.adapters.api import Card, Permanent, PlaceGone, Send, Sent, emoji_character, safe_to_repeat
from wakeline.adapters.discord.client import UNKNOWN_CHANNEL, Client, Refused
from wakeline.adapters.discord.config import DiscordConfig
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.markdown import render
from wakeline.adapters.discord.payloads import Identified

_UNKNOWN_MESSAGE, _THREAD_EXISTS = 10008, 160004
# Archived, or locked.
_THREAD_CLOSED = frozenset({50083, 160005})
# Deleted, hidden from the bot, a person who takes no direct messages, or a forum, which holds only threads.
_CHANNEL_GONE = frozenset({UNKNOWN_CHANNEL, 50001, 50007, 50008})
_BUTTONS_IN_A_ROW = 5
_LABEL_LENGTH = 80
_THREAD_NAME_LENGTH = 50
_USER_MENTIONS_ONLY = {"parse": ["users"], "replied_user": False}


class Outbound:
    def __init__(self, config: DiscordConfig, client: Client, directory: Directory) -> None:
        self._directory = directory
        self._config = config
        self._client = client

    async def send(self, send: Send) -> Sent:
        for identifier in (send.channel_id, send.thread_id, send.reply_to_entry_id, send.target_entry_id):
            if identifier is not None and not (identifier.isascii() and identifier.isdecimal()):
                raise Permanent("Discord's channels, threads and messages have ids made of digits")
        target = f"messages/{send.target_entry_id}"
        match send.operation:
            case "edit":
                rows = _rows(send.card) if send.card else []
                changes = {"content": render(send.text), "components": rows, "allowed_mentions": _USER_MENTIONS_ONLY}
                await self._request_in_thread_or_channel(send, "PATCH", target, json=changes)
            case "delete":
                try:
                    await self._request_in_thread_or_channel(send, "DELETE", target)
                except Refused as error:
                    if error.code != _UNKNOWN_MESSAGE:
                        raise
            case "react":
                emoji = quote(emoji_character(send.reaction or ""), safe="")
                await self._request_in_thread_or_channel(send, "PUT", f"{target}/reactions/{emoji}/@me")
            case "typing":
                await self._request_in_thread_or_channel(send, "POST", "typing")
            case _:
                return await self._post(send)
        return Sent()

    async def _request_in_thread_or_channel(self, send: Send, method: str, path: str, **options: Any) -> None:
        """Tries both the thread and its channel.

        The thread may not exist yet, and its first message lives in the channel.
        """
        channel_ids = [send.thread_id, send.channel_id] if send.thread_id else [send.channel_id]
        if send.thread_id == send.target_entry_id:
            channel_ids.reverse()
        for channel_id in channel_ids:
            try:
                await self._client.request(method, f"/channels/{channel_id}/{path}", **options)
                return
            except Refused as error:
                if channel_id == channel_ids[-1] or error.code not in (UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE):
                    raise

    async def _post(self, send: Send) -> Sent:
        if send.thread_id and (sent := await self._post_in_thread(send, send.thread_id)):
            return sent
        try:
            return await self._create(send, send.channel_id)
        except Refused as error:
            if error.code in _CHANNEL_GONE:
                raise PlaceGone(str(error), gone="channel") from None
            raise

    async def _post_in_thread(self, send: Send, thread_id: str) -> Sent | None:
        """Returns None if there is no such thread, and the message belongs in the channel."""
        try:
            return await self._create(send, thread_id)
        except Refused as error:
            if error.code not in _THREAD_CLOSED | _CHANNEL_GONE:
                raise
            refusal = error
        if refusal.code == UNKNOWN_CHANNEL and self._config.reply_in_threads and await self._open_thread(send):
            return await self._create(send, thread_id)
        is_open = await self._is_open_to_channel(send, thread_id)
        if is_open and refusal.code == UNKNOWN_CHANNEL:
            return None
        raise PlaceGone(str(refusal), gone="thread", open_to_channel=is_open)

    async def _is_open_to_channel(self, send: Send, thread_id: str) -> bool:
        """A thread that hangs on one of the channel's messages is public. A private thread hangs on none."""
        if thread_id == send.reply_to_entry_id or self._directory.remembered(thread_id).is_public_thread:
            return True
        with safe_to_repeat():
            return bool(await self._client.look_up(f"/channels/{send.channel_id}/messages/{thread_id}", Identified))

    async def _open_thread(self, send: Send) -> bool:
        """Returns False if the bot lacks the permission, or the channel does not support threads."""
        name = " ".join(send.text.split()).strip("#*`> ")[:_THREAD_NAME_LENGTH] or "Reply"
        try:
            path = f"/channels/{send.channel_id}/messages/{send.thread_id}/threads"
            with safe_to_repeat():  # The message itself has not been sent yet.
                await self._client.request("POST", path, json={"name": name})
        except Refused as error:
            return error.code == _THREAD_EXISTS
        return True

    async def _create(self, send: Send, channel_id: str) -> Sent:
        message: dict[str, Any] = {
            "content": render(send.text),
            "nonce": send.key,
            "enforce_nonce": True,
            "allowed_mentions": _USER_MENTIONS_ONLY,
        }
        quoted = send.reply_to_entry_id or send.thread_id
        if quoted and quoted != channel_id:
            message["message_reference"] = {"message_id": quoted, "fail_if_not_exists": False}
        if send.card:
            message["components"] = _rows(send.card)
        options: dict[str, Any] = {"json": message}
        if file := send.file:
            message["attachments"] = [{"id": 0, "filename": file.name}]
            form = aiohttp.FormData(quote_fields=False)
            form.add_field("payload_json", json.dumps(message), content_type="application/json")
            form.add_field(
                "files[0]", io.BytesIO(file.content), filename=quote(file.name, safe=""), content_type=file.content_type
            )
            options = {"data": form, "timeout_s": 90}
        return Sent((await self._client.read("POST", f"/channels/{channel_id}/messages", Identified, **options)).id)


def _rows(card: Card) -> list[dict[str, Any]]:
    buttons = [
        {"type": 2, "style": 2, "label": option.label[:_LABEL_LENGTH], "custom_id": f"{card.id}:{option.value}"}
        for option in card.options
    ]
    starts = range(0, len(buttons), _BUTTONS_IN_A_ROW)
    return [{"type": 1, "components": buttons[start : start + _BUTTONS_IN_A_ROW]} for start in starts]
