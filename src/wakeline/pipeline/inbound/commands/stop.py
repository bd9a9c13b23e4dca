"""The command `/stop`."""

from sqlalchemy import select

from wakeline.common.clock import SECOND
from wakeline.i18n import msg
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.turns.control import halt
from wakeline.store.dialects import among
from wakeline.store.schema.turns import sessions, turns
from wakeline.workspace.sessions.records import Turn

_REPEAT_WITHIN = 3 * SECOND


def stop(call: Invocation) -> CommandResult:
    session = call.session
    running = call.running()
    stopping = [running] if running else []
    if not stopping and session.pending:
        queued = turns.c.position.is_not(None)
        stopping = call.turns(select(turns.c.id).where(turns.c.session_id == session.id, queued))
    # A top-level `/stop` opens a new, empty thread, so it stops the turns that run in the channel's other threads.
    if not stopping and session.thread_id == call.wake.reply_to_id:
        here = (sessions.c.binding_id == session.binding_id) & (sessions.c.channel_id == session.channel_id)
        leased = select(turns.c.id).join(sessions, sessions.c.id == turns.c.session_id)
        stopping = call.turns(leased.where(turns.c.lease_until.is_not(None), here))
    meant = _without_successors(call, stopping)
    for turn in meant:
        halt(call.queues, turn, msg("Stopped by a command"))
    if stopping and not meant:
        return CommandResult(msg("Already stopped. To stop the next message too, say so again in a few seconds."))
    return CommandResult(msg("Stopped.") if stopping else msg("Nothing is running."))


def _without_successors(call: Invocation, candidates: list[Turn]) -> list[Turn]:
    """Drops turns that were queued behind a turn stopped moments ago, so that a double Stop does not stop them too."""
    tx = call.queues.tx
    just_stopped = select(turns.c.session_id, turns.c.finished_at).where(
        among(turns.c.session_id, "ids"),
        turns.c.finished_at.between(tx.now - _REPEAT_WITHIN, tx.now),
        turns.c.status == "interrupted",
    )
    stopped_at = dict(tx.all(just_stopped.order_by(turns.c.finished_at), ids=[it.session_id for it in candidates]))
    return [turn for turn in candidates if turn.created_at >= stopped_at.get(turn.session_id, 0)]
