"""From updates to the gateway, whichever way they came."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from wakeline.adapters.api import AnswerTooLarge, Context, Fact, Link, ProviderError
from wakeline.adapters.telegram.client import BotApi, Conflict
from wakeline.adapters.telegram.inbound import facts_of
from wakeline.adapters.telegram.payloads import UPDATE_KINDS, Peer, Update

_POLL_WAIT_S = 25
# A server or proxy that does not hold a long poll open is asked no more often than this.
_IDLE_POLL_INTERVAL_S = 1
_SMALL_BATCH = 5
# Telegram keeps updates for a day, and may later start its ids afresh. An old offset could then confirm unseen ones.
_OFFSET_LIFETIME_S = 24 * 3600
_ALBUMS_REMEMBERED = 50


class _Position(msgspec.Struct):
    bot_id: int
    offset: int
    saved_at: float


class _Numbered(msgspec.Struct):
    update_id: int


class Intake:
    def __init__(self, api: BotApi, context: Context) -> None:
        self._api = api
        self._context = context
        self._bot: Peer | None = None

    async def bot(self) -> Peer:
        if self._bot is None:
            self._bot = await self._api.call("getMe", {}, Peer, timeout_s=10)
        return self._bot

    async def ingest(self, updates: Sequence[Update]) -> None:
        bot, facts = await self.bot(), []
        for update in updates:
            for fact in facts_of(update, bot):
                if update.any_message and update.any_message.media_group_id:
                    await self._join_album(fact, update.any_message.media_group_id)
                facts.append(fact)
        if facts:
            await self._context.ingest(facts)

    async def _join_album(self, fact: Fact, album_id: str) -> None:
        """An album is several messages, and only the first has the caption that addresses the bot."""
        albums = await self._context.load("albums") or []
        first = next((album for album in albums if album["id"] == album_id), None)
        if first is None:
            first = {"id": album_id, "entry_id": fact.entry.id, "addressed": fact.entry.addressed}
            await self._context.save("albums", [first, *albums][:_ALBUMS_REMEMBERED])
        elif first["entry_id"] != fact.entry.id and fact.channel.kind == "im_group":
            fact.entry.thread_id = fact.entry.thread_id or first["entry_id"]
            fact.entry.addressed |= first["addressed"]

    async def poll(self, link: Link) -> None:
        bot = await self.bot()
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
            if numbered := _readable(batch, _Numbered):
                updates = _readable(batch, Update)
                await self.ingest(updates)
                position = _Position(bot.id, numbered[-1].update_id + 1, time.time())
                await self._context.save("position", msgspec.to_builtins(position))
                await self._stop_spinners(updates, link)
            if wait_s and not (numbered and position.offset > (offset or 0)):
                await asyncio.sleep(asked_at + _IDLE_POLL_INTERVAL_S - time.monotonic())
            wait_s = _POLL_WAIT_S

    async def _get_updates(self, offset: int | None, wait_s: int, limit: int | None = None) -> list[Any]:
        fields = {"offset": offset, "limit": limit, "timeout": wait_s, "allowed_updates": UPDATE_KINDS}
        try:
            return await self._api.call("getUpdates", fields, list, timeout_s=wait_s + 20)
        except Conflict as conflict:
            if "webhook is active" in str(conflict):
                await self._api.call("deleteWebhook", {"drop_pending_updates": False}, bool)
            raise

    async def _stop_spinners(self, updates: Sequence[Update], link: Link) -> None:
        for query in (update.callback_query for update in updates if update.callback_query):
            with suppress(ProviderError):  # The press is stored already, and Telegram refuses a late answer.
                await self._api.call("answerCallbackQuery", {"callback_query_id": query.id}, bool, timeout_s=5)
                link.alive()


def _readable(batch: list[Any], shape: type[Any]) -> list[Any]:
    """One update of an unknown shape must not hold up the rest."""
    items = []
    for payload in batch:
        with suppress(msgspec.ValidationError, UnicodeEncodeError):
            items.append(msgspec.convert(payload, shape))
    return items
