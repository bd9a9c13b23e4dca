"""The background job for any table whose rows have a deadline."""

import asyncio
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, Table, select

from wakeline.store.dialects import among
from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Tx

BATCH = 200
_WHILE_STUCK_S = 0.1
Handle = Callable[[Tx, list[str]], object]


class DueRows:
    """Passes the ids of rows whose `deadline` has passed to `handle`, which must check them again under the lock.

    Nobody can extend a deadline while the server or the database is down, so after an outage the rows get up to `grace`
    more time.
    """

    def __init__(self, store: Store, name: str, deadline: Column[int], handle: Handle, grace: int = 0) -> None:
        self.name = name
        self._store = store
        self._handle = handle
        self._grace = grace
        self._not_before = store.now() + grace
        self._unanswered_since: int | None = None
        table: Table = deadline.table
        self._soonest: Prepared[Any] = Prepared(
            select(table.c.id, table.c.workspace_id, deadline.label("due_at"))
            .where(deadline.is_not(None), ~among(table.c.workspace_id, "stuck"))
            .order_by(deadline)
            .limit(BATCH)
        )

    async def run_once(self, now: int) -> int | None:
        if 0 < self._not_before - now <= self._grace:
            return self._not_before
        asked_at = self._unanswered_since = self._unanswered_since or now
        stuck = self._store.stuck_workspaces()
        rows = await self._store.read(lambda reader: reader.all(self._soonest, stuck=stuck))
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
    free = ids.keys() - store.stuck_workspaces()
    await store.wait_unless_stuck({store.write(it, handle, ids[it]): it for it in ids if it in free})
    if ids and not free:
        # Every due row is in a stuck workspace. Without this sleep the caller would spin on the same rows.
        await asyncio.sleep(_WHILE_STUCK_S)
