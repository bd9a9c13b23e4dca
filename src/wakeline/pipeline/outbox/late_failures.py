"""Fails a reply that the provider accepted and later could not deliver, as when mail bounces."""

from wakeline.adapters.api import Permanent
from wakeline.i18n import message_of
from wakeline.pipeline.outbox.order import save_rows
from wakeline.pipeline.outbox.records import OutboxRow
from wakeline.pipeline.outbox.reply_windows import fail_as_refused
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import select_as
from wakeline.store.transaction import Tx
from wakeline.workspace.mirror.records import binding_entries_of, entries_by_address


def record_late_failure(tx: Tx, address: str, error: Permanent) -> bool:
    """Returns False if it is too early: a provider's report can overtake the result of the send."""
    entry = entries_by_address(tx, [address]).get(address)
    if entry is None:
        return False
    sent_by = [it.turn_id for it in binding_entries_of(tx, [entry.id]).values() if it.state in ("sent", "notice")]
    for found in tx.all(select_as(OutboxRow, outbox).where(outbox.c.turn_id.in_(sent_by))):
        row = OutboxRow(*found)
        if row.operation in ("edit", "delete", "react") or entry.native_id not in row.sent_ids:
            continue
        if row.finished_at is None:
            return False
        # A retry then starts from the part that failed.
        row.sent_ids = row.sent_ids[: row.sent_ids.index(entry.native_id)]
        fail_as_refused(tx, row, error, message_of(error))
        save_rows(tx, [row])
    return True
