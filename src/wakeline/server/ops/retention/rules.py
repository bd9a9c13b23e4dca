"""The retention rules: which rows expire, and what keeps them. A row is removed before the rows that it refers to."""

from collections import Counter

from sqlalchemy import ColumnElement, Text, delete, exists, or_, select, type_coerce

from wakeline.common.clock import DAY
from wakeline.common.ids import first_id_at
from wakeline.pipeline.triggers.records import LIVE
from wakeline.server.ops.retention.channels import UnusedChannels
from wakeline.server.ops.retention.sweeps import (
    Cutoffs,
    Expired,
    IdleReceipts,
    Indexed,
    OldEvents,
    OldLostLeases,
    Rule,
)
from wakeline.store.dialects import among
from wakeline.store.schema.audit import audit_records
from wakeline.store.schema.bindings import adapter_secrets, holds, receipts, senders
from wakeline.store.schema.board import private_projects
from wakeline.store.schema.delegations import delegations
from wakeline.store.schema.identity import credentials
from wakeline.store.schema.mirror import binding_entries, entries, incidents, quotations, reactions, read_backs, threads
from wakeline.store.schema.notifications import inboxes, notifications
from wakeline.store.schema.outbox import cards, files, outbox
from wakeline.store.schema.pull_requests import pull_requests
from wakeline.store.schema.submissions import submissions
from wakeline.store.schema.triggers import callback_deliveries, callbacks, schedules
from wakeline.store.schema.turns import connections, sessions, turns
from wakeline.store.transaction import Tx
from wakeline.workspace.events import audiences
from wakeline.workspace.notifications.records import CountUpdate, read_inboxes

Condition = ColumnElement[bool]


def rules(before: Cutoffs) -> list[Rule]:
    return [
        OldEvents(before.events),
        IdleReceipts(),
        Expired(receipts, ~_unfinished(receipts.c.turn_id), before.dedupe),
        Expired(holds, holds.c.id < first_id_at(before.held), before.held),
        Expired(senders, (senders.c.status == "held") & ~exists().where(holds.c.sender_id == senders.c.id)),
        Indexed(callback_deliveries, callback_deliveries.c.created_at < before.dedupe),
        Indexed(submissions, submissions.c.created_at < before.dedupe),
        Indexed(callbacks, callbacks.c.ended_at < before.history),
        Indexed(schedules, schedules.c.ended_at < before.history),
        Indexed(pull_requests, pull_requests.c.ended_at < before.history),
        Indexed(delegations, delegations.c.ended_at < before.history),
        Expired(private_projects, private_projects.c.deleted_at < min(before.history, before.events)),
        Expired(cards, _card_is_over(before.history)),
        Expired(outbox, outbox.c.finished_at < before.history, before.history),
        Expired(turns, _turn_is_over(before.history), before.history),
        Expired(turns, _merge_target_is_gone(), before.history),
        Expired(notifications, ~_unfinished(notifications.c.turn_id), before.history, _decrement_unread),
        Expired(entries, entries.c.removed_at.is_(None) & ~_entry_is_needed(), before.history, _delete_entry_children),
        Indexed(entries, entries.c.removed_at < before.dedupe, before_delete=_delete_entry_children),
        Expired(files, ~_file_is_needed(before.history), before.history),
        Expired(adapter_secrets, _secret_has_no_entry(before.now)),
        Expired(read_backs, read_backs.c.created_at < before.history),
        Expired(incidents, incidents.c.updated_at < before.history),
        Expired(threads, _thread_is_over(before.history)),
        Expired(sessions, ~_session_is_needed(before.history)),
        UnusedChannels(),
        Expired(connections, _connection_is_gone(before)),
        OldLostLeases(before.connections),
        Expired(audit_records, audit_records.c.created_at < before.audit, before.audit),
        Expired(credentials, or_(credentials.c.expires_at < before.now, credentials.c.revoked_at < before.history)),
    ]


def _unfinished(turn_id: ColumnElement[str]) -> Condition:
    return exists().where(turns.c.id == turn_id, turns.c.finished_at.is_(None), turns.c.merged_into.is_(None))


def _card_is_over(before: int) -> Condition:
    unsent = exists().where(outbox.c.id == cards.c.outbox_id, outbox.c.finished_at.is_(None))
    return (cards.c.created_at < before) & cards.c.open_in.is_(None) & cards.c.unread_by.is_(None) & ~unsent


def _turn_is_over(before: int) -> Condition:
    asks = exists().where(cards.c.open_in == turns.c.session_id, cards.c.turn_id == turns.c.id)
    return (turns.c.finished_at < before) & ~exists().where(outbox.c.turn_id == turns.c.id) & ~asks


def _merge_target_is_gone() -> Condition:
    """A merged turn is kept as long as the turn that it was merged into, which may yet run or be retried."""
    target = turns.alias("lead")
    return (turns.c.status == "merged") & ~exists().where(target.c.id == turns.c.merged_into)


def _entry_is_needed() -> Condition:
    """An entry is kept while a turn or a held sender refers to it, since its text is stored only in the mirror."""
    of_a_turn = exists().where(turns.c.id == binding_entries.c.turn_id).correlate_except(turns)
    its_sender_waits = (
        exists()
        .where(senders.c.binding_id == binding_entries.c.binding_id, senders.c.status == "held")
        .where(senders.c.native_id == entries.c.author_id)
        .correlate_except(senders)
    )
    held = (binding_entries.c.state == "held") & its_sender_waits
    return exists().where(binding_entries.c.entry_id == entries.c.id, of_a_turn | held)


def _secret_has_no_entry(now: int) -> Condition:
    """A secret is saved before its entry, which may come late or be filtered out."""
    its_entry = exists().where(entries.c.address == adapter_secrets.c.entry_address, entries.c.removed_at.is_(None))
    return adapter_secrets.c.entry_address.is_not(None) & (adapter_secrets.c.saved_at < now - DAY) & ~its_entry


def _file_is_needed(before: int) -> Condition:
    """A file is kept while an entry or outbox row carries it.

    That row is made just after it, which bounds the search.
    """
    shown = exists().where(
        entries.c.channel_id == files.c.channel_id,
        entries.c.id > files.c.id,
        entries.c.id < first_id_at(before + DAY),
        type_coerce(entries.c.attachments, Text).contains(files.c.id),
    )
    to_send = exists().where(
        outbox.c.workspace_id == files.c.workspace_id,
        outbox.c.id > files.c.id,
        outbox.c.id < first_id_at(before + DAY),
        type_coerce(outbox.c.details, Text).contains(files.c.id),
    )
    return shown | to_send


def _session_is_needed(before: int) -> Condition:
    its_id = sessions.c.id
    return or_(
        sessions.c.active_at >= before,
        sessions.c.pending > 0,
        sessions.c.running_turn_id.is_not(None),
        exists().where(turns.c.session_id == its_id, turns.c.finished_at.is_not(None)),
        exists().where(outbox.c.queue == its_id),
        exists().where(cards.c.open_in == its_id),
        exists().where(delegations.c.open_in == sessions.c.workspace_id, delegations.c.asking_session_id == its_id),
        exists().where(pull_requests.c.session_id == its_id, pull_requests.c.due_at.is_not(None)),
        *(exists().where(table.c.session_id == its_id, table.c.status.in_(LIVE)) for table in (callbacks, schedules)),
    )


def _thread_is_over(before: int) -> Condition:
    continued = exists().where(sessions.c.id == threads.c.session_id, _session_is_needed(before))
    return (threads.c.written_as < first_id_at(before)) & ~continued


def _connection_is_gone(before: Cutoffs) -> Condition:
    """A daemon connection that never closed is kept longer, since its client may listen without heartbeats."""
    closed = connections.c.open_since.is_(None) | (connections.c.seen_at < before.history)
    running = exists().where(turns.c.lease_until.is_not(None), turns.c.connection_id == connections.c.id)
    return (connections.c.seen_at < before.connections) & closed & ~running


def _delete_entry_children(tx: Tx, ids: list[str]) -> None:
    for table in (binding_entries, quotations, reactions):
        tx.run(delete(table).where(among(table.c.entry_id, "ids")), ids=ids)


def _decrement_unread(tx: Tx, ids: list[str]) -> None:
    found = tx.all(select(*notifications.c["recipient_id", "read_at"]).where(among(notifications.c.id, "ids")), ids=ids)
    unread = Counter(row.recipient_id for row in found if row.read_at is None)
    changed = list(read_inboxes(tx, tx.workspace_id, unread).values())
    for inbox in changed:
        inbox.unread -= unread[inbox.recipient_id]
        tx.emit(audiences.recipient(inbox.recipient_id), CountUpdate(inbox.unread))
    tx.upsert(inboxes, changed)
