"""The base of jobs that claim due rows and then call a provider for each, without waiting for one another."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from wakeline.common.clock import SECOND
from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Tx

T = TypeVar("T")

AT_ONCE = 16
TIMEOUT_S = 25
WHILE_BUSY = SECOND // 20
# If the instance that claimed a row dies, another takes the row after this long.
CLAIM = 30 * SECOND


class ClaimedWork(ABC, Generic[T]):
    """`soonest` lists `id`, `workspace_id` and `due_at`. `claim` postpones the due rows, and returns them."""

    def __init__(self, store: Store, soonest: Prepared[Any], claim: Callable[[Tx, list[str]], list[T]]) -> None:
        self.store = store
        self._soonest = soonest
        self._claim = claim
        self._working: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def handle(self, claimed: T, /) -> None: ...

    async def run_once(self, now: int) -> int | None:
        store = self.store
        if len(self._working) >= AT_ONCE:
            return now + WHILE_BUSY
        stuck = store.stuck_workspaces()
        rows = await store.read(lambda reader: reader.all(self._soonest, stuck=stuck))
        due = [row for row in rows if row.due_at <= now]
        for workspace_id in {row.workspace_id for row in due}:
            ids = [row.id for row in due if row.workspace_id == workspace_id]
            for claimed in await store.write(workspace_id, self._claim, ids):
                task = asyncio.create_task(self.handle(claimed))
                self._working.add(task)
                task.add_done_callback(self._working.discard)
        return now if due else rows[0].due_at if rows else None

    async def close(self) -> None:
        for task in self._working:
            task.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)
