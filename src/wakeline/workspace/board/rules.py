"""Who may do what on the board. People may move work freely; agents follow the lifecycle."""

from collections.abc import Collection
from typing import get_args

from wakeline.errors import Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.workspace.board.records import IdeaStatus, Item, Kind, ProposalStatus, TaskStatus
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import Party

STATUSES: dict[Kind, tuple[str, ...]] = {
    "task": get_args(TaskStatus),
    "idea": get_args(IdeaStatus),
    "proposal": get_args(ProposalStatus),
    "document": ("",),
}
"""Each kind's statuses. A new item has the first."""
TAKEN = {"task": "assigned", "idea": "elaborating"}
"""The status that an open item takes when it gets an assignee."""
UNFINISHED = frozenset({"open", "assigned", "in_progress", "elaborating"})

_AGENT_MOVES = {
    "task": {
        "open": ("assigned", "in_progress", "closed"),
        "assigned": ("open", "in_progress", "to_verify", "closed"),
        "in_progress": ("open", "assigned", "to_verify", "closed"),
        "to_verify": ("in_progress", "done"),
    },
    "idea": {
        "open": ("elaborating", "closed"),
        "elaborating": ("open", "elaborated", "closed"),
        "elaborated": ("elaborating", "closed"),
    },
}


def writer(caller: Caller) -> Party:
    if caller.turn and not caller.turn.board_access:
        raise Forbidden("This turn may read the board but not change it; an admin can set its binding's `board_access`")
    return Party.of(caller)


def check_assignment(actor: Party, item: Item) -> None:
    """Refuses a change of assignee that an agent may not make. `item` is the state before the change."""
    if actor.type != "agent":
        return
    if item.status not in UNFINISHED:
        raise Conflict(
            msg("The {kind} is {status}; only a person can change its assignee now", kind=item.kind, status=item.status)
        )
    if item.assignee_id and actor.uuid not in (item.assignee_id, item.creator_id):
        raise Forbidden(
            msg("The {kind} is assigned to someone else; ask them in a comment to release it", kind=item.kind)
        )


def check_move(actor: Party, item: Item, status: str) -> None:
    if actor.type != "agent":
        return
    own = item.assignee_id == actor.uuid
    if status == "done" and own:
        raise Forbidden("An agent cannot verify its own task; set `status` to `to_verify` and someone else will")
    allowed = _AGENT_MOVES[item.kind].get(item.status, ())
    if status not in allowed:
        ways = (
            msg("an agent can move it to {names}", names=", ".join(allowed))
            if allowed
            else msg("only a person can reopen it")
        )
        raise Conflict(msg("The {kind} is {status}; {cause}", kind=item.kind, status=item.status, cause=ways))
    reviewing = item.status == "to_verify"
    giving_up = status == "closed" and item.creator_id == actor.uuid
    starting = item.assignee_id is None and item.status == "open" and status != "closed"
    if not (own or reviewing or giving_up or starting):
        raise Forbidden(
            msg("Only the {kind}'s assignee or a person can move it; claim it first if it is free", kind=item.kind)
        )


def may_approve(caller: Caller, author_ids: Collection[str]) -> bool:
    """An admin may approve their own proposal, because a workspace may have nobody else."""
    return caller.type == "user" and (caller.admin or caller.id not in author_ids)


def check_own(actor: Party, item: Item, verb: str) -> None:
    if actor.type == "agent" and item.creator_id != actor.uuid:
        raise Forbidden(
            msg(
                "An agent can {verb} only a {kind} that it created; ask in a comment instead", verb=verb, kind=item.kind
            )
        )
