"""Admin operations on the outbox: list, retry, cancel and dismiss."""

from typing import Any, TypedDict

from sqlalchemy import ColumnElement, select, update

from wakeline.adapters.api import Operation
from wakeline.common.clock import iso
from wakeline.common.states import State
from wakeline.errors import Conflict, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.outbox.order import finish, save_rows
from wakeline.pipeline.outbox.records import OutboxRow, OutboxStatus, Purpose, rows_by_id
from wakeline.pipeline.outbox.reply_windows import stop_awaiting_windows
from wakeline.pipeline.outbox.retries import retry_rows
from wakeline.pipeline.outbox.states import delivery_state
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.outbox import outbox
from wakeline.store.slices import WORKSPACE, Stage, Subject, scan_stage
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.states import refused_bindings

RETRYABLE = ("failed", "dismissed", "pending", "unknown")


class OutboxView(TypedDict):
    uuid: str
    status: OutboxStatus
    state: State
    operation: Operation
    purpose: Purpose
    text: str
    binding_uuid: str | None
    channel_uuid: str | None
    thread_id: str | None
    turn_uuid: str | None
    tries: int
    error: str | None
    sent_entry_ids: list[str]
    next_try_at: str | None
    created_at: str
    finished_at: str | None


def list_outbox(reader: Reader, workspace_id: str, status: OutboxStatus | None, paging: Paging) -> Page[OutboxView]:
    query = select(outbox).where(outbox.c.workspace_id == workspace_id)
    if status:
        query = query.where(outbox.c.status == status)
    return _shown(reader, read_page(reader, query, outbox.c.id, paging))


def rows_of_turn(reader: Reader, turn_id: str, paging: Paging) -> Page[OutboxView]:
    return _shown(reader, read_page(reader, select(outbox).where(outbox.c.turn_id == turn_id), outbox.c.id, paging))


def _shown(reader: Reader, page: Page[Any]) -> Page[OutboxView]:
    waiting = next((row for row in page.items if row.finished_at is None), None)
    refused = refused_bindings(reader, waiting.workspace_id) if waiting else {}
    return page.shown(lambda row: _show_row(row, refused))


def retry_row(tx: Tx, row_id: str) -> OutboxView:
    """Retries a failed row from the part at which it stopped, or sends a waiting row now."""
    row = _get(tx, row_id)
    if row.status not in RETRYABLE:
        raise Conflict(msg("This reply is {status}, so it cannot be retried", status=row.status))
    if refusals := retry_rows(tx, [row]):
        raise refusals[0]
    record(tx, "delivery.retried", row.id)
    return _show_row(row, refused_bindings(tx, tx.workspace_id))


def cancel_row(tx: Tx, row_id: str) -> OutboxView:
    row = _get(tx, row_id)
    if row.status in ("sent", "sending", "dismissed"):
        raise Conflict(msg("This reply is {status}, so it cannot be cancelled", status=row.status))
    cancel_rows(tx, [row])
    record(tx, "delivery.cancelled", row.id)
    return _show_row(row, refused_bindings(tx, tx.workspace_id))


def cancel_rows(tx: Tx, rows: list[OutboxRow]) -> None:
    for row in rows:
        finish(tx, row, "failed", msg("Cancelled by an admin"))
    stop_awaiting_windows(tx, [row.id for row in rows])
    save_rows(tx, rows)


def dismiss_row(tx: Tx, row_id: str) -> OutboxView:
    row = _get(tx, row_id)
    if row.status not in ("failed", "dismissed"):
        raise Conflict(msg("This reply is {status}; only a failed one can be dismissed", status=row.status))
    dismiss_rows(tx, [row])
    record(tx, "delivery.dismissed", row.id)
    return _show_row(row, refused_bindings(tx, tx.workspace_id))


def dismiss_rows(tx: Tx, rows: list[OutboxRow]) -> None:
    """Takes failed rows off the lists of what needs attention. They keep their error, and can still be retried."""
    for row in rows:
        row.status = "dismissed"
    save_rows(tx, rows)


def abandon_stages(whose: ColumnElement[bool]) -> list[Stage]:
    """Returns bulk write stages that fail the unsent rows of deleted bindings."""
    here = select(outbox.c.id).where(outbox.c.workspace_id == WORKSPACE)
    # "sending" comes first, because a row that is being sent can still become "unknown" or "pending".
    return [scan_stage(here.where(outbox.c.status == it), whose, _abandon) for it in ("sending", "unknown", "pending")]


def _abandon(tx: Tx, _subject: Subject, found: list[Any]) -> None:
    rows = list(rows_by_id(tx, [row.id for row in found]).values())
    for row in rows:
        finish(tx, row, "failed", msg("Its binding was deleted"))
    save_rows(tx, rows)


def erase_sent_text(tx: Tx, turn_id: str, entry_id: str) -> None:
    """Blanks the outbox's copy of a message that the turn sent and that was then removed at the provider."""
    for row in tx.all(select(outbox).where(outbox.c.turn_id == turn_id, outbox.c.status == "sent")):
        if entry_id in row.sent_ids:
            details = row.details and {name: value for name, value in row.details.items() if name != "message"}
            tx.run(update(outbox).where(outbox.c.id == row.id).values(text="", details=details))


def _show_row(row: Any, refused: dict[str, str]) -> OutboxView:
    return {
        "uuid": row.id,
        "status": row.status,
        "state": delivery_state(row, refused),
        "operation": row.operation,
        "purpose": row.purpose,
        "text": row.text,
        "binding_uuid": row.binding_id or None,
        "channel_uuid": row.channel_id or None,
        "thread_id": row.thread_id,
        "turn_uuid": row.turn_id,
        "tries": row.tries,
        "error": row.error,
        "sent_entry_ids": row.sent_ids,
        "next_try_at": iso(row.due_at) if row.status != "sending" and row.binding_id not in refused else None,
        "created_at": iso(row.created_at),
        "finished_at": iso(row.finished_at),
    }


def _get(tx: Tx, row_id: str) -> OutboxRow:
    row = rows_by_id(tx, [row_id]).get(row_id)
    if row is None or row.workspace_id != tx.workspace_id:
        raise NotFound("Outbox item not found")
    return row
