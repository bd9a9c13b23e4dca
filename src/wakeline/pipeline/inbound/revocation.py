"""Ends a person's triggers, turns and approver role when they are blocked, removed or demoted."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Table, bindparam, exists, or_, select

from wakeline.i18n import msg
from wakeline.pipeline.turns.control import halt, stop_delegations
from wakeline.pipeline.turns.events import carried_turns
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings
from wakeline.store.schema.mirror import entries
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.slices import WORKSPACE, BulkWrite, Stage, Subject, scan_stage
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.mirror.records import binding_entries_of, entries_by_id, find_entry
from wakeline.workspace.sessions.delegations import open_delegations
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Turn

TRIGGER_TABLES = {"schedule": schedules, "callback": callbacks}
"""The trigger tables, by the key in a turn's `data` that describes the trigger."""


def asker_in_channel(tx: Tx, channel_id: str | None, reply_to_id: str | None) -> str | None:
    """Returns the author of the entry being answered or, if retention has removed that entry, the web chat's user."""
    if channel_id is None:
        return None
    if reply_to_id and (entry := find_entry(tx, channel_id, reply_to_id)):
        return entry.author_id
    channel = channels_by_id(tx, [channel_id]).get(channel_id)
    return channel.chatting_user_id if channel else None


def revoke_sender(tx: Tx, binding: Binding, sender_id: str, *, blocked: bool) -> None:
    """Ends the triggers and turns of a sender who was blocked or whose approval was withdrawn.

    Those for which the provider vouched outlive a withdrawn approval. Call this after the sender's new status is
    stored.
    """
    reason = msg("Its sender was blocked") if blocked else msg("Its sender's approval was taken back")
    _revoke_accounts(tx, routing_of(tx).same_person(binding, sender_id), reason)


def _revoke_accounts(tx: Tx, accounts: list[tuple[Binding, str]], reason: str) -> None:
    for binding, sender_id in accounts:
        # The binding is reloaded, as the person may have two accounts among its approvers.
        drop_approver(tx, routing_of(tx).by_id[binding.id], sender_id)
        _stop_delegations_of(tx, sender_id, reason, binding.id)
        end_untrusted_work(tx, binding, sender_id, reason)


def end_untrusted_work(tx: Tx, binding: Binding, sender_id: str, reason: str) -> None:
    """Ends those of the sender's triggers and turns for which the binding would not trust them now."""
    _END_TRIGGERS_OF_SENDER.begin(tx, person=sender_id, binding=binding.id, reason=reason)
    _HALT_TURNS_OF_SENDER.begin(tx, person=sender_id, binding=binding.id, reason=reason)


def revoke_user(tx: Tx, user_id: str) -> None:
    reason = msg("The user who asked for it was removed")
    _stop_delegations_of(tx, user_id, reason)
    for ending in (_END_TRIGGERS_OF_USER, _HALT_TURNS_OF_USER):
        ending.begin(tx, person=user_id, reason=reason)
    _revoke_accounts(tx, [it for it in routing_of(tx).accounts_of(user_id) if it[1] != user_id], reason)


def _stop_delegations_of(tx: Tx, person_id: str, reason: str, binding_id: str | None = None) -> None:
    payers = ((it, it.asker["payer"]) for it in open_delegations(tx) if it.depth == 1)
    theirs = [
        it for it, by in payers if by.get("sender_id") == person_id and binding_id in (None, by.get("binding_id"))
    ]
    if theirs:
        stop_delegations(queues := Queues(tx), theirs, reason)
        queues.save()


def revoke_admin(tx: Tx, user_id: str) -> None:
    _END_TRIGGERS_OF_ADMIN.begin(tx, person=user_id, reason=msg("The user who made its schedule is no longer an admin"))


def drop_approver(tx: Tx, binding: Binding, person_id: str) -> None:
    if person_id in binding.rules.approvers:
        others = [approver for approver in binding.rules.approvers if approver != person_id]
        tx.update(bindings, [{"id": binding.id, "rules": binding.rules.model_dump() | {"approvers": others}}])
        tx.config_changed()
        tx.touch("bindings")


def trigger_id_in(turn_data: dict[str, Any] | None, kind: str) -> str | None:
    about = (turn_data or {}).get(kind)
    return about.get("uuid") if isinstance(about, dict) else None


def _end_changes(tx: Tx, trigger: Any) -> dict[str, Any]:
    # Returns the changes that end a trigger. An admin's schedule is only paused, so another admin can resume it.
    if getattr(trigger, "created_by", None) == "user":
        return {"id": trigger.id, "status": "paused", "ended_at": None, "due_at": None, "requested_by": None}
    return {
        "id": trigger.id,
        "status": "cancelled",
        "ended_at": tx.now,
        "due_at": None,
        "requested_by": trigger.requested_by,
    }


def _end_trigger_stages(confirm: Callable[[Tx, Subject, Any], bool]) -> list[Stage]:
    """Returns stages that end the person's triggers for which `confirm` is true, and the turns that those queued."""

    def end_rows(kind: str, tx: Tx, subject: Subject, rows: list[Any]) -> None:
        table = TRIGGER_TABLES[kind]
        found = [
            row
            for row in tx.all(select(table).where(among(table.c.id, "ids")), ids=[row.id for row in rows])
            if row.requested_by or asker_in_channel(tx, row.place["channel_id"], row.reply_to_id) == subject["person"]
            if confirm(tx, subject, row)
        ]
        if found:
            tx.update(table, [_end_changes(tx, row) for row in found if row.ended_at is None])
            tx.touch("triggers")
            ids, session_ids = [row.id for row in found], list({row.session_id for row in found})
            _HALT_TURNS_OF_TRIGGERS.begin(tx, kind=kind, triggers=ids, sessions=session_ids, reason=subject["reason"])

    def stage(kind: str, table: Table) -> Stage:
        # Triggers from the first release have no `requested_by`, so `end_rows` looks up who asked for them.
        unrecorded = table.c.requested_by.is_(None) & table.c.ended_at.is_(None)
        # Ended triggers are included, because their last turn may still be pending.
        asked = or_(table.c.requested_by == bindparam("person"), unrecorded)
        here = select(table.c.id).where(table.c.workspace_id == WORKSPACE)
        return scan_stage(here, asked, partial(end_rows, kind), at_once=50)

    return [stage(kind, table) for kind, table in TRIGGER_TABLES.items()]


def _was_asked_without_trust(tx: Tx, subject: Subject, trigger: Any) -> bool:
    if trigger.binding_id != subject["binding"] or not trigger.place["channel_id"]:
        return False
    entry = find_entry(tx, trigger.place["channel_id"], trigger.reply_to_id or "")
    return not _is_trusted(tx, subject["binding"], subject["person"], entry.id if entry else None)


def _is_trusted(tx: Tx, binding_id: str, sender_id: str, entry_id: str | None) -> bool:
    """Whether the binding's current rules trust the sender, given what the provider said in the entry."""
    binding = routing_of(tx).by_id.get(binding_id)
    binding_entry = binding_entries_of(tx, [entry_id]).get((entry_id, binding_id)) if entry_id else None
    return (
        binding is not None and binding.standing(sender_id, bool(binding_entry and binding_entry.vouched)) == "trusted"
    )


def _has_no_trusted_message(tx: Tx, subject: Subject, turn: Turn) -> bool:
    carried = entries_by_id(tx, [it.entry_id for it in carried_turns(tx, turn) if it.entry_id])
    return not any(_is_trusted(tx, subject["binding"], it.author_id or "", it.id) for it in carried.values())


def _halt_stages(wanted: ColumnElement[bool], confirm: Callable[[Tx, Subject, Turn], bool]) -> list[Stage]:
    def halt_rows(tx: Tx, subject: Subject, rows: list[Any]) -> None:
        queues = Queues(tx)
        for turn in queues.load_turns(row.id for row in rows).values():
            if confirm(tx, subject, turn):
                halt(queues, turn, subject["reason"])
        queues.save()

    here = select(turns.c.id).where(turns.c.workspace_id == WORKSPACE)
    # "running" comes again to catch a turn that was claimed between two slices.
    statuses = ("running", "pending", "running")
    return [scan_stage(here.where(turns.c.status == status), wanted, halt_rows, at_once=25) for status in statuses]


_WROTE_IT = exists().where(entries.c.id == turns.c.entry_id, entries.c.author_id == bindparam("person"))
_IN_BINDING = exists().where(sessions.c.id == turns.c.session_id, sessions.c.binding_id == bindparam("binding"))

_END_TRIGGERS_OF_USER = BulkWrite("end triggers of user", *_end_trigger_stages(lambda *_: True))
_END_TRIGGERS_OF_SENDER = BulkWrite("end triggers of sender", *_end_trigger_stages(_was_asked_without_trust))
# Only an admin can make a schedule that has a session of its own.
_END_TRIGGERS_OF_ADMIN = BulkWrite(
    "end triggers of admin", *_end_trigger_stages(lambda _tx, _subject, it: it.place["subject_type"] == "schedule")
)
_HALT_TURNS_OF_USER = BulkWrite("halt turns of user", *_halt_stages(_WROTE_IT, lambda *_: True))
_HALT_TURNS_OF_SENDER = BulkWrite(
    "halt turns of sender", *_halt_stages(_WROTE_IT & _IN_BINDING, _has_no_trusted_message)
)
_HALT_TURNS_OF_TRIGGERS = BulkWrite(
    "halt turns of triggers",
    *_halt_stages(
        among(turns.c.session_id, "sessions"),
        lambda _tx, subject, turn: trigger_id_in(turn.data, subject["kind"]) in subject["triggers"],
    ),
)
