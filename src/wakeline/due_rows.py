"""The background pass for any table whose rows have a deadline."""

import asyncio
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, Table, select

from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Tx

BATCH = 200
Handle = Callable[[Tx, list[str]], None]


class DueRows:
    """Hands the rows whose `deadline` has passed to `handle`, which checks again under the lock.

    Nobody can put a deadline off while the server or the database is down, so after either they get up to `grace`.
    """

    def __init__(self, store: Store, bell: str, deadline: Column[int], handle: Handle, grace: int = 0) -> None:
        self.bell = bell
        self._store = store
        self._handle = handle
        self._grace = grace
        self._not_before = store.now() + grace
        self._unanswered_since: int | None = None
        table: Table = deadline.table
        self._soonest: Prepared[Any] = Prepared(
            select(table.c.id, table.c.workspace_id, deadline.label("due_at"))
            .where(deadline.is_not(None))
            .order_by(deadline)
            .limit(BATCH)
        )

    async def run_once(self, now: int) -> int | None:
        if 0 < self._not_before - now <= self._grace:
            return self._not_before
        asked_at = self._unanswered_since = self._unanswered_since or now
        rows = await self._store.read(lambda reader: reader.all(self._soonest))
        due = [row for row in rows if row.due_at <= (asked_at if self._grace else now)]
        await write_by_workspace(self._store, self._handle, due)
        self._unanswered_since = None
        answered_at = self._store.now()
        self._not_before = answered_at + min(answered_at - asked_at, self._grace)
        return now if due else min((row.due_at for row in rows), default=None)


async def write_by_workspace(store: Store, handle: Handle, rows: list[Any]) -> None:
    ids: dict[str, list[str]] = {}
    for row in rows:
        ids.setdefault(row.workspace_id, []).append(row.id)
    await asyncio.gather(*(store.write(workspace_id, handle, its_ids) for workspace_id, its_ids in ids.items()))
