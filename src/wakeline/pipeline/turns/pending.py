"""Lists the turns that a daemon connection may claim now."""

from typing import Any

from sqlalchemy import Integer, Select, bindparam, or_, select

from wakeline.common.clock import iso
from wakeline.errors import NotFound
from wakeline.store.dialects import among
from wakeline.store.schema.turns import connections, sessions, turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.wire.daemon import ADDRESSED, NOTIFICATION_RECEIVED, PENDING_TURNS_PAGE, PendingTurn
from wakeline.workspace.notifications.records import wake_context
from wakeline.workspace.sessions.connections import Presence
from wakeline.workspace.sessions.pauses import paused_health

_OWNER = Prepared(select(connections.c.agent_id).where(connections.c.id == bindparam("id")))
_offered: Select[*tuple[Any, ...]] = (
    select(
        *turns.c["id", "session_id", "seq", "attempt", "type", "created_at", "started_at", "data"],
        *sessions.c["cwd", "connection_id"],
    )
    .select_from(sessions)
    .join(turns, turns.c.id == sessions.c.next_turn_id)
    .where(
        sessions.c.agent_id == bindparam("agent"),
        or_(sessions.c.connection_id.is_(None), ~among(sessions.c.connection_id, "others")),
    )
)
_DUE = Prepared(
    _offered.where(sessions.c.due_at <= bindparam("now"))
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
    others = [live for live in Presence(reader, [agent_id]).live(agent_id) if live != connection_id]
    if health := paused_health(reader, agent_id):
        candidates = probe_candidates(reader, agent_id, others)[:1] if health.probe_allowed else []
        return [_offer(row) for row in candidates if turn_id in (None, row.id)]
    common = {"agent": agent_id, "others": others, "now": reader.now}
    rows = (
        reader.all(_NAMED, **common, turn=turn_id) if turn_id else reader.all(_DUE, **common, most=PENDING_TURNS_PAGE)
    )
    return [_offer(row) for row in sorted(rows, key=lambda row: row.id)]


def probe_candidates(reader: Reader, agent_id: str, other_connections: list[str]) -> list[Any]:
    """Returns due turns, those most likely to succeed first: untried ones, then chat messages, then the newest."""
    rows = reader.all(_NEWEST_DUE, agent=agent_id, others=other_connections, now=reader.now, most=PENDING_TURNS_PAGE)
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
    )
