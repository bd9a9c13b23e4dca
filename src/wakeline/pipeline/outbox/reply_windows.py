"""Sends again what a provider refused because its recipient had not written lately, once they write."""

from collections.abc import Collection

from sqlalchemy import select

from wakeline.adapters.api import Permanent, WindowClosed
from wakeline.common.clock import DAY
from wakeline.i18n import msg
from wakeline.pipeline.outbox.order import fail, save_rows
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import outbox
from wakeline.store.transaction import Tx

# An older message would more likely confuse its reader than help.
_LONGEST_WAIT = 7 * DAY


def fail_as_refused(tx: Tx, row: OutboxRow, error: Permanent, cause: str) -> None:
    if isinstance(error, WindowClosed) and row.purpose == "reply":
        cause = msg("{cause}. It will be sent if the person writes again within 7 days", cause=cause)
        tx.update(outbox, [{"id": row.id, "awaits_window_in": row.channel_id}])
    fail(tx, row, cause)


def stop_awaiting_windows(tx: Tx, row_ids: Collection[str]) -> None:
    tx.update(outbox, [{"id": row_id, "awaits_window_in": None} for row_id in row_ids])


def reopen_windows(tx: Tx, channel_ids: Collection[str]) -> None:
    awaiting = select(outbox.c.id).where(among(outbox.c.awaits_window_in, "ids"))
    rows = rows_by_id(tx, [row.id for row in tx.all(awaiting, ids=list(channel_ids))])
    stop_awaiting_windows(tx, rows)
    due = [row for row in rows.values() if row.status == "failed" and tx.now - row.created_at < _LONGEST_WAIT]
    for row in due:
        row.status, row.queue = "pending", row.session_id
        row.error = row.first_tried_at = row.finished_at = None
    save_rows(tx, due)
