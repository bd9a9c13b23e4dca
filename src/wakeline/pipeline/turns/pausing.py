"""An admin's pause of an agent. It has no probes, so it lasts until an admin ends it."""

from wakeline.pipeline.turns.outages import end_pause
from wakeline.store.transaction import Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.sessions.pauses import NOTICE_AFTER, Health, paused_health, save_health
from wakeline.workspace.sessions.queues import DEADLINE_JOB


def pause_agent(tx: Tx, uid: str) -> None:
    """Keeps the agent from starting turns. Running turns finish, and new ones are queued."""
    agent = get_agent(tx, tx.workspace_id, uid)
    current = paused_health(tx, agent.id)
    if current and current.pause_reason == "admin":
        return
    save_health(tx, Health(agent.id, tx.workspace_id, pause_reason="admin", paused_at=tx.now))
    tx.note("agent_paused", agent=agent.id, reason="admin")
    record(tx, "agent.paused", agent.id, agent.uid)
    tx.wake_job(DEADLINE_JOB, tx.now + NOTICE_AFTER)
    tx.touch("agents")


def resume_agent(tx: Tx, uid: str) -> None:
    """Ends an admin's pause, or one that failures caused."""
    agent = get_agent(tx, tx.workspace_id, uid)
    if paused_health(tx, agent.id):
        end_pause(tx, agent.id)
        record(tx, "agent.resumed", agent.id, agent.uid)
