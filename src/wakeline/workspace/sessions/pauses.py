"""Stores agents' health and pauses, and schedules probes: single turns that test whether a paused agent works."""

from collections.abc import Collection
from typing import Literal, TypedDict

from msgspec import Struct, field

from wakeline.common.clock import SECOND
from wakeline.store.dialects import among
from wakeline.store.schema.turns import agent_health
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx

PROBE_JOB = "probes"

NOTICE_AFTER = 5 * SECOND
"""How long a pause lasts before waiting people are told, since the first probes often end it."""

_SHORTEST_PROBE_GAP = 2 * SECOND

PauseReason = Literal["failing", "daemon_paused", "admin"]


class Pause(Struct, frozen=True):
    reason: PauseReason
    detail: str
    """The cause, shown only to admins because it may quote the agent's output."""
    since: int
    probe_at: int | None = None


class Failure(TypedDict):
    turn_id: str
    session_id: str
    incident: str
    """The turn's id or, for a lost lease, the connection's id, so that one daemon crash counts as one incident."""


class Health(Struct):
    """An agent's recent failures and its pause. An agent that has neither has no row."""

    id: str
    workspace_id: str
    failures: list[Failure] = field(default_factory=list)
    """The failures since the agent's last success."""
    pause_reason: PauseReason | None = None
    pause_detail: str | None = None
    paused_at: int | None = None
    probes: int = 0
    """How many probes have been offered, which sets the wait for the next."""
    probe_at: int | None = None
    probe_allowed: bool = False
    """Whether one claim may go ahead, as a probe, despite the pause."""
    probed_at: int = 0

    @property
    def pause(self) -> Pause | None:
        if self.pause_reason is None:
            return None
        return Pause(self.pause_reason, self.pause_detail or "", self.paused_at or 0, self.probe_at)


_HEALTH = Prepared(select_as(Health, agent_health).where(among(agent_health.c.id, "ids")), Health)


def read_health(reader: Reader, agent_ids: Collection[str]) -> dict[str, Health]:
    return {health.id: health for health in reader.all(_HEALTH, ids=list(agent_ids))} if agent_ids else {}


def paused_health(reader: Reader, agent_id: str) -> Health | None:
    """Returns the agent's health if the server has paused it, else None."""
    health = read_health(reader, [agent_id]).get(agent_id)
    return health if health and health.pause_reason else None


def save_health(tx: Tx, health: Health) -> None:
    tx.upsert(agent_health, [health])
    if health.probe_at is not None:
        tx.wake_job(PROBE_JOB, health.probe_at)


def probe_with_new_daemon(tx: Tx, agent_id: str) -> None:
    """Probes at once and resets the backoff, because a new daemon often means that the problem was fixed."""
    if (health := paused_health(tx, agent_id)) and health.probe_at is not None:
        health.probes, health.probe_at = 0, tx.now
        save_health(tx, health)


def probe_with_new_turn(tx: Tx, agent_id: str, created_at: int) -> None:
    """Brings the next probe forward for a new turn, which may succeed even if all the waiting turns would fail."""
    health = paused_health(tx, agent_id)
    if health and health.probe_at is not None and created_at >= health.probed_at:
        health.probe_at = min(health.probe_at, max(tx.now, health.probed_at + _SHORTEST_PROBE_GAP))
        save_health(tx, health)
