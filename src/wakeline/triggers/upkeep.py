"""The background work on triggers: firing and expiry."""

from sqlalchemy import ColumnElement, Table, exists, select, update

from wakeline.background import Pass
from wakeline.store.commits import CONFIG_CHANGED, Commit
from wakeline.store.schema.signals import bindings
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.triggers.callbacks import CALLBACK_BELL, expire_callbacks
from wakeline.triggers.records import LIVE
from wakeline.triggers.schedules import SCHEDULE_BELL, fire_schedules
from wakeline.turns.deadlines import DueRows


def trigger_passes(store: Store) -> list[Pass]:
    return [
        DueRows(store, SCHEDULE_BELL, schedules.c.due_at, fire_schedules),
        DueRows(store, CALLBACK_BELL, callbacks.c.due_at, expire_callbacks),
        Orphans(store),
    ]


class Orphans:
    """Cancels the triggers of deleted bindings."""

    bell = CONFIG_CHANGED

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changes, self._checked = 1, 0
        store.listen(self._hear)

    async def run_once(self, now: int) -> None:
        changes = self._changes
        if changes != self._checked:
            for workspace_id in await self._store.read(_workspaces_with_orphans):
                await self._store.write(workspace_id, _cancel_orphans)
            self._checked = changes

    def _hear(self, commit: Commit) -> None:
        self._changes += commit.config_changed


def _orphaned(table: Table) -> ColumnElement[bool]:
    bound = exists().where(bindings.c.id == table.c.binding_id)
    return table.c.status.in_(LIVE) & table.c.binding_id.is_not(None) & ~bound


def _workspaces_with_orphans(reader: Reader) -> set[str]:
    queries = (select(table.c.workspace_id).where(_orphaned(table)).distinct() for table in (callbacks, schedules))
    return {row.workspace_id for query in queries for row in reader.all(query)}


def _cancel_orphans(tx: Tx) -> None:
    for table in (callbacks, schedules):
        ending = update(table).where(table.c.workspace_id == tx.workspace_id, _orphaned(table))
        tx.run(ending.values(status="cancelled", ended_at=tx.now, due_at=None))
    tx.touch("triggers")
