"""Loads the turn that a turn token belongs to, and refuses the token once that attempt has ended."""

from dataclasses import dataclass

from wakeline.errors import Unauthorized
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.sessions.queues import Queues, read_sessions, read_turns
from wakeline.workspace.sessions.records import Session, Turn


@dataclass(frozen=True)
class LockedTurn:
    queues: Queues
    session: Session
    turn: Turn


def lock_turn(tx: Tx, caller: Caller) -> LockedTurn:
    """For a tool that writes. The turn may have ended since authentication, so it is checked again under the lock."""
    queues = Queues(tx)
    [turn] = queues.adopt([_running_turn(tx, caller)])
    return LockedTurn(queues, queues.session_of(turn), turn)


def read_turn(reader: Reader, caller: Caller) -> tuple[Session, Turn]:
    """For a tool that only reads."""
    turn = _running_turn(reader, caller)
    return read_sessions(reader, [turn.session_id])[0], turn


def _running_turn(reader: Reader, caller: Caller) -> Turn:
    scope = caller.turn
    assert scope is not None
    for turn in read_turns(reader, [scope.turn_id]):
        if turn.status == "running" and turn.admission_id == scope.admission_id and not turn.stopping:
            return turn
    raise Unauthorized("This turn has ended, and its token with it")
