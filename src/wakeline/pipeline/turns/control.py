"""Stopping, cancelling and retrying turns, for admins and for commands in a conversation."""

from typing import Any

from sqlalchemy import ColumnElement, exists, select

from wakeline.errors import Conflict, NotFound
from wakeline.i18n import msg
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.slices import WORKSPACE, Stage, Subject, scan_stage
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Control
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.events import audiences
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Turn, TurnStatus

RETRYABLE = ("dead", "interrupted", "cancelled")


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
    if turn.status == "pending":
        queues.move(turn, "cancelled", reason)
    elif turn.status == "running" and (turn.superseded or not turn.stopping):
        turn.stopping, turn.superseded = True, False
        queues.changed(turn)
        signal_runner(queues.tx, turn, "interrupt")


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


def requeue(queues: Queues, turn: Turn) -> None:
    """Queues a finished turn again, with a fresh set of attempts."""
    queues.require_room(turn.agent_id)
    turn.attempt += 1
    turn.last_attempt = turn.attempt + queues.tx.settings.turn_attempts - 1
    turn.not_before = queues.tx.now
    queues.move(turn, "pending")


def cancel_turn(tx: Tx, turn_id: str) -> None:
    queues = Queues(tx)
    turn = _get(queues, turn_id)
    if turn.status == "dead":
        queues.move(turn, "cancelled", msg("Cancelled by an admin"))
    elif turn.status not in ("pending", "running", "cancelled"):
        raise Conflict(msg("The turn is {status}, so it cannot be cancelled", status=turn.status))
    halt(queues, turn, msg("Cancelled by an admin"))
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
    requeue(queues, turn)
    queues.save()


def _get(queues: Queues, turn_id: str) -> Turn:
    turn = queues.load_turns([turn_id]).get(turn_id)
    if turn is None:
        raise NotFound("Turn not found")
    return turn
