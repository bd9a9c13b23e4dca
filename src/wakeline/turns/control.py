"""Stopping, cancelling and retrying turns, for admins and for commands in a conversation."""

from sqlalchemy import ColumnElement, select

from wakeline.bindings.routing import routing_of
from wakeline.errors import Conflict, NotFound
from wakeline.identity.agents import agents_of
from wakeline.live import audiences
from wakeline.sessions.queues import Queues
from wakeline.sessions.records import Turn
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Control

RETRYABLE = ("dead", "interrupted", "cancelled")

_HALTED_AT_ONCE = 2000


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
    """A running turn keeps its session until its daemon has ended it or its lease runs out, so nothing overlaps."""
    if turn.status == "pending":
        queues.move(turn, "cancelled", reason)
    elif turn.status == "running" and not turn.stopping:
        turn.stopping = True
        queues.changed(turn)
        signal_runner(queues.tx, turn, "interrupt")


def halt_sessions(tx: Tx, which: ColumnElement[bool], reason: str) -> bool:
    """Returns False while they have more turns than one transaction should take; then call it again."""
    unfinished = (
        select(turns.c.id)
        .join(sessions, sessions.c.id == turns.c.session_id)
        .where(turns.c.workspace_id == tx.workspace_id, turns.c.status.in_(["pending", "running"]), ~turns.c.stopping)
    )
    queues = Queues(tx)
    halting = queues.load_turns(row.id for row in tx.all(unfinished.where(which).limit(_HALTED_AT_ONCE)))
    for turn in halting.values():
        halt(queues, turn, reason)
    queues.save()
    return len(halting) < _HALTED_AT_ONCE


def requeue(queues: Queues, turn: Turn) -> None:
    """With a fresh set of attempts."""
    queues.require_room(turn.agent_id)
    turn.attempt += 1
    turn.last_attempt = turn.attempt + queues.tx.settings.turn_attempts - 1
    turn.not_before = queues.tx.now
    queues.move(turn, "pending")


def cancel_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status == "dead":
        queues.move(turn, "cancelled", "Cancelled by an admin")
    elif turn.status not in ("pending", "running", "cancelled"):
        raise Conflict(f"The turn is {turn.status}, so it cannot be cancelled")
    halt(queues, turn, "Cancelled by an admin")
    queues.save()


def retry_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status not in RETRYABLE:
        raise Conflict(f"The turn is {turn.status}; only a dead, interrupted or cancelled one can be retried")
    if not tx.one(agents_of(tx.workspace_id).where(agents.c.id == turn.agent_id)):
        raise Conflict("The turn's agent has been removed, so it cannot be retried")
    binding_id = queues.session_of(turn).binding_id
    if binding_id and binding_id not in routing_of(tx).by_id:
        raise Conflict("The turn's binding has been deleted, so it cannot be retried")
    requeue(queues, turn)
    queues.save()


def _get(queues: Queues, turn_id: str) -> Turn:
    turn = queues.load_turns([turn_id]).get(turn_id)
    if turn is None:
        raise NotFound("Turn not found")
    return turn
