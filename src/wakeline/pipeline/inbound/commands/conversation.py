"""The commands that direct a conversation: `/new`, `/retry`, `/steer` and `/cwd`."""

from itertools import takewhile

from sqlalchemy import select

from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.commands.invocation import CommandResult, Invocation
from wakeline.pipeline.turns.control import RETRYABLE, requeue, signal_runner
from wakeline.pipeline.turns.deadlines import EXPIRED
from wakeline.store.schema.turns import turns
from wakeline.workspace.identity.names import fold
from wakeline.workspace.sessions.connections import live_connections
from wakeline.workspace.sessions.controls import Controls


def new(call: Invocation) -> CommandResult:
    _forget_backend(call)
    call.session.context_from = call.queues.tx.new_id()
    if call.command.argument:
        return call.carry(call.command.argument)
    return CommandResult(msg("Starting afresh: I will not remember what came before."))


def retry(call: Invocation) -> CommandResult:
    finished = select(turns.c.id).where(turns.c.session_id == call.session.id, turns.c.finished_at.is_not(None))
    latest = call.turns(finished.order_by(turns.c.finished_at.desc(), turns.c.id.desc()))
    again = list(takewhile(lambda turn: turn.reason == EXPIRED, latest)) or latest[:1]
    if not again or again[0].status not in RETRYABLE:
        return CommandResult(msg("There is nothing to retry: the last turn here did not fail."))
    for turn in again:
        requeue(call.queues, turn)
    return CommandResult(None, again[-1].id)


def steer(call: Invocation) -> CommandResult:
    if not call.command.argument:
        return CommandResult(msg("Say what to change, as in `!steer use the staging database`."))
    call.wake.first, call.wake.data = True, {"steer": True}
    call.wake.settle_ms = call.wake.burst_ms = call.wake.hold_ms = 0
    turn = call.queues.append(call.session.place(), call.wake)
    if running := call.running():
        signal_runner(call.queues.tx, running, "steer")
    return CommandResult(None, turn.id, carries_message=True)


def cwd(call: Invocation) -> CommandResult:
    session = call.session
    offered = {fold(name): name for it in live_connections(call.queues.tx, [session.agent_id]) for name in it.cwd_names}
    argument = call.command.argument
    typed, *request = [argument] if fold(argument) in offered else argument.split(maxsplit=1) or [""]
    chosen = offered.get(fold(typed)) or offered.get(fold(typed).rstrip(":,"))
    if chosen is None:
        names = ", ".join(f"`{name}`" for name in sorted(offered.values()))
        lines = [
            msg("The directories are {names}.", names=names)
            if names
            else msg("No connected daemon was started with `--cwd NAME=DIR`.")
        ]
        return CommandResult(join_messages(" ", [*lines, msg("I have not run your message.")] if request else lines))
    if chosen != session.cwd:
        # A backend session is tied to its working directory, so it cannot be resumed in another.
        _forget_backend(call)
        Controls.of(session).for_another_directory().store(call.queues, session)
        session.cwd, session.next_turn_id = chosen, None
    if request:
        return call.carry(request[0])
    return CommandResult(msg("Working in `{chosen}` from now on.", chosen=chosen))


def _forget_backend(call: Invocation) -> None:
    """Drops the backend session. Advancing `backend_through` keeps a running turn from restoring it when it ends."""
    call.session.backend_session_id = call.session.backend_cost_usd = None
    call.session.backend_through = call.queues.tx.new_id()
