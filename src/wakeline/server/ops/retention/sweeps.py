"""The strategies by which retention scans a table and deletes from it, a bounded batch at a time."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from msgspec import Struct
from sqlalchemy import ColumnElement, Executable, Select, Table, delete, select, tuple_, update

from wakeline.common.clock import DAY, running_time_before
from wakeline.common.ids import first_id_at
from wakeline.common.settings import Settings
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings, receipts
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import workspaces
from wakeline.store.schema.turns import lost_leases
from wakeline.store.search_index import unindex
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.workspaces import NO_WORKSPACE
from wakeline.workspace.search.sources import is_searchable

BATCH = 250
# A log event is one small row with no secondary index, so its batches can be larger.
EVENT_BATCH = 10 * BATCH


class Cutoffs(Struct, frozen=True):
    """What is older than each of these times has expired."""

    now: int
    held: int
    events: int
    dedupe: int
    history: int
    connections: int
    audit: int

    @classmethod
    def at(cls, now: int, settings: Settings) -> "Cutoffs":
        def ago(days: float) -> int:
            return max(running_time_before(now, round(days * DAY)), 0)

        return cls(
            now=now,
            held=ago(settings.keep_held_days),
            events=ago(settings.keep_events_days),
            dedupe=ago(settings.keep_dedupe_days),
            history=ago(settings.keep_history_days),
            connections=ago(settings.keep_connections_days),
            audit=ago(settings.keep_audit_days),
        )


class Rule(Protocol):
    @property
    def table(self) -> Table: ...

    def batches(self, store: Store) -> AsyncIterator[int]:
        """Yields how many rows each batch removed."""


async def read_rows(store: Store, query: Executable) -> list[Any]:
    return await store.read(lambda reader: reader.all(query))


async def pages(store: Store, query: Select[*tuple[Any, ...]], key: ColumnElement[str]) -> AsyncIterator[list[Any]]:
    """Walks a table by `key`, which must be the query's first column."""
    after = ""
    while rows := await read_rows(store, query.where(key > after).order_by(key).limit(BATCH)):
        after = rows[-1][0]
        yield rows


@dataclass(frozen=True)
class Expired:
    """The rows of `table` for which `removable` holds, both when they are found and under their workspace's lock."""

    table: Table
    removable: ColumnElement[bool]
    made_before: int | None = None
    """Ends the scan at rows made at this time, in a table whose ids sort by time."""
    before_delete: Callable[[Tx, list[str]], None] | None = None
    """Called with the rows' ids before they are deleted, to remove or update what depends on them."""

    async def batches(self, store: Store) -> AsyncIterator[int]:
        key = self.table.c.id
        page = select(key, self.table.c.workspace_id, self.removable.label("removable"))
        if self.made_before is not None:
            page = page.where(key < first_id_at(self.made_before))
        async for rows in pages(store, page, key):
            yield await self.remove(store, [row for row in rows if row.removable])

    async def remove(self, store: Store, rows: list[Any]) -> int:
        ids: dict[str, list[str]] = {}
        for row in rows:
            ids.setdefault(row.workspace_id, []).append(row.id)
        return sum([await store.write(workspace_id, self._remove, its) for workspace_id, its in ids.items()])

    def _remove(self, tx: Tx, candidates: list[str]) -> int:
        listed = among(self.table.c.id, "ids")
        ids = [row.id for row in tx.all(select(self.table.c.id).where(listed, self.removable), ids=candidates)]
        if ids and self.before_delete:
            self.before_delete(tx, ids)
        if is_searchable(self.table):
            unindex(tx, ids)
        return tx.run(delete(self.table).where(listed), ids=ids)


class Indexed(Expired):
    """For a condition that an index finds within a workspace, so that there is no need to walk the table."""

    async def batches(self, store: Store) -> AsyncIterator[int]:
        found = select(self.table.c.id, self.table.c.workspace_id).where(self.removable).limit(BATCH)
        for workspace in await read_rows(store, select(workspaces.c.id)):
            while rows := await read_rows(store, found.where(self.table.c.workspace_id == workspace.id)):
                yield await self.remove(store, rows)


class IdleReceipts:
    """Receipts of facts that changed nothing. Anyone can cause these, so their number is capped."""

    table = receipts

    async def batches(self, store: Store) -> AsyncIterator[int]:
        idle = Expired(receipts, receipts.c.dedupe_key.is_(None))
        newest_first = (
            select(receipts.c.id, receipts.c.workspace_id).where(idle.removable).order_by(receipts.c.id.desc())
        )
        surplus = newest_first.offset(store.settings.keep_idle_receipts).limit(BATCH)
        for binding in await read_rows(store, select(bindings.c.id)):
            its_own = receipts.c.binding_id == binding.id
            rows = await read_rows(store, surplus.where(its_own))
            while rows:
                yield await idle.remove(store, rows)
                rows = await read_rows(store, newest_first.where(its_own, receipts.c.id < rows[-1].id).limit(BATCH))


class OldEvents(Struct, frozen=True):
    """Removes only from the start of a log, and raises its floor in the same commit, so that no replay has a hole."""

    before: int
    table: Table = events

    async def batches(self, store: Store) -> AsyncIterator[int]:
        oldest = (events.c.workspace_id == workspaces.c.id) & (events.c.seq == workspaces.c.event_floor + 1)
        for workspace in await read_rows(store, select(workspaces.c.id).join(events, oldest).where(self._old)):
            count = EVENT_BATCH
            while count == EVENT_BATCH:
                yield (count := await store.write(workspace.id, self._trim))

    @property
    def _old(self) -> ColumnElement[bool]:
        return events.c.at < self.before

    def _trim(self, tx: Tx) -> int:
        here = events.c.workspace_id == tx.workspace_id
        floor = None
        for event in tx.all(select(events.c.seq, events.c.at).where(here).order_by(events.c.seq).limit(EVENT_BATCH)):
            if event.at >= self.before:
                break
            floor = event.seq
        if floor is None:
            return 0
        tx.run(update(workspaces).where(workspaces.c.id == tx.workspace_id).values(event_floor=floor))
        return tx.run(delete(events).where(here, events.c.seq <= floor))


class OldLostLeases(Struct, frozen=True):
    before: int
    table: Table = lost_leases

    async def batches(self, store: Store) -> AsyncIterator[int]:
        old = lost_leases.c.lost_at < self.before
        key = lost_leases.primary_key.columns
        while rows := await read_rows(store, select(*key).where(old).limit(BATCH)):
            removal = delete(lost_leases).where(old, tuple_(*key).in_([tuple(row) for row in rows]))
            yield await store.write(NO_WORKSPACE, Tx.run, removal)
