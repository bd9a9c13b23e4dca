"""Shows the delegations that one request has led to, for the trace."""

from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clipping import shorten
from wakeline.common.clock import iso
from wakeline.store.dialects import among
from wakeline.store.schema.identity import agents
from wakeline.store.transaction import Reader
from wakeline.workspace.sessions.delegations import Delegation, DelegationStatus, chain_from, root_of

_SHOWN_LENGTH = 2000


class DelegationView(TypedDict):
    uuid: str
    agent_uid: str
    status: DelegationStatus
    text: str
    depth: int
    asking_turn_uuid: str
    turn_uuid: str
    """The other agent's first turn."""
    result_turn_uuid: str | None
    """The turn that the result woke in the asking session."""
    created_at: str


def chain_of(reader: Reader, turn: Any) -> list[DelegationView]:
    """The whole chain, oldest first, from any turn in it."""
    return show_delegations(reader, chain_from(reader, root_of(turn)))


def show_delegations(reader: Reader, found: list[Delegation]) -> list[DelegationView]:
    named = select(agents.c.id, agents.c.uid).where(among(agents.c.id, "ids"))
    uids = dict(reader.all(named, ids=[it.agent_id for it in found])) if found else {}
    return [
        DelegationView(
            uuid=it.id,
            agent_uid=uids[it.agent_id],
            status=it.status,
            text=shorten(it.text, _SHOWN_LENGTH),
            depth=it.depth,
            asking_turn_uuid=it.asking_turn_id,
            turn_uuid=it.turn_id,
            result_turn_uuid=it.result_turn_id,
            created_at=iso(it.created_at),
        )
        for it in found
    ]
