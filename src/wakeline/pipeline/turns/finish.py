"""Handles a daemon's result. It commits together with the reply, and only while the daemon holds the lease."""

import asyncio

from msgspec import Struct

from wakeline.common.clock import SECOND
from wakeline.errors import Conflict, Refusal
from wakeline.pipeline.turns.attempts import LEASE_LOST, SUPERSEDED, TIMED_OUT, AttemptFinisher
from wakeline.pipeline.turns.claim import AdvanceRequest, turn_state
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Finished, TurnAdvance, is_silent
from wakeline.workspace.sessions.records import Session, Turn


class Held(Struct, frozen=True):
    """Nothing was committed, because another part of the turn's message may still arrive and supersede the reply."""

    for_ms: int


async def finish_turn(store: Store, finish: AdvanceRequest) -> Finished:
    while True:
        result: Finished | Held = await store.write_batched(finish.caller.workspace_id, finish_turns, finish)
        if isinstance(result, Finished):
            return result
        await asyncio.sleep(result.for_ms / SECOND)


def finish_turns(tx: Tx, finishes: list[AdvanceRequest]) -> list[Finished | Held | Refusal]:
    finisher = AttemptFinisher(tx)
    found = finisher.queues.load_turns(finish.request.turn_uuid for finish in finishes)
    results: list[Finished | Held | Refusal] = []
    for finish in finishes:
        try:
            turn = finish.own_turn(found)
            session = finisher.queues.session_of(turn)
            if finish.holds(turn):
                if finish.request.reply and not turn.stopping and turn.hold_until and turn.hold_until > tx.now:
                    results.append(Held(turn.hold_until - tx.now))
                    continue
                _commit(finisher, session, turn, finish.request)
            elif not _was_committed(turn, finish.request):
                finisher.record_late_usage(turn, finish.request.admission_uuid, finish.request.usage)
                raise Conflict("This admission does not hold the turn: its lease was lost, or it never claimed it")
            results.append(Finished(turn=turn_state(session, turn, finish.request)))
        except Refusal as refusal:
            results.append(refusal)
    finisher.save()
    return results


def _commit(finisher: AttemptFinisher, session: Session, turn: Turn, request: TurnAdvance) -> None:
    ended = request.status == "ended"
    if request.backend_session_id and session.keeps_context_of(turn):
        session.backend_session_id, session.backend_cost_usd = request.backend_session_id, request.backend_cost_usd
        session.backend_through = session.seen_through
    text = request.reply.text if request.reply and not is_silent(request.reply.text) else None
    reserved = ("ended", LEASE_LOST, TIMED_OUT, SUPERSEDED)
    reason = request.interrupted_reason if request.interrupted_reason not in reserved else None
    finisher.end(turn, "ended" if ended else reason or "error", request.detail, request.usage)
    if text and turn.status == "ended":
        finisher.say(turn, text)


def _was_committed(turn: Turn, request: TurnAdvance) -> bool:
    return any(
        attempt["admission_id"] == request.admission_uuid and attempt["outcome"] not in (LEASE_LOST, TIMED_OUT)
        for attempt in turn.attempts or ()
    )
