"""Puts people first for a daemon that claims turns in the order of their offers, as those of the first release do.

While a person waits behind a backlog, such a daemon's claims of machines' turns are refused, so that it drops those
offers and reaches the person's. When it claims that turn, the machines' turns are offered again.
"""

from sqlalchemy import Integer, bindparam, func, select

from wakeline.errors import Conflict
from wakeline.pipeline.turns.pending import due_in_lane
from wakeline.store.schema.turns import connections, sessions
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import MAX_OVERTAKES, PENDING_TURNS_PAGE, PEOPLE_LANE
from wakeline.workspace.sessions.connections import Presence, offer_again
from wakeline.workspace.sessions.records import Session

# A daemon gets through this many turns soon enough, so none of them is refused.
_SHORT_BACKLOG = 8

_machines_due = select(sessions.c.id).where(
    sessions.c.agent_id == bindparam("agent"), sessions.c.due_at <= bindparam("now"), sessions.c.people_waiting == 0
)
_BACKLOG = Prepared(
    select(func.count().label("due")).select_from(_machines_due.limit(bindparam("most", type_=Integer)).subquery())
)
_OVERTAKES = Prepared(select(connections.c.overtakes).where(connections.c.id == bindparam("id")))


def admit_in_order(tx: Tx, presence: Presence, connection_id: str, session: Session) -> None:
    """Raises `Conflict` if the session's turn must let a person's go first."""
    agent_id = session.agent_id
    if tx.scalar(_BACKLOG, agent=agent_id, now=tx.now, most=_SHORT_BACKLOG + 1) <= _SHORT_BACKLOG:
        return
    overtakes = tx.scalar(_OVERTAKES, id=connection_id)
    if session.lane == PEOPLE_LANE:
        tx.update(connections, [{"id": connection_id, "overtakes": overtakes + 1}])
        offer_again(tx, agent_id, most=PENDING_TURNS_PAGE)
    elif overtakes < MAX_OVERTAKES and due_in_lane(tx, presence, agent_id, connection_id, PEOPLE_LANE, 1):
        raise Conflict("A person's turn waits, and goes first")
    elif overtakes:
        tx.update(connections, [{"id": connection_id, "overtakes": 0}])
