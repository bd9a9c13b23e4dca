"""Keeps a session's outbox rows in order: only the first row of its queue is ever due."""

from collections.abc import Iterable

from sqlalchemy import select

from wakeline.i18n import msg
from wakeline.pipeline.outbox.records import STATE_COLUMNS, OutboxRow, OutboxStatus
from wakeline.store.dialects import listed
from wakeline.store.schema.outbox import outbox
from wakeline.store.search_index import index_later
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.configs import OUTBOX_JOB
from wakeline.workspace.notifications.admins import notify_admins

_queues, _waiting = listed("queues"), outbox.alias("waiting")
_first = select(_waiting.c.id).where(_waiting.c.queue == _queues.c.value).order_by(_waiting.c.id).limit(1)
_HEADS = Prepared(
    select(outbox.c.id, outbox.c.due_at)
    .select_from(_queues)
    .join(outbox, outbox.c.id == _first.correlate(_queues).scalar_subquery())
)


def release_heads(tx: Tx, queues: Iterable[str]) -> None:
    """Makes the first row of each queue due, unless it already has a due time."""
    heads = [{"id": head.id, "due_at": tx.now} for head in tx.all(_HEADS, queues=list(set(queues))) if not head.due_at]
    tx.update(outbox, heads)
    tx.touch("outbox")
    if heads:
        tx.wake_job(OUTBOX_JOB)


def finish(tx: Tx, row: OutboxRow, status: OutboxStatus, error: str | None = None) -> None:
    """Gives a row its final status and takes it out of its queue. `save_rows` then makes the next row due."""
    row.status, row.error = status, error
    row.queue = row.due_at = None
    row.finished_at = tx.now
    tx.note("delivery", outbox=row.id, source=row.source, turn=row.turn_id, status=status)


def fail(tx: Tx, row: OutboxRow, error: str) -> None:
    finish(tx, row, "failed", error)
    if row.purpose == "reply":
        title = msg("A reply could not be delivered")
        notify_admins(tx, "delivery_failed", entity_type="outbox", entity_id=row.id, title=title, message=error)


def save_rows(tx: Tx, rows: list[OutboxRow]) -> None:
    if rows:
        tx.update(outbox, rows, STATE_COLUMNS)
        index_later(tx, outbox, [row.id for row in rows if row.error])
        release_heads(tx, (row.session_id for row in rows))
