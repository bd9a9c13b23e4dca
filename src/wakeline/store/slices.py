"""Bulk writes: changes whose size grows with the stored data, done in slices of one short transaction each.

The transaction that starts one makes the change that users see, does the first slice, and stores the rest as a row of
`bulk_writes`. A small write therefore ends at once. The `BulkWrites` job does the other slices, also after a crash.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, bindparam, delete, func, select

from wakeline.store.dialects import among
from wakeline.store.schema.bulk_writes import bulk_writes
from wakeline.store.schema.identity import workspaces
from wakeline.store.statements import Prepared, select_as
from wakeline.store.store import Store
from wakeline.store.transaction import Tx

BULK_JOB = "bulk writes"
WORKSPACE: ColumnElement[str] = bindparam("workspace")
"""The workspace id parameter for a stage's query. The query's other parameters come from the `Subject`."""

Subject = dict[str, Any]
Act = Callable[[Tx, Subject, list[Any]], object]

# A slice is limited by work, not by time, so that it is the same on every machine.
_QUERIES_PER_SLICE = 40
_ROWS_WALKED_AT_ONCE = 500
# Milliseconds between slices, so that a bulk write leaves the writer time for other work.
_REST = 2


class _Progress(Struct):
    id: str
    workspace_id: str
    kind: str
    subject: Subject
    stage: int = 0
    after: str = ""


class Stage(Struct, frozen=True):
    query: Prepared[Any]
    act: Act
    at_once: int
    """How many rows `act` can change in about 10 ms."""
    walks: bool


def drain_stage(rows: Select[*tuple[Any, ...]], act: Act, at_once: int = 100) -> Stage:
    """A stage that repeats `rows` until it finds none.

    An index must serve the query, and `act` must unmatch each row.
    """
    return Stage(Prepared(rows.limit(at_once)), act, at_once, walks=False)


def scan_stage(rows: Select[*tuple[Any, ...]], wanted: ColumnElement[bool], act: Act, at_once: int = 100) -> Stage:
    """A stage that scans `rows` once, in the index order of their first column, and acts on those that are `wanted`."""
    key = rows.selected_columns[0]
    page = rows.add_columns(key.label("key"), wanted.label("wanted")).where(key > bindparam("after")).order_by(key)
    return Stage(Prepared(page.limit(_ROWS_WALKED_AT_ONCE)), act, at_once, walks=True)


_STAGES: dict[str, tuple[Stage, ...]] = {}


class BulkWrite:
    """Defines a bulk write, at import time.

    `kind` and the stage number are stored, so neither may change in a release.
    """

    def __init__(self, kind: str, *stages: Stage) -> None:
        self._kind = kind
        _STAGES[kind] = stages

    def begin(self, tx: Tx, /, **subject: Any) -> str | None:
        """Starts the write and does its first slice. If work is left, returns the id to pass to `finish`."""
        progress = _Progress(tx.new_id(), tx.workspace_id, self._kind, subject)
        _advance(tx, progress, 1)
        if _is_finished(progress):
            return None
        _store(tx, [progress])
        return progress.id

    def leave_for_later(self, tx: Tx, subjects: list[Subject]) -> None:
        leave_for_later(tx, self._kind, subjects)


def leave_for_later(tx: Tx, kind: str, subjects: list[Subject]) -> None:
    """Hands bulk writes to the job. Naming the `kind` lets a package ask for one that a package above it defines."""
    _store(tx, [_Progress(tx.new_id(), tx.workspace_id, kind, subject) for subject in subjects])


async def finish(store: Store, workspace_id: str, bulk_id: str | None) -> None:
    """Runs the remaining slices now, for a caller that must not respond until the write is complete."""
    unfinished = bulk_id is not None
    while unfinished:
        unfinished = await store.write(workspace_id, _do_slice, bulk_writes.c.id == bulk_id)


_first_here = select(func.min(bulk_writes.c.id)).where(bulk_writes.c.workspace_id == workspaces.c.id)
_BUSY_WORKSPACES = Prepared(select(workspaces.c.id).where(_first_here.scalar_subquery().is_not(None)))


class BulkWrites:
    """The background job that does one slice for each workspace with unfinished bulk writes."""

    name = BULK_JOB

    def __init__(self, store: Store) -> None:
        self._store = store

    async def run_once(self, now: int) -> int | None:
        busy = await self._store.read(lambda reader: reader.all(_BUSY_WORKSPACES))
        free = {workspace.id for workspace in busy}.difference(self._store.stuck_workspaces())
        # Workspaces go one at a time, since concurrent slices would be batched into one long transaction.
        for workspace_id in free:
            writing = self._store.write(workspace_id, _do_slice, bulk_writes.c.workspace_id == workspace_id)
            await self._store.wait_unless_stuck({writing: workspace_id})
        return self._store.now() + _REST if free else None


def _store(tx: Tx, unfinished: list[_Progress]) -> None:
    tx.insert(bulk_writes, unfinished)
    tx.wake_job(BULK_JOB)


def _do_slice(tx: Tx, which: ColumnElement[bool]) -> bool:
    """Does one slice of the bulk writes that match `which`, and returns whether one is still unfinished."""
    oldest = select_as(_Progress, bulk_writes).where(which).order_by(bulk_writes.c.id).limit(_QUERIES_PER_SLICE)
    found = [_Progress(*row) for row in tx.all(oldest)]
    room, finished = 1.0, []
    for progress in found:
        room = _advance(tx, progress, room)
        if not _is_finished(progress):
            tx.update(bulk_writes, [progress], ("id", "stage", "after"))
            break
        finished.append(progress.id)
    if finished:
        tx.run(delete(bulk_writes).where(among(bulk_writes.c.id, "ids")), ids=finished)
    return len(finished) < len(found)


def _is_finished(progress: _Progress) -> bool:
    return progress.stage == len(_STAGES[progress.kind])


def _advance(tx: Tx, progress: _Progress, room: float) -> float:
    """Runs stages until `room`, the unused fraction of the slice, is spent. Returns the fraction that is left."""
    while room > 0 and not _is_finished(progress):
        stage = _STAGES[progress.kind][progress.stage]
        found = tx.all(stage.query, workspace=tx.workspace_id, after=progress.after, **progress.subject)
        most = max(int(stage.at_once * room), 1)
        rows = [row for row in found if not stage.walks or row.wanted][:most]
        if rows:
            stage.act(tx, progress.subject, rows)
        if len(rows) < most and len(found) < (_ROWS_WALKED_AT_ONCE if stage.walks else stage.at_once):
            progress.stage, progress.after = progress.stage + 1, ""
        elif stage.walks:
            progress.after = (rows if len(rows) == most else found)[-1].key
        room -= len(rows) / stage.at_once + (1 + 8 * len(found) / _ROWS_WALKED_AT_ONCE) / _QUERIES_PER_SLICE
    return room
