"""Group commit: runs every waiting operation in one transaction, off the event loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, update

from wakeline.errors import Refusal, Unavailable
from wakeline.store.commits import Commit
from wakeline.store.connection import DatabaseConnection
from wakeline.store.dialects import Database, among
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import workspaces
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import ConfigCache, Counters, Reader, Tx

Operation = Callable[[Tx, list[Any]], Sequence[Any]]

# Workspace locks are taken in id order, so that instances cannot deadlock. No other lock is ever waited for.
_COUNTERS = select_as(Counters, workspaces).where(among(workspaces.c.id, "ids")).order_by(workspaces.c.id)
_LOCK = Prepared(_COUNTERS.with_for_update(), Counters)
_LOCK_IF_FREE = Prepared(_COUNTERS.with_for_update(skip_locked=True), Counters)
_EXISTING = Prepared(_COUNTERS, Counters)
_SAVE_COUNTERS = Prepared(
    update(workspaces)
    .where(workspaces.c.id == bindparam("workspace"))
    .values(event_seq=bindparam("seq"), id_stamp=bindparam("stamp"), config_version=bindparam("version"))
)


@dataclass(slots=True)
class PendingWrite:
    workspace_id: str
    operation: Operation
    item: Any
    future: Any
    result: Any = None
    """The operation's result for this item, or the exception to raise."""
    held_up: bool = False
    """Whether the write was skipped because another instance holds its workspace's lock."""


@dataclass
class _Cached:
    config_version: int
    values: ConfigCache = field(default_factory=dict)


class Writer:
    """Commits batches of writes. It skips workspaces that another instance has locked, rather than wait."""

    def __init__(self, database: Database, connection: DatabaseConnection) -> None:
        self._database = database
        self._connection = connection
        self._caches: dict[str, _Cached] = {}
        self._waits = not database.shared
        self._held: set[str] = set()

    def waiting_on(self, connection: DatabaseConnection) -> "Writer":
        """Returns a writer that does wait for locks.

        The two share caches, so they must never work on the same workspace.
        """
        writer = Writer(self._database, connection)
        writer._caches, writer._waits = self._caches, True
        return writer

    def run(self, writes: list[PendingWrite], before_commit: Callable[[], object] | None = None) -> list[Commit]:
        """Commits the writes and fills in their results. A failed write fails no other, unless the database is down."""
        self._held.clear()
        return self._run(writes, before_commit)

    def _run(self, writes: list[PendingWrite], before_commit: Callable[[], object] | None = None) -> list[Commit]:
        try:
            return self._commit(writes, before_commit)
        except Exception as error:
            if len(writes) == 1 or isinstance(error, Unavailable):
                for write in writes:
                    write.result = error
                return []
        middle = len(writes) // 2
        return self._run(writes[:middle]) + self._run(writes[middle:])

    def _commit(self, writes: list[PendingWrite], before_commit: Callable[[], object] | None) -> list[Commit]:
        groups: dict[tuple[str, Operation], list[PendingWrite]] = {}
        for write in writes:
            groups.setdefault((write.workspace_id, write.operation), []).append(write)
        transactions: dict[str, Tx] = {}
        try:
            with self._connection.transaction(self._database.begin_write) as reader:
                transactions = self._lock(reader, sorted({workspace_id for workspace_id, _ in groups}))
                for (workspace_id, operation), group in groups.items():
                    if workspace_id not in transactions:
                        for write in group:
                            write.held_up = True
                        continue
                    results = operation(transactions[workspace_id], [write.item for write in group])
                    for write, result in zip(group, results, strict=True):
                        write.result = result
                changed = [tx for tx in transactions.values() if self._finish(tx)]
                if before_commit:
                    before_commit()
        except BaseException:
            # A cache filled after a config change that has been rolled back is stale.
            for tx in transactions.values():
                if tx.commit.config_changed:
                    del self._caches[tx.workspace_id]
            raise
        return [tx.commit for tx in changed]

    def _lock(self, reader: Reader, workspace_ids: list[str]) -> dict[str, Tx]:
        # Locks the workspaces. A skipped workspace stays skipped for the whole batch, so that its writes keep their
        # order.
        wanted = [workspace_id for workspace_id in workspace_ids if workspace_id not in self._held]
        found = {counters.id: counters for counters in reader.all(_LOCK if self._waits else _LOCK_IF_FREE, ids=wanted)}
        if not self._waits and (missing := [it for it in wanted if it and it not in found]):
            self._held.update(counters.id for counters in reader.all(_EXISTING, ids=missing))
        transactions = {}
        for workspace_id in wanted:
            if workspace_id in self._held:
                continue
            counters = found.get(workspace_id) or Counters(workspace_id)
            cached = self._caches.get(workspace_id)
            if cached is None or cached.config_version != counters.config_version:
                cached = self._caches[workspace_id] = _Cached(counters.config_version)
            transactions[workspace_id] = Tx(reader, counters, cached.values)
        return transactions

    @staticmethod
    def _finish(tx: Tx) -> bool:
        tx.seal()
        if not tx.changes:
            return bool(tx.commit.jobs_due or tx.commit.notes)
        rows = [
            {"workspace_id": tx.workspace_id, "seq": new.seq, "audience": new.audience, "data": new.data, "at": tx.now}
            for new in tx.commit.events
        ]
        tx.insert(events, rows)
        counters = tx.counters
        tx.send(
            _SAVE_COUNTERS,
            workspace=counters.id,
            seq=counters.event_seq,
            stamp=counters.id_stamp,
            version=counters.config_version,
        )
        return True


def run_each(tx: Tx, calls: list[Callable[[Tx], Any]]) -> list[Any]:
    """The batch operation behind `Store.write`. A refusal raised before any write needs no rollback."""
    results = []
    for call in calls:
        changes = tx.changes
        try:
            results.append(call(tx))
        except Refusal as refusal:
            if tx.changes != changes:
                raise
            results.append(refusal)
    return results
