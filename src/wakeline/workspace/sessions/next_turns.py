"""Chooses the next turn of each idle session, and pushes its wake to the daemons."""

from collections.abc import Iterable

from sqlalchemy import Select, select, union_all

from wakeline.store.dialects import listed
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.daemon import Control
from wakeline.workspace.events import audiences
from wakeline.workspace.sessions.connections import ANNOUNCE_JOB, Presence
from wakeline.workspace.sessions.ordering import Head, due_time, first_in_line, lane_of
from wakeline.workspace.sessions.pauses import NOTICE_AFTER, probe_with_new_turn
from wakeline.workspace.sessions.records import Session, Turn

DEADLINE_JOB = "deadlines"


def _heads(ambient: bool) -> Select[*tuple[object, ...]]:
    waiting, idle = turns.alias("waiting"), listed("ids")
    first = (
        select(waiting.c.id)
        .where(waiting.c.session_id == idle.c.value, waiting.c.ambient == ambient, waiting.c.position.is_not(None))
        .order_by(waiting.c.position)
        .limit(1)
        .correlate(idle)
        .scalar_subquery()
    )
    return select_as(Head, turns).select_from(idle).join(turns, turns.c.id == first)


_HEADS = Prepared(union_all(_heads(False), _heads(True)), Head)


def read_heads(reader: Reader, session_ids: list[str]) -> list[Head]:
    return reader.all(_HEADS, ids=session_ids) if session_ids else []


def push_wake(
    tx: Tx, connection_ids: list[str], session_id: str, turn_id: str, attempt: int, cwd: str | None, lane: str | None
) -> None:
    for connection_id in connection_ids:
        wake = Control(
            command="deliver_turn",
            target_connection_uuid=connection_id,
            turn_uuid=turn_id,
            session_id=session_id,
            attempt=attempt,
            cwd=cwd,
            lane=lane,
        )
        tx.emit(audiences.connection(connection_id), wake)


def choose_next(tx: Tx, idle: list[Session], new_turns: Iterable[Turn], presence: Presence) -> None:
    """`idle` are sessions with turns waiting and none running. Their turns must have been saved."""
    now = tx.now
    newest_held: dict[str, int] = {}
    for session, head in zip(idle, _first_turns(tx, idle, new_turns), strict=True):
        lane = lane_of(session, head)
        offered = (session.next_turn_id, session.lane, session.announce_at) == (head.id, lane, None)
        session.next_turn_id, session.lane = head.id, lane
        session.due_at = due_at = due_time(session, head)
        session.announce_at = None
        # With no daemon connected, the next one to register schedules the announcement.
        if not presence.is_connected(session.agent_id):
            continue
        if due_at > now:
            session.announce_at = due_at
            tx.wake_job(ANNOUNCE_JOB, due_at)
        elif not presence.takes_turns(session.agent_id):
            newest_held[session.agent_id] = max(head.created_at, newest_held.get(session.agent_id, 0))
        elif not offered:
            targets = presence.to_offer(session.agent_id, session.connection_id)
            push_wake(tx, targets, session.id, head.id, head.attempt, session.cwd, lane)
    for agent_id, created_at in newest_held.items():
        probe_with_new_turn(tx, agent_id, created_at)
        tx.wake_job(DEADLINE_JOB, now + NOTICE_AFTER)


def _first_turns(tx: Tx, idle: list[Session], new_turns: Iterable[Turn]) -> list[Head | Turn]:
    newest = {turn.session_id: turn for turn in new_turns if turn.status == "pending"}
    heads: dict[str, list[Head]] = {}
    for head in read_heads(tx, [it.id for it in idle if it.pending > 1 or it.id not in newest]):
        heads.setdefault(head.session_id, []).append(head)
    return [first_in_line(it, heads[it.id], tx.now) if it.id in heads else newest[it.id] for it in idle]
