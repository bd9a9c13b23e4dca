"""Keeps drafts within a provider's rates, and behind the outbox's own calls. Each instance paces by itself."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from wakeline.adapters.api import Drafter
from wakeline.common.clock import SECOND, millis
from wakeline.pipeline.turns.draft_targets import Target

_START_BURST = 10
_MAX_IDLE_GATES = 10_000


@dataclass
class _Gate:
    """The state of one channel, thread or account."""

    used_at: int = 0
    limited_until: int = 0
    starts_until: int = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)


class DraftPacer:
    def __init__(self, now: Callable[[], int]) -> None:
        self._now = now
        self._gates: dict[str, _Gate] = {}

    async def wait_to_start(self, drafter: Drafter, target: Target, account_id: str) -> None:
        channel, account = self._gate(target.channel_id), self._gate(account_id)
        interval = millis(drafter.start_interval_s)
        await self._wait_until(lambda: channel.limited_until)
        async with account.queue:
            await self._wait_until(lambda: max(account.limited_until, account.starts_until - _START_BURST * interval))
            account.starts_until = max(account.starts_until, self._now()) + interval
        self._place(drafter, target).used_at = self._now()

    async def wait_to_update(self, drafter: Drafter, target: Target, account_id: str) -> None:
        """Drafts that share a channel or an account take turns."""
        place, channel, account = self._place(drafter, target), self._gate(target.channel_id), self._gate(account_id)
        # Updates have their own queue, so that no draft's first words wait behind them.
        updates = self._gate(f"{account_id}/updates")
        async with place.queue:
            await self._wait_until(lambda: max(channel.limited_until, place.used_at + millis(drafter.interval_s)))
            async with updates.queue:
                pause = millis(drafter.account_interval_s)
                await self._wait_until(
                    lambda: max(channel.limited_until, account.limited_until, updates.used_at + pause)
                )
                place.used_at = updates.used_at = self._now()

    def note_delivery(self, channel_id: str) -> None:
        """An outbox row takes the channel's next slot."""
        if gate := self._gates.get(channel_id):
            gate.used_at = self._now()

    def note_rate_limit(self, channel_id: str, account_id: str, wait: int) -> None:
        """Pauses all the account's drafts, since a provider seldom says which of its limits was reached."""
        for gate in (self._gate(channel_id), self._gate(account_id)):
            gate.limited_until = max(gate.limited_until, self._now() + wait)

    def limited_until(self, channel_id: str) -> int:
        gate = self._gates.get(channel_id)
        return gate.limited_until if gate else 0

    def _place(self, drafter: Drafter, target: Target) -> _Gate:
        in_thread = drafter.paced_by_thread and target.thread_id
        return self._gate(f"{target.channel_id}/{target.thread_id}" if in_thread else target.channel_id)

    def _gate(self, key: str) -> _Gate:
        if key not in self._gates and len(self._gates) > _MAX_IDLE_GATES:
            now = self._now()
            self._gates = {k: it for k, it in self._gates.items() if it.queue.locked() or it.limited_until > now}
        return self._gates.setdefault(key, _Gate())

    async def _wait_until(self, moment: Callable[[], int]) -> None:
        while (wait := moment() - self._now()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(wait / SECOND)
