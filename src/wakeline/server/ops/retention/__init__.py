"""The retention job: removes expired rows in small batches, and never unfinished work."""

from collections import Counter
from collections.abc import AsyncIterator

from wakeline.common.clock import MINUTE, millis
from wakeline.server.ops.retention.rules import rules
from wakeline.server.ops.retention.sweeps import Cutoffs
from wakeline.store.store import Store

# The pause between batches, so that a long sweep takes only a share of the writer's time.
_BATCH_PAUSE_MS = 5


class Retention:
    name = "retention"

    def __init__(self, store: Store) -> None:
        self.removed: Counter[str] = Counter()
        """The number of removed rows, by table."""
        self._store = store
        self._interval = millis(store.settings.retention_interval_s)
        # The first sweep comes within a minute, or a server that is restarted often would never sweep.
        self._due = store.now() + min(self._interval, MINUTE)
        self._sweep: AsyncIterator[int] | None = None

    async def run_once(self, now: int) -> int:
        if self._sweep is None:
            if 0 < self._due - now <= self._interval:
                return self._due
            self._sweep = self.sweep(now)
        # A sweep that has failed ends here too, and the next one starts afresh.
        if await anext(self._sweep, None) is not None:
            return self._store.now() + _BATCH_PAUSE_MS
        self._sweep, self._due = None, now + self._interval
        return self._due

    async def sweep(self, now: int) -> AsyncIterator[int]:
        """Goes once through every table, and yields after each batch how many rows that removed."""
        for rule in rules(Cutoffs.at(now, self._store.settings)):
            async for count in rule.batches(self._store):
                self.removed[rule.table.name] += count
                yield count
