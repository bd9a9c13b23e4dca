"""Deleting a binding. Its unfinished work ends visibly; the mirror and the history stay."""

from sqlalchemy import delete, select

from wakeline.bindings.configs import drop_if_unused
from wakeline.bindings.routing import routing_of
from wakeline.outbox.admin import abandon_binding
from wakeline.sessions.queues import Queues
from wakeline.signals.senders import forget_senders
from wakeline.store.schema.signals import bindings
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.transaction import Tx
from wakeline.turns.control import halt

_BATCH = 2000


def delete_binding(tx: Tx, agent_uid: str, name: str) -> bool:
    """Returns False while it has more turns to cancel than one transaction should take; then call it again."""
    binding = routing_of(tx).named(agent_uid, name)
    unfinished = (
        select(turns.c.id)
        .join(sessions, sessions.c.id == turns.c.session_id)
        .where(turns.c.workspace_id == tx.workspace_id, turns.c.status.in_(["pending", "running"]), ~turns.c.stopping)
        .where(sessions.c.binding_id == binding.id)
    )
    queues = Queues(tx)
    halting = queues.load_turns(row.id for row in tx.all(unfinished.limit(_BATCH)))
    for turn in halting.values():
        halt(queues, turn, "Its binding was deleted")
    queues.save()
    if len(halting) == _BATCH:
        return False
    abandon_binding(tx, binding.id)
    forget_senders(tx, binding.id)
    tx.run(delete(bindings).where(bindings.c.id == binding.id))
    drop_if_unused(tx, binding.config_id)
    tx.config_changed()
    tx.touch("bindings")
    return True
