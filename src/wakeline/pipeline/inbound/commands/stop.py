"""The command `/stop`."""

from sqlalchemy import select

from wakeline.common.clock import SECOND
from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.approvers import unpinged
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.control import halt, stop_delegations
from wakeline.store.dialects import among
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.names import fold
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.sessions.delegations import Delegation, open_delegations
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import answer_place

_REPEAT_WITHIN = 3 * SECOND


def stop(call: Invocation) -> CommandResult:
    # From a pull request, only the session that watches it can be stopped, and not the rest of its channel.
    from_afar = answer_place(call.wake.data) is not None
    everything = not from_afar and fold(call.command.argument).rstrip(".!。") == "all"
    if everything and not call.by_approver():
        refusal = msg("Only an approver can stop everyone's work. `{mark}stop` stops your own.", mark=call.mark)
        return CommandResult(refusal)
    in_group = call.channel_kind == "im_group" and not from_afar
    at_top_level = in_group and call.wake.thread_id in (None, call.wake.reply_to_id)
    if everything:
        meant = stopping = _in_channel(call, "running") + _in_channel(call, "pending")
    else:
        stopping = _senders_own(call) if at_top_level else _in_session(call)
        meant = _without_successors(call, stopping)
    handed_on = _delegations(call, everything=everything, at_top_level=at_top_level)
    stop_delegations(call.queues, handed_on, msg("Stopped by a command"))
    if stopping and not (meant or handed_on):
        return CommandResult(msg("Already stopped. To stop the next message too, say so again in a few seconds."))
    if not (meant or handed_on):
        return CommandResult(_why_nothing(call, at_top_level))
    text = stopped_by(call.queues.tx, None if from_afar else call.session, call.sender_name)
    elsewhere = {
        (turn.session_id, turn.thread_id): Outgoing.of_turn(
            call.queues.session_of(turn), turn, text=text, purpose="notice"
        )
        for turn in meant
        if from_afar or turn.thread_id != call.wake.thread_id
        if not turn.ambient and (turn.superseded or not turn.stopping)
    }
    for turn in meant:
        halt(call.queues, turn, msg("Stopped by a command"))
    return CommandResult(text, notices=list(elsewhere.values()))


def stopped_by(reader: Reader, said_in: Session | None, name: str) -> str:
    """A direct chat has one person, who need not be named."""
    channels = channels_by_id(reader, [said_in.channel_id or ""]) if said_in else {}
    is_direct = any(it.kind == "im_dm" for it in channels.values())
    return msg("Stopped.") if is_direct else msg("Stopped by {name}.", name=unpinged(name))


def _delegations(call: Invocation, *, everything: bool, at_top_level: bool) -> list[Delegation]:
    """The turns that asked for these have usually ended."""
    if not (everything or at_top_level):
        return open_delegations(call.queues.tx, call.session.id)
    here = (call.session.binding_id, call.session.channel_id)
    return [
        it
        for it in open_delegations(call.queues.tx)
        if (it.asker["payer"].get("binding_id"), it.asker["payer"].get("channel_id")) == here
        if it.depth == 1 and (everything or it.asker["payer"].get("sender_id") == call.sender.id)
    ]


def _in_session(call: Invocation) -> list[Turn]:
    if running := call.running():
        return [running]
    return call.turns(select(turns.c.id).where(turns.c.session_id == call.session.id, turns.c.position.is_not(None)))


def _senders_own(call: Invocation) -> list[Turn]:
    """As within one session, what waits behind a turn that is being stopped still runs."""
    running = _in_channel(call, "running", call.sender.id)
    busy = {turn.session_id for turn in running}
    return running + [turn for turn in _in_channel(call, "pending", call.sender.id) if turn.session_id not in busy]


def _in_channel(call: Invocation, status: str, sender_id: str | None = None) -> list[Turn]:
    session = call.session
    query = select(turns.c.id).join(sessions, sessions.c.id == turns.c.session_id)
    query = query.where(turns.c.workspace_id == session.workspace_id, turns.c.status == status)
    query = query.where(sessions.c.binding_id == session.binding_id, sessions.c.channel_id == session.channel_id)
    return call.turns(query.where(turns.c.sender_id == sender_id) if sender_id else query)


def _why_nothing(call: Invocation, at_top_level: bool) -> str:
    if not (at_top_level and _in_channel(call, "running")):
        return msg("Nothing is running.")
    others = msg("To stop other work, say so in its thread. An approver can send `{mark}stop all`.", mark=call.mark)
    return join_messages(" ", [msg("Nothing of yours is running."), others])


def _without_successors(call: Invocation, candidates: list[Turn]) -> list[Turn]:
    """Drops turns that were queued behind a turn stopped moments ago, so that a double Stop does not stop them too."""
    tx = call.queues.tx
    just_stopped = select(turns.c.session_id, turns.c.finished_at).where(
        among(turns.c.session_id, "ids"),
        turns.c.finished_at.between(tx.now - _REPEAT_WITHIN, tx.now),
        turns.c.status == "interrupted",
    )
    stopped_at = dict(tx.all(just_stopped.order_by(turns.c.finished_at), ids=[it.session_id for it in candidates]))
    return [turn for turn in candidates if turn.created_at >= stopped_at.get(turn.session_id, 0)]
