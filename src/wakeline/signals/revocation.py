"""Ends what a person set going once they have lost the right to it: triggers, turns and the role of approver."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Table, or_, select, true

from wakeline.bindings.routing import Binding
from wakeline.mirror.channels import channels_by_id
from wakeline.mirror.records import find_entry, sightings_of
from wakeline.sessions.queues import Queues
from wakeline.sessions.records import Turn
from wakeline.store.dialects import among
from wakeline.store.schema.mirror import entries
from wakeline.store.schema.signals import bindings
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.transaction import Tx
from wakeline.turns.control import halt
from wakeline.turns.events import merged_members

TRIGGER_TABLES = {"schedule": schedules, "callback": callbacks}
"""By the key under which a turn's data describes the trigger that caused it."""

_UNFINISHED = turns.c.status.in_(["pending", "running"])
# A blocked sender's further turns are cancelled at claim, so blocking a flood holds the lock only briefly.
_MOST_TURNS_OF_BLOCKED = 200


def asker_in_channel(tx: Tx, channel_id: str | None, reply_to_id: str | None) -> str | None:
    """The author of the entry that is being answered, or, if retention has removed that, the owner of the web chat."""
    if channel_id is None:
        return None
    if reply_to_id and (entry := find_entry(tx, channel_id, reply_to_id)):
        return entry.author_id
    channel = channels_by_id(tx, [channel_id]).get(channel_id)
    return channel.chatting_user_id if channel else None


def revoke_sender(tx: Tx, binding: Binding, sender_id: str, *, blocked: bool) -> None:
    """For one who was blocked, or whose approval was taken back: the provider may still vouch for that one."""
    drop_approver(tx, binding, sender_id)
    policy = binding.rules.sender_policy
    if policy == "anyone" and not blocked:
        return

    def has_lost_trust(entry_id: str | None) -> bool:
        if blocked or policy == "approved" or entry_id is None:
            return True
        sighting = sightings_of(tx, [entry_id]).get((entry_id, binding.id))
        return not (sighting and sighting.vouched)

    def ends(trigger: Any) -> bool:
        if trigger.binding_id != binding.id or not trigger.place["channel_id"]:
            return False
        entry = find_entry(tx, trigger.place["channel_id"], trigger.reply_to_id or "")
        return has_lost_trust(entry.id if entry else None)

    reason = "Its sender was blocked" if blocked else "Its sender's approval was taken back"
    end_triggers(tx, sender_id, reason, ends)
    queues, here = Queues(tx), sessions.c.binding_id == binding.id
    for turn in _turns_asked_by(queues, sender_id, here, _MOST_TURNS_OF_BLOCKED if blocked else None):
        if has_lost_trust(turn.entry_id):
            halt(queues, turn, reason)
    queues.save()


def halt_turns_of_user(tx: Tx, user_id: str, reason: str) -> None:
    queues = Queues(tx)
    for turn in _turns_asked_by(queues, user_id, true(), None):
        halt(queues, turn, reason)
    queues.save()


def drop_approver(tx: Tx, binding: Binding, person_id: str) -> None:
    if person_id in binding.rules.approvers:
        others = [approver for approver in binding.rules.approvers if approver != person_id]
        tx.update(bindings, [{"id": binding.id, "rules": binding.rules.model_dump() | {"approvers": others}}])
        tx.config_changed()
        tx.touch("bindings")


def end_triggers(tx: Tx, person_id: str, reason: str, ends: Callable[[Any], bool]) -> None:
    """Ends the person's triggers for which `ends` is true, and the turns that they have queued."""
    for kind, table in TRIGGER_TABLES.items():
        found = [row for row in _triggers_asked_by(tx, table, person_id) if ends(row)]
        tx.update(table, [_ending(tx, row) for row in found if row.ended_at is None])
        trigger_ids, queues = {row.id for row in found}, Queues(tx)
        woken = select(turns.c.id, turns.c.data).where(
            turns.c.workspace_id == tx.workspace_id, _UNFINISHED, among(turns.c.session_id, "ids")
        )
        rows = tx.all(woken, ids=list({row.session_id for row in found})) if found else []
        caused = [row.id for row in rows if trigger_id_in(row.data, kind) in trigger_ids]
        for turn in queues.load_turns(caused).values():
            halt(queues, turn, reason)
        queues.save()
    tx.touch("triggers")


def trigger_id_in(turn_data: dict[str, Any] | None, kind: str) -> str | None:
    about = (turn_data or {}).get(kind)
    return about.get("uuid") if isinstance(about, dict) else None


def _ending(tx: Tx, trigger: Any) -> dict[str, Any]:
    # A schedule that an admin made may be the whole team's, so another admin can resume it.
    if getattr(trigger, "created_by", None) == "user":
        return {"id": trigger.id, "status": "paused", "ended_at": None, "due_at": None, "requested_by": None}
    return {
        "id": trigger.id,
        "status": "cancelled",
        "ended_at": tx.now,
        "due_at": None,
        "requested_by": trigger.requested_by,
    }


def _triggers_asked_by(tx: Tx, table: Table, person_id: str) -> list[Any]:
    """Those that have ended too, since their last turn may still wait."""
    # The first release did not record who asked, so that is looked up.
    unrecorded = table.c.requested_by.is_(None) & table.c.ended_at.is_(None)
    query = select(table).where(
        table.c.workspace_id == tx.workspace_id, or_(table.c.requested_by == person_id, unrecorded)
    )
    return [
        row
        for row in tx.all(query)
        if row.requested_by or asker_in_channel(tx, row.place["channel_id"], row.reply_to_id) == person_id
    ]


def _turns_asked_by(queues: Queues, author_id: str, where: ColumnElement[bool], most: int | None) -> list[Turn]:
    """The unfinished turns whose messages are all this author's, oldest first."""
    tx = queues.tx
    theirs = (
        select(turns.c.id)
        .join(sessions, sessions.c.id == turns.c.session_id)
        .join(entries, entries.c.id == turns.c.entry_id)
        .where(turns.c.workspace_id == tx.workspace_id, entries.c.author_id == author_id, where)
    )
    leads = [row.id for row in tx.all(theirs.where(_UNFINISHED).order_by(turns.c.id).limit(most))]
    members = merged_members(tx, leads)
    own = {row.id for row in tx.all(theirs.where(among(turns.c.id, "ids")), ids=[it.id for it in members])}
    shared = {it.merged_into for it in members if it.id not in own}
    return list(queues.load_turns(lead for lead in leads if lead not in shared).values())
