"""What a schedule remembers of its check, and how the agent's daemons are asked to run it."""

from typing import Literal, TypedDict

from wakeline.common.clock import SECOND
from wakeline.store.transaction import Tx
from wakeline.wire.checks import RUN_CHECKS
from wakeline.wire.daemon import Control
from wakeline.workspace.events import audiences
from wakeline.workspace.sessions.connections import Presence

CHECK_JOB = "checks"
CLAIM_WITHIN = 10 * SECOND
"""A daemon that has been connected for this long, and has not claimed a check, does not define it."""

CheckOutcome = Literal["quiet", "news", "failed", "unknown"]


class CheckState(TypedDict, total=False):
    lines: list[str]
    """What the last successful run printed."""
    turn_ids: list[str]
    """The turns that carry its news, until they are over."""
    scheduled_for: str
    run_id: str | None
    """Set while a daemon runs it."""
    lost_runs: int
    outcome: CheckOutcome
    error: str | None
    checked_at: int


def ask_daemons(tx: Tx, agent_id: str) -> int:
    """Tells the agent's daemons that a check is due. Returns the time by which one should have claimed it."""
    for connection_id in Presence(tx, [agent_id]).live(agent_id):
        frame = Control(command=RUN_CHECKS, target_connection_uuid=connection_id, turn_uuid="")
        tx.emit(audiences.connection(connection_id), frame)
    tx.wake_job(CHECK_JOB, tx.now + CLAIM_WITHIN)
    return tx.now + CLAIM_WITHIN
