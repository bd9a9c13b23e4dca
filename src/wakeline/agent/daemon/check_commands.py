"""Reads the operator's `--check NAME=COMMAND` options, and pins the programs that each command names."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from wakeline.errors import BadRequest
from wakeline.wire.checks import CHECK_NAME

_SHELL = "/bin/sh"
_INTERPRETER = re.compile(r"\.|source|(ba|da|z|k)?sh|(python|node|ruby|perl|php|deno|bun)[\d.]*")
# After one of these words, the next is a command again.
_PREFIXES = frozenset(
    {"!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "env", "timeout", "nice"}
)
_NOT_A_NAME = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|()\n]+")

FileState = tuple[str, int, int, int]


class CheckCommand:
    """The agent may be able to write a check's script, or a folder on the PATH. That must not change what runs."""

    def __init__(self, line: str, directory: Path) -> None:
        self.arguments = [_SHELL, "-c", line]
        self._directory = directory
        self._pinned = {word: self._states(word) for word in _program_words(line)}

    def changed_program(self) -> str | None:
        return next((word for word, states in self._pinned.items() if self._states(word) != states), None)

    def _states(self, word: str) -> list[FileState | None]:
        """The word as a file in the working directory, and as a program on the PATH."""
        name = os.path.expandvars(os.path.expanduser(word))
        search_path = os.pathsep.join(str(self._directory / folder) for folder in os.get_exec_path())
        on_path = None if os.sep in name else shutil.which(name, path=search_path)
        return [_file_state(self._directory / name), _file_state(Path(on_path)) if on_path else None]


def parse_checks(pairs: Sequence[str], directory: Path) -> dict[str, CheckCommand]:
    commands: dict[str, CheckCommand] = {}
    for pair in pairs:
        name, _, line = pair.partition("=")
        name = name.strip().lower()
        # The error does not quote the command, which may hold a secret.
        if not (CHECK_NAME.fullmatch(name) and line.strip()):
            raise BadRequest("--check takes NAME=COMMAND, with a name of up to 64 letters, digits, dots, - and _")
        if name in commands:
            raise BadRequest(f"--check defines {name} twice")
        try:
            commands[name] = CheckCommand(line.strip(), directory)
        except ValueError as error:
            raise BadRequest(f"The command of the check {name} cannot be read: {error}") from None
    return commands


def _program_words(line: str) -> Iterator[str]:
    """The words that name a program, or the script that an interpreter is given."""
    words = shlex.shlex(line, posix=True, punctuation_chars=";&|()\n")
    words.whitespace, words.whitespace_split, words.commenters = " \t\r", True, ""
    expects_program = True
    for word in words:
        if _SEPARATOR.fullmatch(word):
            expects_program = True
        elif expects_program and not _NOT_A_NAME.fullmatch(word.lstrip(".") or "source"):
            yield word
            expects_program = word in _PREFIXES or bool(_INTERPRETER.fullmatch(os.path.basename(word)))


def _file_state(path: Path) -> FileState | None:
    """A process cannot set a file's change time, so every write shows."""
    if not os.path.isfile(path):
        return None
    status = path.stat()
    return os.path.realpath(path), status.st_ino, status.st_size, status.st_ctime_ns
