"""Claims due outbox rows for sending. A lease ensures that only one instance sends each row."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Integer, bindparam, func, select, update

from wakeline.common.clock import millis
from wakeline.i18n import msg
from wakeline.pipeline.outbox.records import MOVED, STATE_COLUMNS, OutboxRow, rows_by_id
from wakeline.store.schema.bindings import bindings, configs
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.incidents import incident_headings
from wakeline.workspace.mirror.records import own_thread_key, threads_by_key

LEASE_RAN_OUT = msg("The lease ran out before the call was made")

_DUE = Prepared(
    select_as(OutboxRow, outbox)
    .where(outbox.c.binding_id == bindparam("binding"), outbox.c.due_at <= bindparam("now"))
    .order_by(outbox.c.due_at)
    .limit(bindparam("most", type_=Integer)),
    OutboxRow,
)
_earliest = select(func.min(outbox.c.due_at)).where(outbox.c.binding_id == bindings.c.id, outbox.c.due_at.is_not(None))
_LANES = Prepared(
    select(bindings.c.id, bindings.c.workspace_id, bindings.c.config_id, _earliest.scalar_subquery().label("due_at"))
    .join(configs, configs.c.id == bindings.c.config_id)
    .where(configs.c.refused.is_(None))
)


@dataclass
class ClaimedRow:
    """A claimed row, with all that sending it needs."""

    row: OutboxRow
    binding: Binding
    channel: MirroredChannel
    target_entry_id: str | None


def waiting_lanes(reader: Reader) -> list[Any]:
    """Returns each unpaused binding that has rows to send, with the earliest due time."""
    return [lane for lane in reader.all(_LANES) if lane.due_at is not None]


def lease_end(tx: Tx) -> int:
    return tx.now + millis(tx.settings.outbox_lease_s)


def end_leases(tx: Tx) -> None:
    """Expires all sending leases. Only for a single server at start-up, when no earlier sender can be alive."""
    sending = (outbox.c.workspace_id == tx.workspace_id) & (outbox.c.status == "sending")
    tx.run(update(outbox).where(sending).values(due_at=tx.now))


def claim_due(tx: Tx, binding_id: str, most: int) -> list[ClaimedRow]:
    binding = routing_of(tx).by_id.get(binding_id)
    rows = tx.all(_DUE, binding=binding_id, now=tx.now, most=most)
    if binding is None or not rows:
        return []
    for row in rows:
        # A row still marked "sending" lost its sender, so the provider may or may not have received it.
        row.in_doubt |= row.status == "sending"
        row.status, row.due_at = "sending", lease_end(tx)
        row.tries += 1
        row.first_tried_at = row.first_tried_at or tx.now
    tx.update(outbox, rows, STATE_COLUMNS)
    channels = channels_by_id(tx, {row.channel_id for row in rows})
    own_keys = {row.id: own_thread_key(binding_id, row.channel_id, row.session_id) for row in rows if row.own_thread}
    own_threads = threads_by_key(tx, set(own_keys.values()))
    targets = rows_by_id(tx, {row.details["target"] for row in rows if row.details and "target" in row.details})
    claimed_rows = []
    for row in rows:
        details = row.details or {}
        if MOVED not in details and (thread := own_threads.get(own_keys.get(row.id, ""))):
            row.thread_id = thread.native_id
        target = targets.get(details.get("target", ""))
        target_entry_id = target.sent_ids[-1] if target and target.sent_ids else details.get("target_entry_id")
        claimed_rows.append(ClaimedRow(row, binding, channels[row.channel_id], target_entry_id))
    _add_headings(tx, [row for row in rows if _starts_a_thread(row)])
    return claimed_rows


def _starts_a_thread(row: OutboxRow) -> bool:
    return row.own_thread and row.thread_id is None and row.operation in ("post", "card") and row.tries == 1


def _add_headings(tx: Tx, rows: list[OutboxRow]) -> None:
    """Puts an incident's title above the message that starts its thread. It is stored, so a retry sends the same."""
    headings = incident_headings(tx, [row.session_id for row in rows])
    for row in rows:
        if (heading := headings.get(row.session_id)) and not row.text.startswith(heading):
            row.text = f"{heading}\n\n{row.text}"
            tx.update(outbox, [{"id": row.id, "text": row.text}])
