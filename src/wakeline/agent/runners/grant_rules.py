"""Works out what a tool call needs to be granted, and which rules a card may offer for it."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.wire.approvals import EDITS, covers

# Only these pieces make a plain command line: nothing in them can run a program or write a file.
_PIECE = re.compile(
    r"""(?P<skip>[ \t]+|(?:2>&1|[12]?> ?/dev/null)(?![^\s|&;]))"""
    r"""|(?P<operator>&&|\|\|?|;)"""
    r"""|(?P<word>(?:[\w@%+=:,./*~^-]++|'[^']*+'|"[^"$`\\]*+")++)"""
)
_FILTER = re.compile(r"(?:head|tail|wc)(?: -[nlcw]?\d*| \d+)*")
_MAX_COMMAND_LENGTH = 20_000
# Writing to these would run code or widen the agent's permissions without an approval.
_PROTECTED = {
    ".git",
    ".githooks",
    ".husky",
    ".claude",
    ".codex",
    ".agents",
    ".gemini",
    ".vscode",
    ".mcp.json",
    ".envrc",
}


@dataclass(frozen=True)
class Scope:
    needs: list[str] = field(default_factory=list)
    """Grants must cover all of these for the call to go unasked. With none, it is always asked about."""
    rules: list[str] = field(default_factory=list)
    """What "Allow for this thread" grants."""


def command_scope(command: str, prefixes: Iterable[Sequence[str]] | None) -> Scope:
    """`prefixes` are the leading words that the runner suggests allowing, or None if it suggests nothing.

    Each command of a line needs a rule of its own. One that no prefix covers gets a rule for exactly itself.
    """
    parts = _simple_commands(command)
    if not parts:
        exact = [f"Bash({shlex.join(['sh', '-c', command])})"]
        return Scope(exact, exact if prefixes is not None else [])
    needs = list(dict.fromkeys(f"Bash({part})" for part in parts))
    if prefixes is None:
        return Scope(needs)
    suggested = [f"Bash({shlex.join(words)} *)" for words in prefixes if words]
    rules = (next((rule for rule in suggested if covers(rule, need)), need) for need in needs)
    return Scope(needs, list(dict.fromkeys(rules)))


def edit_scope(paths: Sequence[str], directory: Path) -> Scope:
    return Scope([EDITS], [EDITS]) if paths and all(is_ordinary(path, directory) for path in paths) else Scope()


def is_ordinary(path: str, directory: Path) -> bool:
    """Whether the path, with its links followed, is in the directory and is not among git's or an agent's settings."""
    try:
        inside = (directory / Path(path).expanduser()).resolve().relative_to(directory.resolve())
    except (ValueError, OSError, RuntimeError):
        return False
    return _PROTECTED.isdisjoint(part.casefold() for part in (*inside.parts, Path(path).name))


def without_shell(command: str) -> str:
    """The script of `bash -c SCRIPT`, which is how Codex gives every command."""
    try:
        match shlex.split(command) if len(command) <= _MAX_COMMAND_LENGTH else []:
            case [shell, "-c" | "-lc", script] if re.fullmatch(r"(?:(?:/usr)?/bin/)?(?:ba|z|da)?sh", shell):
                return script
    except ValueError:
        pass
    return command


def _simple_commands(line: str) -> list[str] | None:
    """The line's commands, without filters such as `| tail -5`. None if it is more than a plain line."""
    line, position = line.strip(), 0
    if len(line) > _MAX_COMMAND_LENGTH:
        return None
    commands: list[tuple[str, list[str]]] = [("", [])]
    while position < len(line):
        if not (piece := _PIECE.match(line, position)):
            return None
        position = piece.end()
        if piece["operator"]:
            commands.append((piece["operator"], []))
        elif piece["word"]:
            commands[-1][1].extend(shlex.split(piece["word"]))
    joined = [(operator, shlex.join(words)) for operator, words in commands if words]
    return [text for operator, text in joined if not (operator == "|" and _FILTER.fullmatch(text))]
