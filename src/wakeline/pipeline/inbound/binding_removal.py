"""Deletes a binding and ends its unfinished turns, replies and triggers. The mirror and the history stay."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Table, delete, select

from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.pipeline.outbox.admin import abandon_stages
from wakeline.pipeline.turns.control import halt_stages, stop_delegations_asked_in
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings, holds, senders
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions
from wakeline.store.slices import WORKSPACE, BulkWrite, Stage, Subject, drain_stage, scan_stage
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.configs import drop_if_unused
from wakeline.workspace.bindings.routing import Binding, Routing, routing_of
from wakeline.workspace.identity.workspaces import first_unwritten_id

_MAX_NAMED = 20
_REASON = msg("Its binding was deleted")


async def delete_binding(store: Store, workspace_id: str, agent_uid: str, name: str) -> None:
    """Deletes a binding. Raises `Conflict` while another binding or a trigger delivers through it."""

    # Scanning the workspace's triggers is slow, so it is done outside the lock. Only newer ones are read under it.
    def look(reader: Reader) -> tuple[list[str], str]:
        binding = Routing(reader, workspace_id).named(agent_uid, name)
        return _delivering_triggers(reader, binding, ""), first_unwritten_id(reader, workspace_id)

    await store.write(workspace_id, _delete_unless_depended_on, agent_uid, name, *await store.read(look))


def delete_bindings_now(tx: Tx, deleted: list[Binding]) -> None:
    """Deletes several bindings within a larger write. They may deliver through each other."""
    for binding in deleted:
        _require_unneeded(tx, binding, _delivering_triggers(tx, binding, ""), deleted)
    if deleted:
        _delete(tx, deleted)


def drop_bindings(tx: Tx, dropped: list[Binding]) -> None:
    """Deletes only the bindings' rows and unused configs.

    The caller must then run the stages of `clear_binding_stages`.
    """
    tx.run(delete(bindings).where(among(bindings.c.id, "ids")), ids=[binding.id for binding in dropped])
    for binding in dropped:
        record(tx, "binding.removed", binding.id, binding.full_name)
    for config_id in {binding.config_id for binding in dropped}:
        drop_if_unused(tx, config_id)
    tx.config_changed()
    tx.touch("bindings")


def clear_binding_stages() -> list[Stage]:
    """Returns bulk write stages that clear the outbox rows and senders of the binding ids in `subject["bindings"]`."""
    their_senders = select(senders.c.id).where(among(senders.c.binding_id, "bindings"))
    return [*abandon_stages(among(outbox.c.binding_id, "bindings")), drain_stage(their_senders, _forget_senders)]


def cancel_trigger_stages(whose: Callable[[Table], ColumnElement[bool]]) -> list[Stage]:
    return [
        scan_stage(
            select(table.c.id).where(table.c.workspace_id == WORKSPACE),
            whose(table) & table.c.ended_at.is_(None),
            partial(_cancel_triggers, table),
        )
        for table in (callbacks, schedules)
    ]


def _delete_unless_depended_on(tx: Tx, agent_uid: str, name: str, triggers: list[str], seen_until: str) -> None:
    binding = routing_of(tx).named(agent_uid, name)
    _require_unneeded(tx, binding, triggers + _delivering_triggers(tx, binding, seen_until), [binding])
    _delete(tx, [binding])


def _delete(tx: Tx, deleted: list[Binding]) -> None:
    ids = [binding.id for binding in deleted]
    drop_bindings(tx, deleted)
    stop_delegations_asked_in(tx, lambda session: session.binding_id in ids, _REASON)
    _CLEAR_BINDING.begin(tx, bindings=ids)


def _require_unneeded(tx: Tx, binding: Binding, triggers: list[str], deleted: list[Binding]) -> None:
    going = {it.id for it in deleted}
    siblings = (it for it in routing_of(tx).by_id.values() if it.agent_id == binding.agent_id and it.id not in going)
    names = [f"binding {it.name}" for it in siblings if (to := it.rules.deliver_to) and to.binding == binding.name]
    names += dict.fromkeys(triggers)
    if names:
        listed = ", ".join(names[:_MAX_NAMED]) + (", …" if len(names) > _MAX_NAMED else "")
        raise Conflict(
            msg("These deliver through this binding, so redirect or remove them first: {listed}", listed=listed)
        )


def _delivering_triggers(reader: Reader, binding: Binding, after: str) -> list[str]:
    names = []
    for kind, table in (("schedule", schedules), ("callback", callbacks)):
        its_own = (table.c.workspace_id == binding.workspace_id) & (table.c.binding_id == binding.id)
        live = select(table.c.id, table.c.place).where(its_own, table.c.id > after, table.c.ended_at.is_(None))
        names += [f"{kind} {row.id}" for row in reader.all(live.order_by(table.c.id)) if row.place["deliver_to"]]
    return names


def _cancel_triggers(table: Table, tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    tx.update(table, [{"id": row.id, "status": "cancelled", "ended_at": tx.now, "due_at": None} for row in rows])
    tx.touch("triggers")


def _forget_senders(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    ids = [row.id for row in rows]
    tx.run(delete(holds).where(among(holds.c.sender_id, "ids")), ids=ids)
    tx.run(delete(senders).where(among(senders.c.id, "ids")), ids=ids)


_CLEAR_BINDING = BulkWrite(
    "clear binding",
    *halt_stages(among(sessions.c.binding_id, "bindings"), _REASON, "running", "pending", "running"),
    *clear_binding_stages(),
    *cancel_trigger_stages(lambda table: among(table.c.binding_id, "bindings")),
)
