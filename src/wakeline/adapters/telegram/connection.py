"""Receives Telegram updates by long polling, and stores the offset."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from wakeline.adapters.api import AnswerTooLarge, Context, Link, ProviderError
from wakeline.adapters.telegram.client import Client, Conflict
from wakeline.adapters.telegram.inbound import Inbound
from wakeline.adapters.telegram.payloads import UPDATE_KINDS, Update

_POLL_WAIT_S = 25
# A server or proxy that does not hold a long poll open is asked no more often than this.
_IDLE_POLL_INTERVAL_S = 1
_SMALL_BATCH = 5
# Telegram keeps updates for a day, and may later start its ids afresh. An old offset could then confirm unseen ones.
_OFFSET_LIFETIME_S = 24 * 3600


class _Position(msgspec.Struct):
    bot_id: int
    offset: int
    saved_at: float


class _UpdateId(msgspec.Struct):
    update_id: int


class Connection:
    def __init__(self, client: Client, context: Context, inbound: Inbound) -> None:
        self._client = client
        self._context = context
        self._inbound = inbound

    async def listen(self, link: Link) -> None:
        bot = await self._inbound.bot()
        position = msgspec.convert(await self._context.load("position"), _Position | None)
        wait_s = 0  # The first answer comes at once, to show that the connection works.
        while True:
            current = position and position.bot_id == bot.id and time.time() - position.saved_at < _OFFSET_LIFETIME_S
            offset, asked_at = position.offset if current else None, time.monotonic()
            try:
                batch = await self._get_updates(offset, wait_s)
            except AnswerTooLarge:
                batch = await self._get_updates(offset, wait_s, limit=_SMALL_BATCH)
            link.alive()
            if update_ids := _parse_each(batch, _UpdateId):
                updates = _parse_each(batch, Update)
                await self._inbound.ingest(updates)
                position = _Position(bot.id, update_ids[-1].update_id + 1, time.time())
                await self._context.save("position", msgspec.to_builtins(position))
                await self._answer_callback_queries(updates, link)
            if wait_s and not (update_ids and position.offset > (offset or 0)):
                await asyncio.sleep(asked_at + _IDLE_POLL_INTERVAL_S - time.monotonic())
            wait_s = _POLL_WAIT_S

    async def _get_updates(self, offset: int | None, wait_s: int, limit: int | None = None) -> list[Any]:
        fields = {"offset": offset, "limit": limit, "timeout": wait_s, "allowed_updates": UPDATE_KINDS}
        try:
            return await self._client.call("getUpdates", fields, list, timeout_s=wait_s + 20)
        except Conflict as conflict:
            if "webhook is active" in str(conflict):
                await self._client.call("deleteWebhook", {"drop_pending_updates": False}, bool)
            raise

    async def _answer_callback_queries(self, updates: Sequence[Update], link: Link) -> None:
        for query in (update.callback_query for update in updates if update.callback_query):
            with suppress(ProviderError):  # The press is stored already, and Telegram refuses a late answer.
                await self._client.call("answerCallbackQuery", {"callback_query_id": query.id}, bool, timeout_s=5)
                link.alive()


def _parse_each(batch: list[Any], shape: type[Any]) -> list[Any]:
    """Converts each item to `shape`, skipping those that do not fit, so that one cannot block the rest."""
    items = []
    for payload in batch:
        with suppress(msgspec.ValidationError, UnicodeEncodeError):
            items.append(msgspec.convert(payload, shape))
    return items
