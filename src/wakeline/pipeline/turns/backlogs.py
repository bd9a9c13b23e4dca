"""Sums up an agent's queue for `/status`, `doctor` and the console: its length, its age and why it waits."""

from collections.abc import Collection
from typing import TypedDict

from sqlalchemy import select

from wakeline.common.clock import MINUTE, SECOND
from wakeline.common.states import State
from wakeline.pipeline.turns.states import turn_states
from wakeline.store.dialects import among
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.workspace.sessions.queues import read_turns

# A queue that is this long or this old is worth a warning, even if it only waits for a slot.
_LONG = 100
_OLD = 10 * MINUTE

_oldest = select(turns.c.id).where(turns.c.agent_id == agents.c.id, turns.c.position.is_not(None))
_QUEUES = Prepared(
    select(agents.c.pending_turns, _oldest.order_by(turns.c.id).limit(1).scalar_subquery().label("oldest_id")).where(
        among(agents.c.id, "ids"), agents.c.pending_turns > 0
    )
)


class Backlog(TypedDict):
    length: int
    age_s: int
    """How long ago the oldest waiting turn was caused."""
    state: State
    """Why that turn waits."""


def backlogs_of(reader: Reader, agent_ids: Collection[str]) -> dict[str, Backlog]:
    """Leaves out the agents for which nothing waits."""
    lengths = {row.oldest_id: row.pending_turns for row in reader.all(_QUEUES, ids=list(agent_ids)) if row.oldest_id}
    oldest = read_turns(reader, lengths)
    states, found = turn_states(reader, oldest), dict[str, Backlog]()
    for turn in oldest:
        length, age, state = lengths[turn.id], max(reader.now - turn.created_at, 0), states[turn.id]
        if state["tone"] == "busy" and (length >= _LONG or age >= _OLD):
            state["tone"] = "warn"
        found[turn.agent_id] = {"length": length, "age_s": age // SECOND, "state": state}
    return found
