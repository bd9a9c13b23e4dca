"""Deleting a binding. Its unfinished work ends visibly; the mirror and the history stay."""

from sqlalchemy import delete, update

from wakeline.bindings.configs import drop_if_unused
from wakeline.bindings.routing import routing_of
from wakeline.outbox.admin import abandon_binding
from wakeline.signals.senders import forget_senders
from wakeline.store.schema.signals import bindings
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions
from wakeline.store.transaction import Tx
from wakeline.turns.control import halt_sessions


def delete_binding(tx: Tx, agent_uid: str, name: str) -> bool:
    """Returns False while it has more turns to cancel than one transaction should take; then call it again."""
    binding = routing_of(tx).named(agent_uid, name)
    if not halt_sessions(tx, sessions.c.binding_id == binding.id, "Its binding was deleted"):
        return False
    abandon_binding(tx, binding.id)
    forget_senders(tx, binding.id)
    _cancel_triggers(tx, binding.id)
    tx.run(delete(bindings).where(bindings.c.id == binding.id))
    drop_if_unused(tx, binding.config_id)
    tx.config_changed()
    tx.touch("bindings")
    return True


def _cancel_triggers(tx: Tx, binding_id: str) -> None:
    for table in (callbacks, schedules):
        its_own = (table.c.workspace_id == tx.workspace_id) & (table.c.binding_id == binding_id)
        live = update(table).where(its_own, table.c.ended_at.is_(None))
        tx.run(live.values(status="cancelled", ended_at=tx.now, due_at=None))
    tx.touch("triggers")
