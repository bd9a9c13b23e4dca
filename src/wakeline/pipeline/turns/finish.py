"""Handles a daemon's result. It commits together with the reply, and only while the daemon holds the lease."""

from wakeline.errors import Conflict, Refusal
from wakeline.pipeline.turns.attempts import LEASE_LOST, TIMED_OUT, AttemptFinisher
from wakeline.pipeline.turns.claim import AdvanceRequest, turn_state
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Finished, TurnAdvance, is_silent
from wakeline.workspace.sessions.records import Session, Turn


def finish_turns(tx: Tx, finishes: list[AdvanceRequest]) -> list[Finished | Refusal]:
    finisher = AttemptFinisher(tx)
    found = finisher.queues.load_turns(finish.request.turn_uuid for finish in finishes)
    results: list[Finished | Refusal] = []
    for finish in finishes:
        try:
            turn = finish.own_turn(found)
            session = finisher.queues.session_of(turn)
            if finish.holds(turn):
                _commit(finisher, session, turn, finish.request)
            elif not _was_committed(turn, finish.request):
                raise Conflict("This admission does not hold the turn: its lease was lost, or it never claimed it")
            results.append(Finished(turn=turn_state(session, turn, finish.request)))
        except Refusal as refusal:
            results.append(refusal)
    finisher.save()
    return results


def _commit(finisher: AttemptFinisher, session: Session, turn: Turn, request: TurnAdvance) -> None:
    ended = request.status == "ended"
    # The backend session is not kept if `/new` or `/cwd` came during the turn, or if the turn was queued before a
    # `/new`.
    current = (session.backend_through or "") < (session.seen_through or "") and turn.id > (session.context_from or "")
    if request.backend_session_id and current:
        session.backend_session_id, session.backend_cost_usd = request.backend_session_id, request.backend_cost_usd
        session.backend_through = session.seen_through
    text = request.reply.text if request.reply and not is_silent(request.reply.text) else None
    reason = request.interrupted_reason if request.interrupted_reason not in ("ended", LEASE_LOST, TIMED_OUT) else None
    finisher.end(turn, "ended" if ended else reason or "error", request.detail, request.usage)
    if text and turn.status == "ended":
        finisher.say(turn, text)


def _was_committed(turn: Turn, request: TurnAdvance) -> bool:
    return any(
        attempt["admission_id"] == request.admission_uuid and attempt["outcome"] not in (LEASE_LOST, TIMED_OUT)
        for attempt in turn.attempts or ()
    )
