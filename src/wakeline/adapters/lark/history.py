"""Reads the messages that were written while no events were arriving."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from wakeline.adapters.api import BadRequest, Context, Permanent
from wakeline.adapters.lark.client import CARDS_AS_WRITTEN, Client, parse_response
from wakeline.adapters.lark.directory import Located
from wakeline.adapters.lark.inbound import Inbound
from wakeline.adapters.lark.payloads import PastMessage, shaped

_STATE_KEY = "heard_until"
# The stored time lags by this much, to cover events in transit and clock skew with Lark.
_OVERLAP_S = 120
_MAX_LOOK_BACK_S = 7 * 24 * 3600


class History:
    def __init__(self, context: Context, client: Client, inbound: Inbound, on_progress: Callable[[], None]) -> None:
        self._context = context
        self._client = client
        self._inbound = inbound
        self._on_progress = on_progress
        self.behind = True
        """Whether events may have been missed since the stored time."""

    async def sync(self) -> None:
        """Catches up if `behind`, and then advances the stored time. Call it only while live events are arriving."""
        now = time.time()
        since = await self._context.load(_STATE_KEY)
        if since is not None and self.behind:
            await self._catch_up(max(since, now - _MAX_LOOK_BACK_S))
        self.behind = False
        await self._context.save(_STATE_KEY, now if since is None else max(since, now - _OVERLAP_S))

    async def _catch_up(self, since: float) -> None:
        direct_chats = await self._inbound.direct_chats.load()
        threads = await self._inbound.threads.load()
        for chat_id in dict.fromkeys([*direct_chats, *await self._groups()]):
            query = {"container_id_type": "chat", "container_id": chat_id, "start_time": str(int(since))}
            threads += await self._read(query, since, direct_chats)
        # A chat's history holds only the first message of each thread.
        for thread_id in dict.fromkeys(threads):
            await self._read({"container_id_type": "thread", "container_id": thread_id}, since, direct_chats)

    async def _groups(self) -> list[str]:
        return [parse_response(chat, Located).chat_id async for page in self._pages("im/v1/chats", {}) for chat in page]

    async def _read(self, query: dict[str, str], since: float, direct_chats: list[str]) -> list[str]:
        """Ingests one chat or thread, and returns the threads that it met."""
        threads = []
        async for page in self._pages("im/v1/messages", query | CARDS_AS_WRITTEN | {"sort_type": "ByCreateTimeAsc"}):
            facts = []
            for item in page:
                with suppress(BadRequest):
                    message = shaped(item, PastMessage)
                    if message.create_time < int(since * 1000):
                        continue
                    if message.thread_id:
                        threads.append(message.thread_id)
                    if fact := await self._inbound.history_fact(message, direct=message.chat_id in direct_chats):
                        facts.append(fact)
            if facts:
                await self._context.ingest(facts)
        return threads

    async def _pages(self, path: str, query: dict[str, str]) -> AsyncIterator[list[Any]]:
        # Lark refuses if the bot has left the chat, or lacks the scope, which `check` reports.
        with suppress(Permanent):
            async for page in self._client.pages(path, query):
                self._on_progress()
                yield page
