"""Chat commands such as `/stop` and `/new`. They take effect at once, even while a turn runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from sqlalchemy import Select, select

from wakeline.common.clock import SECOND
from wakeline.i18n import join_messages, msg
from wakeline.pipeline.turns.control import RETRYABLE, halt, requeue, signal_runner
from wakeline.pipeline.turns.deadlines import EXPIRED
from wakeline.pipeline.turns.events import COMMAND_PREFIX
from wakeline.pipeline.turns.waiting import EXPLANATIONS, Waits
from wakeline.store.dialects import among
from wakeline.store.schema.turns import sessions, turns
from wakeline.wire.text import BOM
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.names import fold
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.sessions.connections import live_connections
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake

# Slack reserves `/` (hence `!`), Telegram appends `@bot`, and a Japanese keyboard types the full-width forms.
_COMMAND = re.compile(r"[/!／！](\w++)(?:@\w++)?[.,:!。！]*+(?:\s+(.*))?", re.DOTALL)
_PAUSE_CAUSES = {
    "failing": msg("my turns keep failing"),
    "daemon_paused": msg("a quota, a limit or a login holds me up"),
}
_MAX_AT_ONCE = 500
_REPEAT_WITHIN = 3 * SECOND
_LONGEST_NAME = 32
# Mentions are stripped under the workspace lock, so their number is bounded.
_MAX_LEADING_MENTIONS = 100


@dataclass(frozen=True)
class Command:
    name: str
    argument: str


@dataclass(frozen=True)
class Invocation:
    """A command, with the session in which it was sent."""

    command: Command
    queues: Queues
    session: Session
    wake: Wake
    binding: Binding
    text: str
    """The whole message."""

    def carry(self, request: str) -> "CommandResult":
        """Queues the message as a turn, in which the agent sees only `request`: the message's end."""
        self.wake.data = {COMMAND_PREFIX: self.text.rstrip().removesuffix(request)}
        return CommandResult(None, self.queues.append(self.session.place(), self.wake).id, carries_message=True)

    def turns(self, query: Select[str]) -> list[Turn]:
        ids = [row.id for row in self.queues.tx.all(query.limit(_MAX_AT_ONCE))]
        found = self.queues.load_turns(ids)
        return [found[turn_id] for turn_id in ids]

    def running(self) -> Turn | None:
        turn_id = self.session.running_turn_id
        return self.queues.load_turns([turn_id])[turn_id] if turn_id else None


@dataclass(frozen=True)
class CommandResult:
    reply: str | None
    turn_id: str | None = None
    carries_message: bool = False
    """Whether the command's message is itself the event of the turn `turn_id`, as in `/new TEXT`."""


def without_mentions(text: str, binding: Binding) -> str:
    """Strips the leading mentions from `text`. The agent's name counts as one, with or without an `@`."""
    return _mentions(binding.agent_uid, binding.agent_name).sub("", text, count=1).strip()


@lru_cache(maxsize=1024)
def _mentions(*names: str) -> re.Pattern[str]:
    own = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    mention = rf"[@＠]?(?:{own})(?=[:,]?\s+\S)|<@[^>\s]*+>|[@＠]\S+"
    return re.compile(rf"(?:[\s{BOM}]*+(?:{mention})[:,]?){{0,{_MAX_LEADING_MENTIONS}}}+[\s{BOM}]*", re.IGNORECASE)


def parse(text: str, binding: Binding) -> Command | None:
    if not any(mark in text for mark in "/!／！"):
        return None
    found = _COMMAND.fullmatch(without_mentions(text, binding))
    name = fold(found[1][:_LONGEST_NAME]) if found else ""
    if found is None or name not in _COMMANDS:
        return None
    return Command(name, found[2] or "")


def run(call: Invocation) -> CommandResult:
    return _COMMANDS[call.command.name](call)


def _stop(call: Invocation) -> CommandResult:
    session = call.session
    running = call.running()
    stopping = [running] if running else []
    if not stopping and session.pending:
        queued = turns.c.position.is_not(None)
        stopping = call.turns(select(turns.c.id).where(turns.c.session_id == session.id, queued))
    # A top-level `/stop` opens a new, empty thread, so it stops the turns that run in the channel's other threads.
    if not stopping and session.thread_id == call.wake.reply_to_id:
        here = (sessions.c.binding_id == session.binding_id) & (sessions.c.channel_id == session.channel_id)
        leased = select(turns.c.id).join(sessions, sessions.c.id == turns.c.session_id)
        stopping = call.turns(leased.where(turns.c.lease_until.is_not(None), here))
    meant = _without_successors(call, stopping)
    for turn in meant:
        halt(call.queues, turn, msg("Stopped by a command"))
    if stopping and not meant:
        return CommandResult(msg("Already stopped. To stop the next message too, say so again in a few seconds."))
    return CommandResult(msg("Stopped.") if stopping else msg("Nothing is running."))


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


def _new(call: Invocation) -> CommandResult:
    _forget_backend(call)
    call.session.context_from = call.queues.tx.new_id()
    if call.command.argument:
        return call.carry(call.command.argument)
    return CommandResult(msg("Starting afresh: I will not remember what came before."))


def _retry(call: Invocation) -> CommandResult:
    finished = select(turns.c.id).where(turns.c.session_id == call.session.id, turns.c.finished_at.is_not(None))
    latest = call.turns(finished.order_by(turns.c.finished_at.desc(), turns.c.id.desc()))
    again = list(takewhile(lambda turn: turn.reason == EXPIRED, latest)) or latest[:1]
    if not again or again[0].status not in RETRYABLE:
        return CommandResult(msg("There is nothing to retry: the last turn here did not fail."))
    for turn in again:
        requeue(call.queues, turn)
    return CommandResult(None, again[-1].id)


def _status(call: Invocation) -> CommandResult:
    session, tx, running = call.session, call.queues.tx, call.running()
    waits = Waits(tx, [session.agent_id])
    lines = [msg("Online.") if waits.is_online(session.agent_id) else msg("Offline: no daemon is connected.")]
    if pause := waits.pauses.get(session.agent_id):
        lines.append(msg("Paused: {cause}. Messages are kept, and the admins know.", cause=_PAUSE_CAUSES[pause.reason]))
    if running:
        seconds = (tx.now - (running.started_at or 0)) // SECOND
        lines.append(msg("Working for {seconds} s, attempt {attempt}.", seconds=seconds, attempt=running.attempt))
    else:
        lines.append(msg("Nothing is running here."))
    lines.append(msg("Waiting: {count}.", count=session.pending))
    reason = waits.reason(session, waiting) if (waiting := waits.first_waiting(session)) else None
    if reason not in (None, "offline", "paused", "earlier_work"):  # The lines above have given these reasons.
        lines.append(EXPLANATIONS[reason])
    if session.cwd:
        lines.append(msg("Directory: `{name}`.", name=session.cwd))
    return CommandResult(join_messages(" ", lines))


def _steer(call: Invocation) -> CommandResult:
    if not call.command.argument:
        return CommandResult(msg("Say what to change, as in `!steer use the staging database`."))
    call.wake.first, call.wake.data = True, {"steer": True}
    call.wake.settle_ms = call.wake.burst_ms = call.wake.hold_ms = 0
    turn = call.queues.append(call.session.place(), call.wake)
    if running := call.running():
        signal_runner(call.queues.tx, running, "steer")
    return CommandResult(None, turn.id, carries_message=True)


def _cwd(call: Invocation) -> CommandResult:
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
        session.cwd, session.next_turn_id = chosen, None
    if request:
        return call.carry(request[0])
    return CommandResult(msg("Working in `{chosen}` from now on.", chosen=chosen))


def _help(call: Invocation) -> CommandResult:
    mark = call.binding.capabilities.command_mark if call.binding.capabilities else "/"
    lines = [
        msg("- `{mark}stop` ends what I am doing here.", mark=mark),
        msg("- `{mark}steer TEXT` changes it while I work.", mark=mark),
        msg("- `{mark}new [TEXT]` starts afresh, with TEXT as the first message.", mark=mark),
        msg("- `{mark}retry` runs the last turn again if it failed.", mark=mark),
        msg("- `{mark}status` says what runs and what waits.", mark=mark),
        msg("- `{mark}cwd [NAME] [TEXT]` lists my directories, or picks one and runs TEXT there.", mark=mark),
        msg("- `{mark}help` shows this list.", mark=mark),
    ]
    channel_id = call.session.channel_id or ""
    if any(it.kind != "im_dm" for it in channels_by_id(call.queues.tx, [channel_id]).values()):
        lines += ["", msg("Mention me before a command, and write it in the thread that it is for.")]
    return CommandResult(join_messages("\n", lines))


def _forget_backend(call: Invocation) -> None:
    """Drops the backend session. Advancing `backend_through` keeps a running turn from restoring it when it ends."""
    call.session.backend_session_id = call.session.backend_cost_usd = None
    call.session.backend_through = call.queues.tx.new_id()


_COMMANDS: dict[str, Callable[[Invocation], CommandResult]] = {
    "stop": _stop,
    "new": _new,
    "retry": _retry,
    "status": _status,
    "steer": _steer,
    "cwd": _cwd,
    "help": _help,
}
