"""Holds the messages of untrusted senders until an admin approves or blocks the sender."""

from typing import Any, Literal, TypedDict

import msgspec
from sqlalchemy import delete, func, select, update

from wakeline.common.clock import iso
from wakeline.common.ids import derived_id
from wakeline.errors import NotFound
from wakeline.i18n import msg
from wakeline.pipeline.inbound.revocation import revoke_sender
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.bindings import bindings, holds, receipts, senders
from wakeline.store.schema.identity import agents
from wakeline.store.schema.mirror import binding_entries
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import Budget
from wakeline.wire.facts import Author
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.budgets.changes import change_sender_budget
from wakeline.workspace.mirror.records import entries_by_id
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.queues import BotLimit, Queues
from wakeline.workspace.sessions.records import Place, Wake

SenderStatus = Literal["held", "approved", "blocked"]

_HOLD_COUNT = select(func.count()).select_from(holds)
_LISTED = (
    select(senders, agents.c.uid, bindings.c.name.label("binding_name"))
    .add_columns(_HOLD_COUNT.where(holds.c.sender_id == senders.c.id).scalar_subquery().label("held"))
    .join(bindings, bindings.c.id == senders.c.binding_id)
    .join(agents, agents.c.id == bindings.c.agent_id)
)


class SenderView(TypedDict):
    uuid: str
    id: str
    name: str | None
    status: SenderStatus
    agent_uid: str
    binding_name: str
    held_messages: int
    updated_at: str


def why_not_hold(tx: Tx, binding: Binding, native_id: str) -> str | None:
    settings = tx.settings
    waiting = tx.scalar(_HOLD_COUNT.where(holds.c.sender_id == derived_id(binding.id, native_id)))
    if waiting >= settings.max_held_messages:
        return msg(
            "The sender already has {waiting} messages awaiting approval (WAKELINE_MAX_HELD_MESSAGES)", waiting=waiting
        )
    held = select(func.count()).where(senders.c.binding_id == binding.id, senders.c.status == "held")
    if not waiting and tx.scalar(held) >= settings.max_held_senders:
        return msg(
            "{max_held_senders} senders already await approval (WAKELINE_MAX_HELD_SENDERS)",
            max_held_senders=settings.max_held_senders,
        )
    return None


def hold(tx: Tx, binding: Binding, sender: Author, place: Place, wake: Wake, receipt_id: str) -> None:
    row = _row(tx, binding, sender.id, "held") | {"name": sender.name and sender.name[:200]}
    held = {"sender_id": row["id"], "receipt_id": receipt_id, "place": place, "wake": wake}
    tx.insert(holds, [{"id": tx.new_id(), "workspace_id": tx.workspace_id, **held}])
    tx.touch("senders")
    if tx.insert_new(senders, [row]):
        name = row["name"] or sender.id
        message = msg(
            "{name} wrote to {agent_uid} through {binding} and awaits approval.",
            name=name,
            agent_uid=binding.agent_uid,
            binding=binding.name,
        )
        notify_admins(tx, "sender_held", entity_type="sender", entity_id=str(row["id"]), title=name, message=message)


def set_sender_status(tx: Tx, agent_uid: str, binding_name: str, native_id: str, status: SenderStatus | None) -> int:
    """Approves, blocks or (with None) forgets a sender, who need not have written yet.

    Returns the number of held messages that became turns.
    """
    binding = routing_of(tx).named(agent_uid, binding_name)
    row = _row(tx, binding, native_id, status or "held")
    name = tx.scalar(select(senders.c.name).where(senders.c.id == row["id"]))
    record(tx, f"sender.{status or 'forgotten'}", native_id, name or "", binding=binding.full_name)
    its_holds = holds.c.sender_id == row["id"]
    released = (
        _release(tx, binding, tx.all(select(holds).where(its_holds).order_by(holds.c.id)))
        if status == "approved"
        else 0
    )
    tx.run(delete(holds).where(its_holds))
    if status:
        tx.upsert(senders, [row])
    else:
        tx.run(delete(senders).where(senders.c.id == row["id"]))
    tx.config_changed()
    if status == "blocked" or (status is None and binding.senders.get(native_id) == "approved"):
        revoke_sender(tx, binding, native_id, blocked=status == "blocked")
    if status == "approved" and native_id in binding.people:
        for account in routing_of(tx).same_person(binding, native_id):
            release_if_trusted(tx, *account)
    tx.touch("senders")
    return released


def release_if_trusted(tx: Tx, binding: Binding, native_id: str) -> bool:
    """Releases the held messages of a sender who is trusted through their link. It stores no approval."""
    if binding.standing(native_id, vouched=False) != "trusted":
        return False
    row_id = derived_id(binding.id, native_id)
    if tx.run(delete(senders).where(senders.c.id == row_id, senders.c.status == "held")):
        _release(tx, binding, tx.all(select(holds).where(holds.c.sender_id == row_id).order_by(holds.c.id)))
        tx.run(delete(holds).where(holds.c.sender_id == row_id))
        tx.touch("senders")
    return True


def set_sender_status_by_id(tx: Tx, sender_id: str, status: SenderStatus | None) -> int:
    found = _get(tx, sender_id)
    return set_sender_status(tx, found.uid, found.binding_name, found.native_id, status)


def change_sender_budget_by_id(tx: Tx, sender_id: str, change: Budget | None) -> Budget | None:
    found = _get(tx, sender_id)
    return change_sender_budget(tx, found.uid, found.binding_name, found.native_id, change)


def list_senders(reader: Reader, workspace_id: str, status: SenderStatus | None, paging: Paging) -> Page[SenderView]:
    query = _LISTED.where(senders.c.workspace_id == workspace_id)
    if status:
        query = query.where(senders.c.status == status)
    return read_page(reader, query, senders.c.id, paging).shown(_show)


def _get(tx: Tx, sender_id: str) -> Any:
    found = tx.one(_LISTED.where(senders.c.id == sender_id, senders.c.workspace_id == tx.workspace_id))
    if found is None:
        raise NotFound("Sender not found")
    return found


def _release(tx: Tx, binding: Binding, held: list[Any]) -> int:
    queues, released = Queues(tx), 0
    for row in held:
        wake = msgspec.convert(row.wake, Wake)
        entry = entries_by_id(tx, [wake.entry_id or ""]).get(wake.entry_id or "")
        if wake.entry_id and (entry is None or entry.removed_at):
            continue
        try:
            turn = queues.append(msgspec.convert(row.place, Place), wake)
        except BotLimit:
            continue
        released += 1
        seen = (binding_entries.c.entry_id == wake.entry_id) & (binding_entries.c.binding_id == binding.id)
        tx.run(update(binding_entries).where(seen).values(state="accepted", turn_id=turn.id))
        tx.update(
            receipts,
            [{"id": row.receipt_id, "turn_id": turn.id, "reason": msg("Released when its sender was approved")}],
        )
    queues.save()
    return released


def _row(tx: Tx, binding: Binding, native_id: str, status: SenderStatus) -> dict[str, Any]:
    return {
        "id": derived_id(binding.id, native_id),
        "workspace_id": tx.workspace_id,
        "binding_id": binding.id,
        "native_id": native_id,
        "status": status,
        "updated_at": tx.now,
    }


def _show(sender: Any) -> SenderView:
    return {
        "uuid": sender.id,
        "id": sender.native_id,
        "name": sender.name,
        "status": sender.status,
        "agent_uid": sender.uid,
        "binding_name": sender.binding_name,
        "held_messages": sender.held,
        "updated_at": iso(sender.updated_at),
    }
