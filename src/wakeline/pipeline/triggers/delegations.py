"""Starts delegated work, and wakes the asking session with its result."""

from typing import Any

from sqlalchemy import select

from wakeline.common.clipping import shorten
from wakeline.common.clock import DAY, MINUTE
from wakeline.common.ids import derived_id
from wakeline.errors import Forbidden, TooMany
from wakeline.i18n import msg
from wakeline.store.schema.delegations import delegations
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import DELEGATION_FINISHED, DELEGATION_REQUESTED
from wakeline.workspace.identity.agents import delegates_of, get_agent
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.identity.names import fold
from wakeline.workspace.sessions.controls import Controls
from wakeline.workspace.sessions.delegations import (
    DELEGATION_JOB,
    Asker,
    Delegation,
    chain_from,
    delegations_by_id,
    open_delegations,
    root_of,
)
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake

MAX_DEPTH = 6
# Depth alone would let agents branch without bound, or hand work back and forth for ever.
MAX_IN_CHAIN = 50
_MAX_RESULT_LENGTH = 100_000
_NOT_BEGUN_AFTER = DAY


def start_delegation(
    queues: Queues, session: Session, turn: Turn, agent_uid: str, text: str, *, board_access: bool
) -> tuple[Delegation, bool]:
    """Returns the delegation, and whether it is new. Asking again within one turn returns the first."""
    tx, allowed = queues.tx, delegates_of(queues.tx, session.agent_id)
    if (uid := fold(agent_uid).lstrip("@")) not in allowed:
        if not allowed:
            raise Forbidden("You may delegate to no agent. An admin lists them in your `may_delegate_to`")
        raise Forbidden(msg("You may delegate only to {agents}", agents=", ".join(allowed)))
    agent = get_agent(tx, tx.workspace_id, uid)
    delegation_id = derived_id(turn.id, agent.id, text)
    known = next(iter(delegations_by_id(tx, [delegation_id])), None)
    if known and known.status != "stopped":
        return known, False
    # A card's answer starts a turn that has no link, so a delegated session is asked for its own place in the chain.
    own = delegations_by_id(tx, [session.subject_id or ""]) if session.subject_type == DELEGATION else []
    root, depth = (own[0].root_turn_id, own[0].depth + 1) if own else (root_of(turn), 1)
    if depth > MAX_DEPTH:
        raise Forbidden(msg("This work has been handed on {n} times, which is the most. Do it yourself", n=MAX_DEPTH))
    if len(chain_from(tx, root)) >= MAX_IN_CHAIN:
        raise TooMany(msg("This request has led to {n} delegations, which is the most", n=MAX_IN_CHAIN))
    payer = own[0].asker["payer"] if own else {"agent_id": session.agent_id, **(turn.payer or {})}
    asker = Asker(
        thread_id=turn.thread_id,
        reply_to_id=turn.reply_to_id,
        sender_id=turn.sender_id,
        cause="person" if turn.by_person else "system",
        payer=payer,
    )
    delegation = Delegation(
        delegation_id,
        tx.workspace_id,
        root,
        turn.id,
        session.id,
        agent.id,
        "",
        depth,
        text,
        asker,
        tx.now,
        tx.workspace_id,
    )
    data = _data(delegation, _uid(tx, session.agent_id), text)
    wake = Wake(type=DELEGATION_REQUESTED, cause=asker["cause"], data=data, max_age_ms=_NOT_BEGUN_AFTER)
    delegation.turn_id = queues.append(delegation.place, wake).id
    # The other agent gets what the asker's turn has, and none of the grants that approvers gave the asking agent.
    controls = Controls(mode="plan" if Controls.of(session).mode == "plan" else None, board_access=board_access)
    controls.store(queues, queues.open(delegation.place))
    tx.upsert(delegations, [delegation])
    return delegation, True


def settle_delegations(tx: Tx, ids: list[str]) -> None:
    """Ends those whose sessions have nothing left to do or to wait for."""
    for delegation in delegations_by_id(tx, ids):
        queues = Queues(tx)
        session = queues.find(delegation.place.id)
        is_busy = session and (session.pending or session.running_turn_id or open_delegations(tx, session.id))
        if delegation.status != "open" or is_busy:
            tx.update(delegations, [{"id": delegation.id, "due_at": None}])
            continue
        try:
            _report(queues, delegation)
        except TooMany:
            tx.update(delegations, [{"id": delegation.id, "due_at": tx.now + MINUTE}])
            tx.wake_job(DELEGATION_JOB, tx.now + MINUTE)
        queues.save()


def _report(queues: Queues, delegation: Delegation) -> None:
    tx = queues.tx
    finished = select(*turns.c["id", "status", "reason"]).where(
        turns.c.session_id == delegation.place.id, turns.c.finished_at.is_not(None)
    )
    last = tx.one(finished.order_by(turns.c.finished_at.desc(), turns.c.id.desc()).limit(1))
    is_removed = _is_removed(tx, delegation.agent_id)
    is_done = last is not None and last.status == "ended" and not is_removed
    if is_removed:
        delegation.result = "Its agent was removed"
    elif last and last.status == "dead":  # The cause is for admins, and the asker may pass this on to anyone.
        delegation.result = f"Its turn failed and was given up. An admin sees why with `wakeline turns show {last.id}`"
    elif not is_done:
        delegation.result = f"Its turn is {last.status}: {last.reason}" if last else "Its turn is gone"
    delegation.status = "done" if is_done else "failed"
    asking = queues.find(delegation.asking_session_id)
    if asking and not _is_removed(tx, asking.agent_id):
        asker, result = delegation.asker, shorten(delegation.result or "", _MAX_RESULT_LENGTH)
        data = _data(delegation, _uid(tx, delegation.agent_id), result)
        data[DELEGATION] |= {"status": delegation.status, "request": delegation.text}
        wake = Wake(type=DELEGATION_FINISHED, data=data, cause=asker["cause"], sender_id=asker["sender_id"])
        wake.thread_id, wake.reply_to_id = asker["thread_id"], asker["reply_to_id"]
        delegation.result_turn_id = queues.append(asking.place(), wake).id
    delegation.result = None  # The result's turn has it now.
    delegation.end(tx, delegation.status)


def _data(delegation: Delegation, other_agent: str, message: str) -> dict[str, Any]:
    link = {
        "uuid": delegation.id,
        "from": other_agent,
        "root_turn_uuid": delegation.root_turn_id,
        "depth": delegation.depth,
        "payer": delegation.asker["payer"],
    }
    return {"message": message, DELEGATION: link}


def _is_removed(tx: Tx, agent_id: str) -> bool:
    return bool(tx.scalar(select(agents.c.removed_at).where(agents.c.id == agent_id)))


def _uid(tx: Tx, agent_id: str) -> str:
    return str(tx.scalar(select(agents.c.uid).where(agents.c.id == agent_id)))
