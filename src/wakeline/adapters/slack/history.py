"""Reads past messages: a thread, and those written while the socket was down, which Slack does not queue."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from wakeline.adapters.api import SHORTEST_PAUSE_S, Pager, Permanent, Retryable, ThreadHistory
from wakeline.adapters.slack.client import Client, messages_of
from wakeline.adapters.slack.directory import Directory
from wakeline.adapters.slack.inbound import Inbound
from wakeline.adapters.slack.payloads import Message

_STATE_KEY = "catch_up_from"
_SAVE_INTERVAL_S = 60
# The stored time lags by longer than a dead socket can go unnoticed. Messages read twice are deduplicated.
_OVERLAP_S = 180
_MAX_LOOK_BACK_S = 7 * 86_400
# History lists only top-level messages, so this many older ones are checked for new thread replies.
_EARLIER_MESSAGES = 200
_RETRY_PAUSE_S = 10

log = logging.getLogger(__name__)


async def read_thread(
    client: Client, directory: Directory, inbound: Inbound, channel_id: str, thread_id: str, limit: int
) -> ThreadHistory:
    # Slack lists a thread oldest first, and may repeat its first message on each page.
    found = list({message.ts: message async for message in client.history(channel_id, thread_id, 0)}.values())
    kept, me = [*found[:1], *found[1:][-limit:]], await directory.identity()
    # Each author is looked up once, and all of them together, because the gateway waits only seconds.
    await asyncio.gather(*map(directory.person, {it.user for it in kept if it.user and it.user != me.user_id}))
    entries = await asyncio.gather(*(inbound.entry(message, me) for message in kept))
    return ThreadHistory(list(filter(None, entries)), complete=len(kept) == len(found))


class History:
    def __init__(self, client: Client, directory: Directory, inbound: Inbound) -> None:
        self._client = client
        self._context = client.context
        self._directory = directory
        self._inbound = inbound

    async def starting_point(self) -> float | None:
        """The time to catch up from. None on the first connection, since earlier messages are not for the agent."""
        since = await self._context.load(_STATE_KEY)
        if since is None:
            await self._context.save(_STATE_KEY, time.time())
            return None
        return max(float(since), time.time() - _MAX_LOOK_BACK_S)

    async def run(self, since: float | None, caught_up: asyncio.Event) -> None:
        """Catches up, then keeps moving the starting point for as long as the socket is open."""
        floor = since or time.time()
        if since is not None:
            await self._read_all(since)
        caught_up.set()
        while True:
            awake_at = time.time()
            await asyncio.sleep(_SAVE_INTERVAL_S)
            if time.time() - awake_at > _OVERLAP_S:
                return  # The machine was suspended, so the socket only looks open. A reconnect reads the gap.
            await self._context.save(_STATE_KEY, max(floor, awake_at - _OVERLAP_S))

    async def _read_all(self, since: float) -> None:
        kinds = "public_channel,private_channel,mpim,im"
        async for page in self._pages("users.conversations", types=kinds, exclude_archived=True):
            for channel in page.get("channels") or []:
                await self._read_channel(channel["id"], since)

    async def _read_channel(self, channel_id: str, since: float) -> None:
        found: dict[str, Message] = {}
        async for page in self._pages("conversations.history", channel=channel_id):
            found |= {message.ts: message for message in messages_of(page)}
            if sum(float(ts) <= since for ts in found) >= _EARLIER_MESSAGES:
                break
        for root in [message.ts for message in found.values() if float(message.latest_reply or 0) > since]:
            async for page in self._pages("conversations.replies", channel=channel_id, ts=root, oldest=f"{since:.6f}"):
                found |= {message.ts: message for message in messages_of(page)}
        for ts, message in sorted(found.items()):
            is_new = float(ts) > since
            if is_new or (message.edited and float(message.edited.ts) > since):
                fact = await self._inbound.message_fact(channel_id, message, await self._directory.identity())
                if fact and not fact.entry.own:
                    fact.entry.edited = not is_new
                    await self._context.ingest([fact])

    async def _pages(self, method: str, **arguments: Any) -> AsyncIterator[dict[str, Any]]:
        """Yields pages, waiting out rate limits, since starting over would hit the same limit again."""
        cursor, pager = None, Pager()
        while True:
            try:
                page, cursor = await self._client.page(method, cursor, **arguments)
            except Retryable as error:
                await asyncio.sleep(_RETRY_PAUSE_S if error.after_s is None else max(SHORTEST_PAUSE_S, error.after_s))
                continue
            except Permanent as error:
                log.warning("Cannot catch up on part of Slack's history: %s", error)
                return
            yield page
            if not await pager.goes_on(cursor, empty=not (page.get("messages") or page.get("channels"))):
                return
