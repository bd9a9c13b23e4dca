"""What agents are doing about a board item: waiting, working, or failed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, select

from wakeline.i18n import msg
from wakeline.pipeline.turns.states import outcomes_of
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Reader
from wakeline.workspace.board.views import Entity
from wakeline.workspace.notifications.parties import Party
from wakeline.workspace.sessions.connections import Presence, pauses_of
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Place, Session

_LAST_FINISHED = (
    select(*turns.c["id", "status"])
    .where(turns.c.session_id == bindparam("session"), turns.c.finished_at.is_not(None), turns.c.status != "merged")
    .order_by(turns.c.finished_at.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Work:
    item_uuid: str
    agent: Party
    state: Literal["waiting", "working", "failed"]
    session_id: str
    turn_id: str | None
    reason: str | None = None


def read_work(reader: Reader, pairs: Iterable[tuple[Entity, Party | None]]) -> list[Work]:
    """Leaves out people, and agents with nothing under way whose last turn did not fail."""
    agents = {
        Place.subject(it.uuid or "", item.type, item.uuid).id: it for item, it in pairs if it and it.type == "agent"
    }
    sessions = read_sessions(reader, list(agents)) if agents else []
    waits = _why_they_wait(reader, list({it.agent_id for it in sessions if it.pending}))
    found = (_work(reader, session, agents[session.id], waits) for session in sessions)
    return sorted(filter(None, found), key=lambda work: work.agent.name)


def _work(reader: Reader, session: Session, agent: Party, waits: dict[str, str]) -> Work | None:
    item = session.subject_id or ""
    if session.running_turn_id:
        return Work(item, agent, "working", session.id, session.running_turn_id)
    if session.pending:
        return Work(item, agent, "waiting", session.id, session.next_turn_id, waits.get(session.agent_id))
    last = reader.one(_LAST_FINISHED, session=session.id)
    if last is None or last.status not in ("dead", "interrupted"):
        return None
    state = outcomes_of(reader, [last.id])[last.id]
    if state["name"] not in ("dead", "over_cap"):
        return None
    return Work(item, agent, "failed", session.id, last.id, state["cause"] or state["summary"])


def _why_they_wait(reader: Reader, agent_ids: list[str]) -> dict[str, str]:
    if not agent_ids:
        return {}
    presence = Presence(reader, agent_ids)
    offline = {it: msg("No daemon is running this agent") for it in agent_ids if not presence.live(it)}
    return dict.fromkeys(pauses_of(reader, agent_ids), msg("The agent is paused")) | offline
