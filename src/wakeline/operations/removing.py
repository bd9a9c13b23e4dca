"""Removing an agent. Its unfinished work ends visibly; what it wrote and its history stay."""

from sqlalchemy import select

from wakeline.bindings.routing import routing_of
from wakeline.identity.agents import get_agent, retire_agent
from wakeline.outbox.cards import close_card, open_cards
from wakeline.signals.unbinding import dismantle_binding
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.schema.turns import sessions
from wakeline.store.transaction import Tx
from wakeline.triggers.callbacks import cancel_callback
from wakeline.triggers.records import LIVE
from wakeline.triggers.schedules import cancel_schedule
from wakeline.turns.control import halt_sessions


def remove_agent(tx: Tx, uid: str) -> bool:
    """Returns False while it has more turns to cancel than one transaction should take; then call it again."""
    agent = get_agent(tx, tx.workspace_id, uid)
    if not halt_sessions(tx, sessions.c.agent_id == agent.id, "Its agent was removed"):
        return False
    for table, cancel in ((callbacks, cancel_callback), (schedules, cancel_schedule)):
        its_own = (table.c.workspace_id == tx.workspace_id) & (table.c.agent_id == agent.id)
        for trigger in tx.all(select(table.c.id).where(its_own, table.c.status.in_(LIVE))):
            cancel(tx, trigger.id)
    _expire_cards(tx, agent.id)
    for binding in [it for it in routing_of(tx).by_id.values() if it.agent_id == agent.id]:
        dismantle_binding(tx, binding)
    retire_agent(tx, agent)
    return True


def _expire_cards(tx: Tx, agent_id: str) -> None:
    """An answer to one would queue a turn that nobody can run."""
    asking = select(sessions.c.id).join(cards, cards.c.open_in == sessions.c.id)
    found = tx.all(asking.where(cards.c.open_in.is_not(None), sessions.c.agent_id == agent_id))
    for card in open_cards(tx, {row.id for row in found}):
        close_card(tx, card, "expired")
