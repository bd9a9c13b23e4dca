"""Lists turns and agents for the admin API and the console."""

from typing import Any, TypedDict

from sqlalchemy import func, select

from wakeline.common.clock import iso
from wakeline.common.states import State
from wakeline.errors import NotFound
from wakeline.pipeline.outbox.admin import OutboxView, rows_of_turn
from wakeline.pipeline.turns.backlogs import Backlog, backlogs_of
from wakeline.pipeline.turns.chains import DelegationView, chain_of
from wakeline.pipeline.turns.decisions import DecisionView, decisions_of
from wakeline.pipeline.turns.states import agent_state, turn_states
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.agents import AgentView, agents_of, find_agent, show_agent
from wakeline.workspace.sessions.connections import ConnectionView, live_connections, pauses_of, show_connection
from wakeline.workspace.sessions.digests import tally_of
from wakeline.workspace.sessions.pauses import Pause, PauseReason
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Attempt, TurnStatus

_MAX_OUTBOX_ROWS = 500
_WITH_AGENT = select(turns, select(agents.c.uid).where(agents.c.id == turns.c.agent_id).scalar_subquery().label("uid"))


class AttemptView(TypedDict):
    number: int
    connection_uuid: str | None
    outcome: str
    detail: str | None
    usage: dict[str, Any] | None
    started_at: str | None
    ended_at: str


class TurnView(TypedDict):
    uuid: str
    status: TurnStatus
    state: State
    agent_uid: str | None
    session_uuid: str
    seq: int
    type: str
    entry_uuid: str | None
    attempt: int
    reason: str | None
    stopping: bool
    merged_into: str | None
    digest_count: int | None
    attempts: list[AttemptView]
    usage: dict[str, Any] | None
    created_at: str
    not_before: str
    started_at: str | None
    finished_at: str | None


class TurnDetail(TurnView):
    outbox: list[OutboxView]
    outbox_cursor: str | None
    decisions: list[DecisionView]
    delegations: list[DelegationView]
    """The whole chain that the turn is part of."""


class PauseView(TypedDict):
    reason: PauseReason
    detail: str | None
    since: str
    probe_at: str | None


class AgentStatus(AgentView):
    state: State
    online: bool
    connections: list[ConnectionView]
    pause: PauseView | None
    pending_turns: int
    running_turns: int
    queue: Backlog | None


def list_turns(
    reader: Reader, workspace_id: str, agent_uid: str | None, status: TurnStatus | None, paging: Paging
) -> Page[TurnView]:
    query = _WITH_AGENT.where(turns.c.workspace_id == workspace_id)
    if agent_uid:
        agent = find_agent(reader, workspace_id, agent_uid)
        if agent is None:
            return Page([], None)
        query = _WITH_AGENT.where(turns.c.agent_id == agent.id)
    if status:
        query = query.where(turns.c.status == status)
    page = read_page(reader, query, turns.c.id, paging)
    states, counts = turn_states(reader, page.items), _digest_counts(reader, page.items)
    return page.shown(lambda turn: _show_turn(turn, states[turn.id], counts.get(turn.id)))


def get_turn(reader: Reader, workspace_id: str, turn_id: str, outbox_cursor: str | None = None) -> TurnDetail:
    """Returns a turn with the latest page of its outbox rows, oldest first."""
    turn = reader.one(_WITH_AGENT.where(turns.c.workspace_id == workspace_id, turns.c.id == turn_id))
    if turn is None:
        raise NotFound("Turn not found")
    sent = rows_of_turn(reader, turn_id, Paging(_MAX_OUTBOX_ROWS, outbox_cursor))
    shown = _show_turn(turn, turn_states(reader, [turn])[turn.id], _digest_counts(reader, [turn]).get(turn.id))
    return {
        **shown,
        "outbox": sent.items[::-1],
        "outbox_cursor": sent.next_cursor,
        "decisions": decisions_of(reader, turn_id),
        "delegations": chain_of(reader, turn),
    }


def list_agents(reader: Reader, workspace_id: str, paging: Paging) -> Page[AgentStatus]:
    page = read_page(reader, agents_of(workspace_id), agents.c.id, paging)
    return Page(show_agents(reader, workspace_id, page.items), page.next_cursor)


def show_agents(reader: Reader, workspace_id: str, found: list[Any]) -> list[AgentStatus]:
    online = live_connections(reader, [agent.id for agent in found])
    pauses = pauses_of(reader, [agent.id for agent in found])
    busy = select(turns.c.agent_id, func.count()).where(
        turns.c.workspace_id == workspace_id, turns.c.status == "running"
    )
    running = dict(reader.all(busy.group_by(turns.c.agent_id)))
    queues = backlogs_of(reader, [agent.id for agent in found])

    def show(agent: Any) -> AgentStatus:
        connections = [show_connection(it) for it in online if it.agent_id == agent.id]
        pause = _show_pause(pauses[agent.id]) if agent.id in pauses else None
        return {
            **show_agent(agent),
            "state": agent_state(bool(connections), pauses.get(agent.id)),
            "online": bool(connections),
            "connections": connections,
            "pause": pause,
            "pending_turns": agent.pending_turns,
            "running_turns": running.get(agent.id, 0),
            "queue": queues.get(agent.id),
        }

    return [show(agent) for agent in found]


def _show_pause(pause: Pause) -> PauseView:
    return {"reason": pause.reason, "detail": pause.detail, "since": iso(pause.since), "probe_at": iso(pause.probe_at)}


def _digest_counts(reader: Reader, found: list[Any]) -> dict[str, int]:
    digests = [turn for turn in found if turn.digest is not None]
    sessions = {it.id: it for it in read_sessions(reader, {turn.session_id for turn in digests})}
    return {turn.id: tally.count for turn in digests if (tally := tally_of(sessions[turn.session_id], turn))}


def _show_turn(turn: Any, state: State, digest_count: int | None) -> TurnView:
    return {
        "uuid": turn.id,
        "status": turn.status,
        "state": state,
        "agent_uid": turn.uid,
        "session_uuid": turn.session_id,
        "seq": turn.seq,
        "type": turn.type,
        "entry_uuid": turn.entry_id,
        "attempt": turn.attempt,
        "reason": turn.reason,
        "stopping": turn.stopping,
        "merged_into": turn.merged_into,
        "digest_count": digest_count,
        "attempts": [_show_attempt(attempt) for attempt in turn.attempts or ()],
        "usage": turn.attempts[-1]["usage"] if turn.attempts else None,
        "created_at": iso(turn.created_at),
        "not_before": iso(turn.not_before),
        "started_at": iso(turn.started_at),
        "finished_at": iso(turn.finished_at),
    }


def _show_attempt(attempt: Attempt) -> AttemptView:
    return {
        "number": attempt["number"],
        "connection_uuid": attempt["connection_id"],
        "outcome": attempt["outcome"],
        "detail": attempt["detail"],
        "usage": attempt["usage"],
        "started_at": iso(attempt["started_at"]),
        "ended_at": iso(attempt["ended_at"]),
    }
