"""Pauses an agent whose turns fail in several sessions, until a probe (one trial turn) succeeds.

Failures in a single session are blamed on its turns instead.
"""

from sqlalchemy import delete, select

from wakeline.common.backoff import backoff
from wakeline.common.clock import SECOND
from wakeline.i18n import msg
from wakeline.pipeline.turns.pending import probe_candidates
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import agent_health, turns
from wakeline.store.transaction import Tx
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.connections import Presence, offer_again
from wakeline.workspace.sessions.next_turns import push_wake
from wakeline.workspace.sessions.pauses import NOTICE_AFTER, Failure, Health, read_health, save_health
from wakeline.workspace.sessions.queues import DEADLINE_JOB, Queues
from wakeline.workspace.sessions.records import Attempt, Turn

# The agent is paused after this many incidents in a row, if they span more than one session.
_INCIDENTS_TO_PAUSE = 5
_MOST_FAILURES_KEPT = 100
_LONGEST_PROBE_WAIT = 20 * SECOND


class Outages:
    """Updates agents' health from the attempts that end in one transaction."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._tx = queues.tx
        self._health: dict[str, Health | None] = {}
        self._changed: set[str] = set()
        self._resumed: set[str] = set()
        self._paused: dict[str, Health] = {}

    def note_success(self, agent_id: str) -> None:
        if (health := self._health_of(agent_id)) and health.pause_reason != "admin":
            self._health[agent_id] = None
            self._changed.add(agent_id)
            self._paused.pop(agent_id, None)
            if health.pause_reason:
                self._resumed.add(agent_id)

    def excuses(self, turn: Turn, attempt: Attempt, incident: str) -> bool:
        """Records a failure. Returns True if the agent is blamed for it, in which case the turn loses no attempt."""
        health = self._health_of(turn.agent_id) or Health(turn.agent_id, turn.workspace_id)
        if health.pause_reason == "admin":
            return False
        # Each turn counts once, or a few turns that always fail would pause a healthy agent with every retry.
        if not health.pause_reason and any(earlier.get("counted") for earlier in turn.attempts or ()):
            return False
        self._health[health.id] = health
        self._changed.add(health.id)
        if not health.pause_reason:
            attempt["counted"] = True
            failure = Failure(turn_id=turn.id, session_id=turn.session_id, incident=incident)
            health.failures = [*health.failures, failure][-_MOST_FAILURES_KEPT:]
            if not _shows_outage(health.failures):
                return False
            self._pause(health)
        health.pause_detail = (attempt["detail"] or attempt["outcome"])[:500]
        return True

    def save(self) -> None:
        """Writes the agents' health. Call it before saving the queues, so that they push no wake to a paused agent."""
        tx = self._tx
        for agent_id in self._changed:
            if health := self._health[agent_id]:
                save_health(tx, health)
            else:
                _forget(tx, agent_id)
        self._changed.clear()

    def announce(self) -> None:
        """Announces pauses and resumptions. Call it after saving the queues."""
        for agent_id in self._resumed - self._paused.keys():
            _announce_resumption(self._tx, agent_id)
        for health in self._paused.values():
            _announce_pause(self._tx, health)

    def _health_of(self, agent_id: str) -> Health | None:
        if agent_id not in self._health:
            self._health[agent_id] = read_health(self._tx, [agent_id]).get(agent_id)
        return self._health[agent_id]

    def _pause(self, health: Health) -> None:
        now = self._tx.now
        health.pause_reason, health.paused_at, health.probed_at = "failing", now, now
        health.probe_at = now + _probe_wait(0)
        self._paused[health.id] = health
        for turn in self._queues.load_turns(failure["turn_id"] for failure in health.failures).values():
            if turn.status in ("pending", "running"):
                turn.last_attempt = turn.attempt + self._tx.settings.turn_attempts - 1
                turn.not_before = min(turn.not_before, now)
                self._queues.changed(turn)
                self._queues.touch(self._queues.session_of(turn))


def forget_counted_failures(turn: Turn) -> None:
    """Clears a dead turn's `counted` marks, so that its failures count again if it is retried."""
    for attempt in turn.attempts or ():
        attempt.pop("counted", None)


def offer_probes(tx: Tx, agent_ids: list[str]) -> None:
    """Offers one turn of each paused agent as a probe. An agent with no turns left is resumed."""
    presence = Presence(tx, agent_ids)
    for health in read_health(tx, agent_ids).values():
        if health.probe_at is None or health.probe_at > tx.now:
            continue
        if not _has_work(tx, health.id):
            end_pause(tx, health.id)
            continue
        health.probes += 1
        health.probe_allowed, health.probe_at = True, tx.now + _probe_wait(health.probes)
        save_health(tx, health)
        for row in probe_candidates(tx, health.id, [])[:1]:
            targets = presence.to_offer(health.id, row.connection_id)
            push_wake(tx, targets, row.session_id, row.id, row.attempt, row.cwd, row.lane)


def end_pause(tx: Tx, agent_id: str) -> None:
    _forget(tx, agent_id)
    _announce_resumption(tx, agent_id)


def _shows_outage(failures: list[Failure]) -> bool:
    incidents, session_ids = {it["incident"] for it in failures}, {it["session_id"] for it in failures}
    return len(incidents) >= _INCIDENTS_TO_PAUSE and len(session_ids) > 1


def _probe_wait(probes: int) -> int:
    return round(backoff(probes + 1, first=SECOND, longest=_LONGEST_PROBE_WAIT, jitter=0))


def _has_work(tx: Tx, agent_id: str) -> bool:
    running = select(turns.c.id).where(turns.c.workspace_id == tx.workspace_id, turns.c.status == "running")
    return bool(
        tx.scalar(select(agents.c.pending_turns).where(agents.c.id == agent_id))
        or tx.scalar(running.where(turns.c.agent_id == agent_id).limit(1))
    )


def _forget(tx: Tx, agent_id: str) -> None:
    tx.run(delete(agent_health).where(agent_health.c.id == agent_id))


def _announce_pause(tx: Tx, health: Health) -> None:
    name = tx.scalar(select(agents.c.name).where(agents.c.id == health.id))
    message = msg(
        "{count} turns failed in a row, in several sessions, so it is paused. Its turns are kept, and it "
        "resumes by itself once one succeeds. Last cause: {detail}",
        count=len(health.failures),
        detail=health.pause_detail,
    )
    notify_admins(tx, "daemon_paused", entity_type="agent", entity_id=health.id, title=name, message=message)
    tx.note("agent_paused", agent=health.id, reason=health.pause_reason)
    tx.wake_job(DEADLINE_JOB, tx.now + NOTICE_AFTER)
    tx.touch("agents")


def _announce_resumption(tx: Tx, agent_id: str) -> None:
    offer_again(tx, agent_id)
    tx.note("agent_resumed", agent=agent_id)
    tx.touch("agents")
