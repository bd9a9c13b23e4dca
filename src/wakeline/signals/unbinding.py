"""Deleting a binding. Its unfinished work ends visibly; the mirror and the history stay."""

from sqlalchemy import ColumnElement, Table, delete, select, update

from wakeline.bindings.configs import drop_if_unused
from wakeline.bindings.routing import Binding, routing_of
from wakeline.errors import Conflict
from wakeline.outbox.admin import abandon_binding
from wakeline.signals.senders import forget_senders
from wakeline.store.schema.signals import bindings
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions
from wakeline.store.transaction import Tx
from wakeline.turns.control import halt_sessions

_MAX_NAMED = 20


def delete_binding(tx: Tx, agent_uid: str, name: str) -> bool:
    """As `dismantle_binding`, but refused while anything else delivers through it."""
    binding = routing_of(tx).named(agent_uid, name)
    refuse_if_depended_on(tx, binding)
    return dismantle_binding(tx, binding)


def refuse_if_depended_on(tx: Tx, binding: Binding) -> None:
    siblings = (it for it in routing_of(tx).by_id.values() if it.agent_id == binding.agent_id and it.id != binding.id)
    names = [f"binding {it.name}" for it in siblings if (to := it.rules.deliver_to) and to.binding == binding.name]
    for kind, table in (("schedule", schedules), ("callback", callbacks)):
        live = select(table.c.id, table.c.place).where(_live_triggers(table, binding)).order_by(table.c.id)
        names += [f"{kind} {row.id}" for row in tx.all(live) if row.place["deliver_to"]]
    if names:
        listed = ", ".join(names[:_MAX_NAMED]) + (", …" if len(names) > _MAX_NAMED else "")
        raise Conflict(f"These deliver through this binding, so redirect or remove them first: {listed}")


def dismantle_binding(tx: Tx, binding: Binding) -> bool:
    """Returns False while it has more turns to cancel than one transaction should take; then call it again."""
    if not halt_sessions(tx, sessions.c.binding_id == binding.id, "Its binding was deleted"):
        return False
    abandon_binding(tx, binding.id)
    forget_senders(tx, binding.id)
    _cancel_triggers(tx, binding)
    tx.run(delete(bindings).where(bindings.c.id == binding.id))
    drop_if_unused(tx, binding.config_id)
    tx.config_changed()
    tx.touch("bindings")
    return True


def _live_triggers(table: Table, binding: Binding) -> ColumnElement[bool]:
    its_own = (table.c.workspace_id == binding.workspace_id) & (table.c.binding_id == binding.id)
    return its_own & table.c.ended_at.is_(None)


def _cancel_triggers(tx: Tx, binding: Binding) -> None:
    for table in (callbacks, schedules):
        live = update(table).where(_live_triggers(table, binding))
        tx.run(live.values(status="cancelled", ended_at=tx.now, due_at=None))
    tx.touch("triggers")
