"""Turn leases: heartbeats renew them, and an expired lease ends its attempt."""

from sqlalchemy import bindparam, delete, select

from wakeline.common.clock import millis
from wakeline.pipeline.turns.attempts import LEASE_LOST, TIMED_OUT, AttemptFinisher
from wakeline.pipeline.turns.pending import require_connection
from wakeline.store.schema.turns import connections, lost_leases, turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Heartbeat, HeartbeatReply
from wakeline.workspace.sessions.connections import SILENCE_JOB, remove_connection
from wakeline.workspace.sessions.records import Turn

_HELD = Prepared(
    select(turns.c.id, turns.c.admission_id, turns.c.started_at, turns.c.stopping).where(
        turns.c.lease_until.is_not(None), turns.c.connection_id == bindparam("connection")
    )
)
_PAUSE = Prepared(select(connections.c.pause).where(connections.c.id == bindparam("connection")))
_LOST = Prepared(select(lost_leases).where(lost_leases.c.connection_id == bindparam("connection")))


def renew(tx: Tx, agent_id: str, heartbeat: Heartbeat) -> HeartbeatReply:
    connection_id = heartbeat.connection_uuid
    require_connection(tx, agent_id, connection_id)
    _note_heartbeat(tx, heartbeat)
    named = None if heartbeat.admission_uuids is None else set(heartbeat.admission_uuids)
    held = [turn for turn in tx.all(_HELD, connection=connection_id) if named is None or turn.admission_id in named]
    lease_end, timeout = tx.now + millis(tx.settings.lease_s), millis(tx.settings.turn_timeout_s)
    renewed = {turn.id: min(lease_end, turn.started_at + timeout) for turn in held if not turn.stopping}
    tx.update(turns, [{"id": turn_id, "lease_until": until} for turn_id, until in renewed.items()])
    lost = [it.turn_id for it in tx.all(_LOST, connection=connection_id) if named is None or it.admission_id in named]
    if lost and named is None:
        tx.run(delete(lost_leases).where(lost_leases.c.connection_id == connection_id))
    stop = {turn.id for turn in held if turn.stopping} | (set(lost) - renewed.keys())
    return HeartbeatReply(acknowledged=True, stop=sorted(stop))


def _note_heartbeat(tx: Tx, heartbeat: Heartbeat) -> None:
    connection_id, paused = heartbeat.connection_uuid, heartbeat.paused
    before = tx.scalar(_PAUSE, connection=connection_id)
    pause = {"detail": paused, "since": before["since"] if before else tx.now} if paused else None
    silent_at = tx.now + millis(tx.settings.lease_s)
    heard = {"id": connection_id, "seen_at": tx.now, "silent_at": silent_at}
    tx.update(connections, [heard | {"pause": pause, "people_only": heartbeat.people_only}])
    tx.wake_job(SILENCE_JOB, silent_at)
    if pause != before:
        tx.touch("agents")


def release_dead_daemon(tx: Tx, agent_id: str, connection_id: str) -> None:
    """Ends a dead daemon's attempts at once. They count as failures, since a turn may have killed the daemon."""
    if not remove_connection(tx, agent_id, connection_id):
        return
    finisher = AttemptFinisher(tx)
    for turn in finisher.queues.load_turns(held.id for held in tx.all(_HELD, connection=connection_id)).values():
        finisher.end(turn, LEASE_LOST, "Its daemon died")
        turn.not_before = min(turn.not_before, tx.now)
    finisher.save()


def expire_leases(tx: Tx, turn_ids: list[str]) -> None:
    finisher = AttemptFinisher(tx)
    overdue = [
        turn for turn in finisher.queues.load_turns(turn_ids).values() if (turn.lease_until or tx.now + 1) <= tx.now
    ]
    tx.upsert(lost_leases, [_loss(turn, tx.now) for turn in overdue])
    for turn in overdue:
        timed_out = tx.now - (turn.started_at or 0) >= millis(tx.settings.turn_timeout_s)
        finisher.end(turn, TIMED_OUT if timed_out else LEASE_LOST)
    finisher.save()


def _loss(turn: Turn, now: int) -> dict[str, object]:
    return {"connection_id": turn.connection_id, "turn_id": turn.id, "admission_id": turn.admission_id, "lost_at": now}
