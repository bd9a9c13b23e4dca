"""Decides what a person's message does to the turn that is already answering them.

Another part of a burst (a split paste, an album, a forward and its comment) supersedes an attempt that has only just
begun. Any later message is a follow-up, which the runner may take into the attempt. A message stays queued until it is
merged into the turn, so whichever way a race goes, exactly one turn carries it.
"""

from sqlalchemy import bindparam, select

from wakeline.common.clock import SECOND
from wakeline.pipeline.turns.control import signal_runner
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake

_BURST_GAP_MS = 500
# Only a runner that answers faster than this is delayed by it. A model is slower.
_REPLY_HOLD_MS = 350
_WAIT_FOR_ANNOUNCED_PART_MS = 750
# A turn this old is not superseded, so a steady stream of messages cannot keep it from finishing.
_LONGEST_BURST = 10 * SECOND

_SAID = Prepared(
    select(outbox.c.id)
    .where(outbox.c.turn_id == bindparam("turn"), outbox.c.turn_id.is_not(None))
    .where(outbox.c.purpose != "progress", outbox.c.operation != "react")
    .limit(1)
)


def expect_burst(wake: Wake, more_follows: bool | None) -> None:
    """Sets the timing of a chat message whose binding has no `settle_ms`. `more_follows` is the adapter's hint."""
    if wake.sender_id is None:
        wake.settle_ms = _BURST_GAP_MS  # Bots split long texts too, and no person waits for this reply.
    elif more_follows:
        wake.settle_ms = wake.burst_ms = wake.hold_ms = _WAIT_FOR_ANNOUNCED_PART_MS
    else:
        wake.burst_ms, wake.hold_ms = _BURST_GAP_MS, _REPLY_HOLD_MS if more_follows is None else 0


def follows_up(session: Session, running: Turn, waiting: Turn) -> bool:
    """Whether `waiting` is from the person whom `running` answers, and belongs to the same conversation."""
    same_sender = waiting.sender_id is not None and waiting.sender_id == running.sender_id
    return same_sender and waiting.thread_id == running.thread_id and session.keeps_context_of(running)


def reach_running_turn(queues: Queues, waiting: Turn, *, awaits_answer: bool) -> None:
    """Supersedes the session's running attempt, or tells its runner of the newly queued turn `waiting`.

    `awaits_answer` says that the runner waits for a card's answer, and so could not act on a follow-up.
    """
    session = queues.session_of(waiting)
    if not (waiting.sender_id and session.running_turn_id):
        return
    running = queues.load_turns([session.running_turn_id])[session.running_turn_id]
    if running.stopping or awaits_answer or not follows_up(session, running, waiting):
        return
    # With another turn queued between the two, the next claim could not merge them.
    if waiting.burst_until and session.pending == 1 and _has_only_begun(queues, running):
        _supersede(queues, session, running)
    else:
        signal_runner(queues.tx, running, "follow_up")


def offer_follow_ups(queues: Queues, session: Session) -> None:
    """Tells the runner to look for the follow-ups that came while it waited for a card's answer."""
    if session.pending and session.running_turn_id:
        for running in queues.load_turns([session.running_turn_id]).values():
            signal_runner(queues.tx, running, "follow_up")


def _has_only_begun(queues: Queues, running: Turn) -> bool:
    tx = queues.tx
    in_time = tx.now < min(running.burst_until or 0, running.created_at + _LONGEST_BURST)
    return in_time and not tx.scalar(_SAID, turn=running.id)


def _supersede(queues: Queues, session: Session, running: Turn) -> None:
    """Stops the attempt. The next one waits for the burst to end, so a burst of any length restarts the turn once."""
    running.stopping = running.superseded = True
    running.settle_ms = _BURST_GAP_MS
    session.settle_until = max(session.settle_until, queues.tx.now + _BURST_GAP_MS)
    queues.changed(running)
    signal_runner(queues.tx, running, "interrupt")
