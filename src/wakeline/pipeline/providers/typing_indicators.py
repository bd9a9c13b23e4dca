"""Shows a typing indicator or a reaction when a message arrives. It is never retried and never delays a reply."""

import asyncio
import secrets
import time
from collections import Counter
from datetime import UTC, datetime

from wakeline.adapters.api import Send
from wakeline.common.logs import log
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.wire.facts import Fact

_MAX_AT_ONCE = 32
# A flood's indicators would use up the account's rate limit at the provider, which its replies need.
_MAX_PER_SECOND = 20
_TIMEOUT_S = 10


class TypingIndicators:
    def __init__(self) -> None:
        self._showing: set[asyncio.Task[None]] = set()
        self._second = 0
        self._this_second: Counter[str] = Counter()

    def show(self, running: RunningAdapter, fact: Fact) -> None:
        outbound, entry = running.adapter.capabilities.outbound, fact.entry
        from_a_person = fact.kind == "entry" and entry.author is not None and not entry.author.bot
        if not from_a_person or outbound.isdisjoint({"typing", "react"}) or running.refused:
            return
        if len(self._showing) >= _MAX_AT_ONCE or self._is_flooded(running.id):
            return
        typing = "typing" in outbound
        send = Send(
            operation="typing" if typing else "react",
            key=secrets.token_hex(12),
            queued_at=datetime.now(UTC),
            channel_id=fact.channel.id,
            route=fact.channel.route or {},
            thread_id=entry.thread_id,
            target_entry_id=None if typing else entry.id,
            reaction=None if typing else "eyes",
        )
        task = asyncio.create_task(self._send(running, send))
        self._showing.add(task)
        task.add_done_callback(self._showing.discard)

    def _is_flooded(self, config_id: str) -> bool:
        if self._second != (second := int(time.monotonic())):
            self._second, self._this_second = second, Counter()
        self._this_second[config_id] += 1
        return self._this_second[config_id] > _MAX_PER_SECOND

    async def close(self) -> None:
        for task in self._showing:
            task.cancel()
        await asyncio.gather(*self._showing, return_exceptions=True)

    @staticmethod
    async def _send(running: RunningAdapter, send: Send) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                await running.adapter.send(send)
        except Exception as error:
            log.debug("a receipt could not be shown", config=running.id, cause=running.describe(error))
