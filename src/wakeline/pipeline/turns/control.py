"""Stopping, cancelling and retrying turns, for admins and for commands in a conversation."""

from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import ColumnElement, exists, select

from wakeline.errors import Conflict, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing, amend
from wakeline.pipeline.outbox.records import rows_by_id
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.slices import WORKSPACE, Stage, Subject, scan_stage
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Control
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.events import audiences
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.sessions.delegations import Delegation, open_delegations
from wakeline.workspace.sessions.queues import Queues, read_sessions
from wakeline.workspace.sessions.records import Session, Turn, TurnStatus

RETRYABLE = ("dead", "interrupted", "cancelled")
CANCELLABLE = ("pending", "running", "dead")


def signal_runner(tx: Tx, turn: Turn, command: str) -> None:
    assert turn.connection_id is not None
    frame = Control(
        command=command,
        target_connection_uuid=turn.connection_id,
        turn_uuid=turn.id,
        session_id=turn.session_id,
        attempt=turn.attempt,
    )
    tx.emit(audiences.connection(turn.connection_id), frame)


def halt(queues: Queues, turn: Turn, reason: str) -> None:
    """Cancels a pending turn, or asks a running turn's daemon to stop it.

    A running turn keeps its session until the daemon ends it or its lease expires, so two turns never overlap.
    """
    if turn.started_at and turn.status in ("pending", "running"):
        asked_for = (it for it in open_delegations(queues.tx, turn.session_id) if it.asking_turn_id == turn.id)
        stop_delegations(queues, asked_for, reason)
    if turn.status == "pending":
        queues.move(turn, "cancelled", reason)
    elif turn.status == "running" and (turn.superseded or not turn.stopping):
        turn.stopping, turn.superseded = True, False
        queues.changed(turn)
        signal_runner(queues.tx, turn, "interrupt")


def stop_delegations(queues: Queues, stopped: Iterable[Delegation], reason: str) -> None:
    """Stops their turns, and all that those have handed on. No result wakes the asking session."""
    tx = queues.tx
    for delegation in stopped:
        delegation.end(tx, "stopped")
        session_id = delegation.place.id
        stop_delegations(queues, open_delegations(tx, session_id), reason)
        queued = select(turns.c.id).where(turns.c.session_id == session_id, turns.c.position.is_not(None))
        running = session.running_turn_id if (session := queues.find(session_id)) else None
        for turn in queues.load_turns(filter(None, [running, *(row.id for row in tx.all(queued))])).values():
            halt(queues, turn, reason)


def stop_delegations_asked_in(tx: Tx, is_meant: Callable[[Session], bool], reason: str) -> None:
    """Halting a session's turns does not reach these, since the turns that asked have usually ended."""
    if waited_for := open_delegations(tx):
        meant = {it.id for it in read_sessions(tx, {it.asking_session_id for it in waited_for}) if is_meant(it)}
        stop_delegations(queues := Queues(tx), [it for it in waited_for if it.asking_session_id in meant], reason)
        queues.save()


def halt_stages(whose: ColumnElement[bool], reason: str, *statuses: TurnStatus) -> list[Stage]:
    """Returns bulk write stages that halt the turns of the sessions that match `whose`."""

    def halt_rows(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
        queues = Queues(tx)
        for turn in queues.load_turns(row.id for row in rows).values():
            halt(queues, turn, reason)
        queues.save()

    here = select(turns.c.id).where(turns.c.workspace_id == WORKSPACE)
    wanted = exists().where(sessions.c.id == turns.c.session_id, whose)
    return [scan_stage(here.where(turns.c.status == status), wanted, halt_rows) for status in statuses]


def requeue(queues: Queues, turn: Turn, *, quietly: bool = False) -> None:
    """Queues a finished turn again, with a fresh set of attempts.

    With `quietly`, a conversation that has heard of the turn's failure does not hear of another.
    """
    queues.require_room(turn.agent_id)
    if not quietly:
        for attempt in turn.attempts or ():
            attempt.pop("reported", None)
    turn.attempt += 1
    turn.last_attempt = turn.attempt + queues.tx.settings.turn_attempts - 1
    turn.not_before = queues.tx.now
    queues.move(turn, "pending")


def cancel(queues: Queues, turn: Turn) -> None:
    reason = msg("Cancelled by an admin")
    if turn.status == "dead":
        queues.move(turn, "cancelled", reason)
    elif turn.status in ("pending", "running"):
        halt(queues, turn, reason)
        _withdraw_promise(queues.tx, queues.session_of(turn))


def _withdraw_promise(tx: Tx, session: Session) -> None:
    """Corrects a waiting notice that promised an answer. An edit adds no message, however many turns are cancelled."""
    if session.pending or not session.notice_id or session.notice_ends_at is not None:
        return
    for notice in rows_by_id(tx, [session.notice_id]).values():
        binding = routing_of(tx).by_id.get(notice.binding_id)
        if binding and binding.can("edit") and not notice.given_up:
            amend(tx, notice, "edit", msg("An admin cancelled this. Send `!retry` if you still want it."))
            session.notice_id = None


def dismiss(queues: Queues, turn: Turn) -> None:
    """Takes a dead turn off the lists of what needs attention. It can still be retried."""
    queues.move(turn, "cancelled", msg("Dismissed by an admin"))


def cancel_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status not in (*CANCELLABLE, "cancelled"):
        raise Conflict(msg("The turn is {status}, so it cannot be cancelled", status=turn.status))
    is_news = turn.status == "running" and not turn.ambient and (turn.superseded or not turn.stopping)
    record(tx, "turn.cancelled", turn.id)
    cancel(queues, turn)
    queues.save()
    if is_news:
        stopped = Outgoing.of_turn(queues.session_of(turn), turn, text=msg("Stopped by an admin."), purpose="notice")
        send_messages(tx, [stopped])


def dismiss_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status == "dead":
        dismiss(queues, turn)
    elif turn.status != "cancelled":
        raise Conflict(msg("The turn is {status}; only a dead one can be dismissed", status=turn.status))
    record(tx, "turn.dismissed", turn.id)
    queues.save()


def retry_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status not in RETRYABLE:
        raise Conflict(
            msg("The turn is {status}; only a dead, interrupted or cancelled one can be retried", status=turn.status)
        )
    if not tx.one(agents_of(tx.workspace_id).where(agents.c.id == turn.agent_id)):
        raise Conflict("The turn's agent has been removed, so it cannot be retried")
    binding_id = queues.session_of(turn).binding_id
    if binding_id and binding_id not in routing_of(tx).by_id:
        raise Conflict("The turn's binding has been deleted, so it cannot be retried")
    record(tx, "turn.retried", turn.id)
    requeue(queues, turn)
    queues.save()


def _get(queues: Queues, turn_id: str) -> Turn:
    turn = queues.load_turns([turn_id]).get(turn_id)
    if turn is None:
        raise NotFound("Turn not found")
    return turn
