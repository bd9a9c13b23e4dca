"""Chat commands such as `/stop` and `/new`. They take effect at once, even while a turn runs."""

import re
from collections.abc import Callable
from functools import lru_cache

from wakeline.i18n import join_messages, msg
from wakeline.pipeline.inbound.commands import controls, conversation, status, stop, usage
from wakeline.pipeline.inbound.commands.invocation import Command, CommandResult, Invocation
from wakeline.wire.text import BOM
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.names import fold

__all__ = ["Command", "Invocation", "parse", "run", "without_mentions"]

# Slack reserves `/` (hence `!`), Telegram appends `@bot`, and a Japanese keyboard types the full-width forms.
_COMMAND = re.compile(r"[/!／！](\w++)(?:@\w++)?[.,:!。！]*+(?:\s+(.*))?", re.DOTALL)
_LONGEST_NAME = 32
# Mentions are stripped under the workspace lock, so their number is bounded.
_MAX_LEADING_MENTIONS = 100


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


def _help(call: Invocation) -> CommandResult:
    mark = call.mark
    lines = [
        msg("- `{mark}stop` ends what I am doing here, or outside a thread what I am doing for you.", mark=mark),
        msg("- `{mark}stop all` ends everyone's work in this channel. It is for approvers.", mark=mark),
        msg("- `{mark}steer TEXT` changes it while I work.", mark=mark),
        msg("- `{mark}new [TEXT]` starts afresh, with TEXT as the first message.", mark=mark),
        msg("- `{mark}retry` runs the last turn again if it failed.", mark=mark),
        msg("- `{mark}status` says what runs and what waits.", mark=mark),
        msg("- `{mark}usage` shows what has been spent today.", mark=mark),
        msg("- `{mark}cwd [NAME] [TEXT]` lists my directories, or picks one and runs TEXT there.", mark=mark),
        msg("- `{mark}diff` shows a coding agent's changes so far.", mark=mark),
        msg("- `{mark}mode ask|edits|plan` sets what it may do unasked. It is for approvers.", mark=mark),
        msg("- `{mark}model NAME` picks its model. It is for approvers.", mark=mark),
        msg("- `{mark}allowed` lists what is allowed for this thread, and how to revoke it.", mark=mark),
        msg("- `{mark}help` shows this list.", mark=mark),
    ]
    if call.channel_kind not in ("im_dm", None):
        lines += ["", msg("Mention me before a command, and write it in the thread that it is for.")]
    return CommandResult(join_messages("\n", lines))


_COMMANDS: dict[str, Callable[[Invocation], CommandResult]] = {
    "stop": stop.stop,
    "new": conversation.new,
    "retry": conversation.retry,
    "status": status.status,
    "usage": usage.usage,
    "steer": conversation.steer,
    "cwd": conversation.cwd,
    "diff": controls.diff,
    "mode": controls.mode,
    "model": controls.model,
    "allowed": controls.allowed,
    "help": _help,
}
