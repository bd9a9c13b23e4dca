"""Writes whose size grows with the stored data. They go in slices, each in a short transaction of its own.

The transaction that asks for one makes the change that users see, and stores the rest as a row of `bulk_writes`. It
also does the first slice, so a small write ends at once. `BulkWrites` does the others, also after a crash.
"""

from collections.abc import Callable
from dataclasses import dataclass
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
"""In a stage's query, the workspace that is written to. Its other parameters are the fields of the subject."""

Subject = dict[str, Any]
Act = Callable[[Tx, Subject, list[Any]], object]

# A slice is measured in work and not in time, so that it is the same on every machine.
_QUERIES_PER_SLICE = 40
_ROWS_WALKED_AT_ONCE = 500
# Between slices, so that a bulk write takes only a share of the writer's time.
_REST = 2


class _Progress(Struct):
    id: str
    workspace_id: str
    kind: str
    subject: Subject
    stage: int = 0
    after: str = ""


@dataclass(frozen=True)
class Stage:
    query: Prepared[Any]
    act: Act
    at_once: int
    """How many rows `act` can change in about 10 ms."""
    walks: bool


def drain_stage(rows: Select[*tuple[Any, ...]], act: Act, at_once: int = 100) -> Stage:
    """For rows that an index finds, and that no longer match once `act` has had them."""
    return Stage(Prepared(rows.limit(at_once)), act, at_once, walks=False)


def scan_stage(rows: Select[*tuple[Any, ...]], wanted: ColumnElement[bool], act: Act, at_once: int = 100) -> Stage:
    """For the `wanted` among `rows`, which an index orders by their first column. Each row is read about once."""
    key = rows.selected_columns[0]
    page = rows.add_columns(key.label("key"), wanted.label("wanted")).where(key > bindparam("after")).order_by(key)
    return Stage(Prepared(page.limit(_ROWS_WALKED_AT_ONCE)), act, at_once, walks=True)


_STAGES: dict[str, tuple[Stage, ...]] = {}


class BulkWrite:
    """Make one at import. `kind` and the order of the stages are stored, so they stay the same across releases."""

    def __init__(self, kind: str, *stages: Stage) -> None:
        self._kind = kind
        _STAGES[kind] = stages

    def begin(self, tx: Tx, /, **subject: Any) -> str | None:
        """Does the first slice. If more is left, returns the id for `finish`."""
        progress = _Progress(tx.new_id(), tx.workspace_id, self._kind, subject)
        _advance(tx, progress, 1)
        if _is_finished(progress):
            return None
        _store(tx, [progress])
        return progress.id

    def leave_for_later(self, tx: Tx, subjects: list[Subject]) -> None:
        _store(tx, [_Progress(tx.new_id(), tx.workspace_id, self._kind, subject) for subject in subjects])


async def finish(store: Store, workspace_id: str, bulk_id: str | None) -> None:
    """For a caller that answers only when all is done."""
    unfinished = bulk_id is not None
    while unfinished:
        unfinished = await store.write(workspace_id, _do_slice, bulk_writes.c.id == bulk_id)


_first_here = select(func.min(bulk_writes.c.id)).where(bulk_writes.c.workspace_id == workspaces.c.id)
_BUSY_WORKSPACES = Prepared(select(workspaces.c.id).where(_first_here.scalar_subquery().is_not(None)))


class BulkWrites:
    """The background job: one slice for each workspace that has any left."""

    name = BULK_JOB

    def __init__(self, store: Store) -> None:
        self._store = store

    async def run_once(self, now: int) -> int | None:
        busy = await self._store.read(lambda reader: reader.all(_BUSY_WORKSPACES))
        free = {workspace.id for workspace in busy}.difference(self._store.stuck_workspaces())
        # One after another, since the slices of one batch would share a transaction.
        for workspace_id in free:
            writing = self._store.write(workspace_id, _do_slice, bulk_writes.c.workspace_id == workspace_id)
            await self._store.wait_unless_stuck({writing: workspace_id})
        return self._store.now() + _REST if free else None


def _store(tx: Tx, unfinished: list[_Progress]) -> None:
    tx.insert(bulk_writes, unfinished)
    tx.wake_job(BULK_JOB)


def _do_slice(tx: Tx, which: ColumnElement[bool]) -> bool:
    """Returns whether it left one unfinished."""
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
    """`room` is the share of a slice that is left. Returns what is left of it afterwards."""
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
