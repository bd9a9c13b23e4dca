"""Removes an agent. Its unfinished work is cancelled with a reason; what it wrote and its history are kept."""

from typing import Any

from sqlalchemy import bindparam, exists, select

from wakeline.i18n import msg
from wakeline.pipeline.inbound.binding_removal import cancel_trigger_stages, clear_binding_stages, drop_bindings
from wakeline.pipeline.outbox.cards import close_card, open_cards
from wakeline.pipeline.turns.control import halt_stages, stop_delegations_asked_in
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.turns import sessions
from wakeline.store.slices import BulkWrite, Subject, scan_stage
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import read_bindings_of
from wakeline.workspace.identity.agents import get_agent, retire_agent
from wakeline.workspace.sessions.delegations import open_delegations, review_delegation

_REASON = msg("Its agent was removed")
_ITS_SESSION = sessions.c.agent_id == bindparam("agent")
_ASKING = select(cards.c.open_in).where(cards.c.open_in.is_not(None))
_SESSIONS_WITH_CARDS_AT_ONCE = 10


def remove_agent(tx: Tx, uid: str) -> None:
    agent = get_agent(tx, tx.workspace_id, uid)
    its_bindings = read_bindings_of(tx, agent.id)
    drop_bindings(tx, its_bindings)
    retire_agent(tx, agent)
    stop_delegations_asked_in(tx, lambda session: session.agent_id == agent.id, _REASON)
    for delegation in open_delegations(tx):
        if delegation.agent_id == agent.id:  # It may have no turn to cancel, if it was waiting for a further agent.
            review_delegation(tx, delegation.id)
    _CLEAR_AGENT.begin(tx, agent=agent.id, bindings=[binding.id for binding in its_bindings])


def _expire_cards(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    for card in open_cards(tx, {row.open_in for row in rows}):
        close_card(tx, card, "expired")


# Triggers and answers to cards queue turns, so they end before the waiting turns are cancelled.
_CLEAR_AGENT = BulkWrite(
    "clear agent",
    *halt_stages(_ITS_SESSION, _REASON, "running"),
    *cancel_trigger_stages(lambda table: table.c.agent_id == bindparam("agent")),
    scan_stage(
        _ASKING,
        exists().where(sessions.c.id == cards.c.open_in, _ITS_SESSION),
        _expire_cards,
        _SESSIONS_WITH_CARDS_AT_ONCE,
    ),
    *halt_stages(_ITS_SESSION, _REASON, "pending", "running"),
    *clear_binding_stages(),
)
