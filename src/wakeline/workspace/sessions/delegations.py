"""The record of work that one agent has handed to another, which does it in a session of its own."""

from typing import Any, Literal, TypedDict

from msgspec import Struct
from sqlalchemy import ColumnElement, bindparam

from wakeline.store.dialects import among
from wakeline.store.schema.delegations import delegations
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.daemon import DELEGATION_FINISHED, DELEGATION_REQUESTED
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.sessions.records import Cause, Payer, Place, Session

DELEGATION_JOB = "delegations"

DelegationStatus = Literal["open", "done", "failed", "stopped"]


class Asker(TypedDict):
    """What the result's turn needs to be answered where the work was asked for, and charged as that was."""

    thread_id: str | None
    reply_to_id: str | None
    sender_id: str | None
    cause: Cause
    payer: Payer


class Delegation(Struct):
    id: str
    workspace_id: str
    root_turn_id: str
    asking_turn_id: str
    asking_session_id: str
    agent_id: str
    turn_id: str
    depth: int
    text: str
    asker: Asker
    created_at: int
    open_in: str | None
    status: DelegationStatus = "open"
    result: str | None = None
    """The latest reply in its session, or why it failed."""
    result_turn_id: str | None = None
    due_at: int | None = None
    ended_at: int | None = None

    @property
    def place(self) -> Place:
        return Place.subject(self.agent_id, DELEGATION, self.id)

    def end(self, tx: Tx, status: DelegationStatus) -> None:
        self.status, self.ended_at, self.open_in, self.due_at = status, tx.now, None, None
        tx.update(delegations, [self])
        tx.touch("turns")


def _where(*conditions: ColumnElement[bool]) -> Prepared:
    return Prepared(select_as(Delegation, delegations).where(*conditions), Delegation)


_OPEN = delegations.c.open_in.is_not(None) & (delegations.c.open_in == bindparam("workspace"))
_BY_ID = _where(among(delegations.c.id, "ids"))
_IN_CHAINS = _where(among(delegations.c.root_turn_id, "roots"))
_OPEN_IN_WORKSPACE = _where(_OPEN)
_OPEN_IN_SESSION = _where(_OPEN, delegations.c.asking_session_id == bindparam("session"))


def delegations_by_id(reader: Reader, ids: list[str]) -> list[Delegation]:
    return reader.all(_BY_ID, ids=ids)


def chain_from(reader: Reader, *root_turn_ids: str) -> list[Delegation]:
    return sorted(reader.all(_IN_CHAINS, roots=list(root_turn_ids)), key=lambda it: it.turn_id)


def root_of(turn: Any) -> str:
    """The id of the turn at which this one's chain began."""
    link = link_of(turn.type, turn.data)
    return str(link["root_turn_uuid"] if link else turn.id)


def open_delegations(tx: Tx, session_id: str | None = None) -> list[Delegation]:
    """Those that a session waits for, or all of the workspace's."""
    if session_id is None:
        return tx.all(_OPEN_IN_WORKSPACE, workspace=tx.workspace_id)
    return tx.all(_OPEN_IN_SESSION, workspace=tx.workspace_id, session=session_id)


def link_of(turn_type: str, turn_data: dict[str, Any] | None) -> dict[str, Any] | None:
    """For a turn that does delegated work or receives its result: its place in the chain, and its `payer`."""
    return turn_data[DELEGATION] if turn_data and turn_type in (DELEGATION_REQUESTED, DELEGATION_FINISHED) else None


def review_delegation(tx: Tx, delegation_id: str | None) -> None:
    """Has the job decide whether the work is over. Its turns end in many ways, and each of them comes here."""
    tx.update(delegations, [{"id": delegation_id, "due_at": tx.now}])
    tx.wake_job(DELEGATION_JOB)


def note_reply(tx: Tx, session: Session, text: str) -> None:
    tx.update(delegations, [{"id": session.subject_id, "result": text}])
