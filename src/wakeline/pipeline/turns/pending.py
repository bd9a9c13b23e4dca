"""Lists the turns that a daemon connection may claim now."""

from typing import Any

from sqlalchemy import Integer, Select, bindparam, or_, select

from wakeline.common.clock import iso
from wakeline.errors import NotFound
from wakeline.pipeline.turns.workplaces import read_workplaces
from wakeline.store.dialects import among
from wakeline.store.schema.turns import connections, sessions, turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.wire.daemon import ADDRESSED, NOTIFICATION_RECEIVED, PENDING_TURNS_PAGE, PEOPLE_LANE, PendingTurn
from wakeline.workspace.notifications.records import wake_context
from wakeline.workspace.sessions.connections import Presence
from wakeline.workspace.sessions.ordering import fill_page
from wakeline.workspace.sessions.pauses import paused_health

_OWNER = Prepared(select(connections.c.agent_id).where(connections.c.id == bindparam("id")))
_offered: Select[*tuple[Any, ...]] = (
    select(
        *turns.c["id", "session_id", "seq", "attempt", "type", "created_at", "started_at", "data"],
        *sessions.c["cwd", "connection_id", "lane"],
    )
    .select_from(sessions)
    .join(turns, turns.c.id == sessions.c.next_turn_id)
    .where(
        sessions.c.agent_id == bindparam("agent"),
        or_(sessions.c.connection_id.is_(None), ~among(sessions.c.connection_id, "others")),
    )
)
_NEXT_LANE = Prepared(
    select(sessions.c.lane)
    .where(sessions.c.agent_id == bindparam("agent"), sessions.c.lane > bindparam("after"))
    .order_by(sessions.c.lane)
    .limit(1)
)
_DUE = Prepared(
    _offered.where(sessions.c.lane == bindparam("lane"), sessions.c.due_at <= bindparam("now"))
    .order_by(sessions.c.due_at)
    .limit(bindparam("most", type_=Integer))
)
_NEWEST_DUE = Prepared(
    _offered.where(sessions.c.due_at <= bindparam("now"))
    .order_by(sessions.c.due_at.desc())
    .limit(bindparam("most", type_=Integer))
)
_NAMED = Prepared(
    _offered.where(
        turns.c.id == bindparam("turn"),
        sessions.c.id == turns.c.session_id,
        or_(sessions.c.announce_at.is_(None), sessions.c.announce_at <= bindparam("now")),
    )
)


def require_connection(reader: Reader, agent_id: str, connection_id: str) -> None:
    if reader.scalar(_OWNER, id=connection_id) != agent_id:
        raise NotFound("Connection not found; open /api/events/notifications?clientType=… to register one")


def pending_turns(reader: Reader, agent_id: str, connection_id: str, turn_id: str | None) -> list[PendingTurn]:
    require_connection(reader, agent_id, connection_id)
    presence = Presence(reader, [agent_id])
    others = _others(presence, agent_id, connection_id)
    if health := paused_health(reader, agent_id):
        candidates = probe_candidates(reader, agent_id, others)[:1] if health.probe_allowed else []
        return [_offer(row) for row in candidates if turn_id in (None, row.id)]
    if turn_id:
        return [_offer(row) for row in reader.all(_NAMED, agent=agent_id, others=others, now=reader.now, turn=turn_id)]
    lanes, lane = {}, ""
    while lane := reader.scalar(_NEXT_LANE, agent=agent_id, after=lane):
        if due := due_in_lane(reader, presence, agent_id, connection_id, lane, PENDING_TURNS_PAGE):
            lanes[lane] = sorted(due, key=lambda row: row.id)
    oldest_first = dict(sorted(lanes.items(), key=lambda it: it[1][0].id))
    return [_offer(row) for row in fill_page(oldest_first, PENDING_TURNS_PAGE)]


def pending_turns_with_workplaces(
    reader: Reader, agent_id: str, connection_id: str, turn_id: str | None
) -> list[PendingTurn]:
    found = pending_turns(reader, agent_id, connection_id, turn_id)
    workplaces = read_workplaces(reader, [turn.session_id for turn in found])
    for turn in found:
        turn.workplace = workplaces.get(turn.session_id)
    return found


def due_in_lane(
    reader: Reader, presence: Presence, agent_id: str, connection_id: str, lane: str, most: int
) -> list[Any]:
    """Returns the lane's turns that have been due longest, of those that the connection may run."""
    others = _others(presence, agent_id, connection_id)
    return reader.all(_DUE, agent=agent_id, others=others, now=reader.now, lane=lane, most=most)


def _others(presence: Presence, agent_id: str, connection_id: str) -> list[str]:
    return [live for live in presence.live(agent_id) if live != connection_id]


def probe_candidates(reader: Reader, agent_id: str, other_connections: list[str]) -> list[Any]:
    """Returns due turns, those most likely to succeed first: untried ones, then chat messages, then the newest."""
    common = {"agent": agent_id, "others": other_connections, "now": reader.now, "most": PENDING_TURNS_PAGE}
    rows = [*reader.all(_NEWEST_DUE, **common), *reader.all(_DUE, **common, lane=PEOPLE_LANE)]
    return sorted(rows, key=lambda row: (row.started_at or 0, row.type != ADDRESSED, -row.created_at))


def _offer(row: Any) -> PendingTurn:
    notified = row.type == NOTIFICATION_RECEIVED
    return PendingTurn(
        turn_uuid=row.id,
        session_uuid=row.session_id,
        session_id=row.session_id,
        seq=row.seq,
        attempt=row.attempt,
        trigger=row.type,
        created_at=iso(row.created_at),
        wake_context=wake_context(row.data["notification"]) if notified else None,
        operation_payload=None if notified else {"actorEventUuid": row.id, "type": row.type},
        cwd=row.cwd,
        lane=row.lane,
    )
