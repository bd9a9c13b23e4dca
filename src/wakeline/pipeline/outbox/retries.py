"""Queues outbox rows again, addressed by today's settings rather than those under which they failed."""

from wakeline.errors import Conflict
from wakeline.pipeline.outbox.enqueue import Destination, destinations
from wakeline.pipeline.outbox.order import save_rows
from wakeline.pipeline.outbox.records import MOVED, OutboxRow
from wakeline.store.schema.outbox import cards, outbox
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.configs import resume_account
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.sessions.queues import read_sessions

_PLACE_COLUMNS = ("id", "binding_id", "channel_id", "own_thread", "thread_id", "reply_to_id", "operation", "details")


def retry_rows(tx: Tx, rows: list[OutboxRow]) -> list[Conflict]:
    """Queues the rows and ends their accounts' pauses. Returns the reason for each row that has nowhere to go."""
    sessions = read_sessions(tx, {row.session_id for row in rows if _follows_deliver_to(row)})
    current = {session.id: where for session, where in zip(sessions, destinations(tx, sessions), strict=True)}
    bindings = routing_of(tx).by_id
    queued, refusals = [], []
    for row in rows:
        try:
            if _follows_deliver_to(row) and row.session_id in current:
                _readdress(tx, row, current[row.session_id])
            if row.binding_id not in bindings:
                raise Conflict("This reply's binding has been deleted, so it cannot be retried")
        except Conflict as refusal:
            refusals.append(refusal)
            continue
        row.status = "unknown" if row.in_doubt else "pending"
        row.queue = row.session_id
        row.due_at = row.first_tried_at = row.finished_at = None
        queued.append(row)
    for config_id in {bindings[row.binding_id].config_id for row in queued}:
        resume_account(tx, config_id)
    save_rows(tx, queued)
    return refusals


def _follows_deliver_to(row: OutboxRow) -> bool:
    """A notice stays with the person whom it answers, and an edit or a reaction with its message."""
    is_new_message = row.operation in ("post", "reply", "file", "card")
    return is_new_message and (row.own_thread or (row.purpose == "reply" and row.finished_at is not None))


def _readdress(tx: Tx, row: OutboxRow, where: Destination | None) -> None:
    if not (row.own_thread or (where and where.redirected)):
        return
    if where is None:
        raise Conflict("This reply has nowhere to go now; choose where to deliver it, and retry")
    if not (where.binding and where.channel):
        raise Conflict("The binding that `deliver_to` names has been deleted; add it again, or name another, and retry")
    details = row.details or {}
    first_channel_id = details.get(MOVED, {}).get("channel_id", row.channel_id)
    if (where.binding.id, where.channel.id) == (row.binding_id, first_channel_id):
        return
    if where.channel.id != row.channel_id:
        # No part has reached the new channel, so the whole message goes there.
        row.sent_ids, row.in_doubt = [], False
    row.binding_id, row.channel_id, row.own_thread = where.binding.id, where.channel.id, where.redirected
    row.thread_id = row.reply_to_id = None
    row.operation = "post" if row.operation == "reply" else row.operation
    row.details = {name: value for name, value in details.items() if name != MOVED} or None
    tx.update(outbox, [row], _PLACE_COLUMNS)
    if row.operation == "card":
        tx.update(cards, [{"id": details["card_id"], "binding_id": row.binding_id, "channel_id": row.channel_id}])
