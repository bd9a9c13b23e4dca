"""Describes a coding agent's tool calls and remarks for the people in the conversation."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakeline.agent.redaction import redact_command, redact_text, relative_path
from wakeline.common.inline_text import as_code, as_prose
from wakeline.common.markdown import split_code_spans

_MAX_DETAIL_LENGTH = 120
_MAX_NARRATION_LENGTH = 200
_MAX_FILES = 3
# Claude Code's and Codex's tool names in lower case, and ACP's kinds.
_FILE_VERBS = {
    "read": "Reading",
    "write": "Writing",
    "edit": "Editing",
    "multiedit": "Editing",
    "notebookedit": "Editing",
    "apply_patch": "Editing",
    "delete": "Deleting",
    "move": "Moving",
}
_SHELL_TOOLS = {"bash", "shell", "execute"}
_SEARCH_VERBS = {
    "grep": "Searching for",
    "search": "Searching for",
    "glob": "Looking for",
    "websearch": "Searching the web for",
    "web_search": "Searching the web for",
    "webfetch": "Fetching",
    "fetch": "Fetching",
}
_PLANNING_TOOLS = {"todowrite", "taskcreate", "taskupdate", "tasklist", "taskget", "think"}
_DELEGATING_TOOLS = {"task", "agent"}


@dataclass(frozen=True)
class Describer:
    directory: Path
    secrets: Sequence[str]

    def tool_call(self, tool: str, tool_input: Mapping[str, Any]) -> str:
        """One line of Markdown. Of an unknown tool only the name is shown, since its input could be anything."""
        kind = tool.lower()
        if kind in _PLANNING_TOOLS:
            return "Planning"
        if kind in _SHELL_TOOLS:
            command = _command(tool_input)
            shown = command and redact_command(command, self.directory, self.secrets)
            return f"Running {as_code(shown, _MAX_DETAIL_LENGTH)}" if shown else "Running a command"
        if kind in _FILE_VERBS:
            paths = _paths(tool_input)
            names = ", ".join(self._code(relative_path(path, self.directory)) for path in paths[:_MAX_FILES])
            more = f" and {len(paths) - _MAX_FILES} more" if len(paths) > _MAX_FILES else ""
            return f"{_FILE_VERBS[kind]} {names or 'a file'}{more}"
        if kind in _SEARCH_VERBS and (sought := _first_text(tool_input, "pattern", "query", "url")):
            return f"{_SEARCH_VERBS[kind]} {self._code(sought)}"
        if kind in _DELEGATING_TOOLS and (task := _first_text(tool_input, "description")):
            return f"Delegating: {as_prose(self.plain(task), _MAX_DETAIL_LENGTH)}"
        return f"Using {self._code(tool.removeprefix('mcp__').replace('__', ': '))}"

    def narration(self, text: str) -> str:
        """The last paragraph before any code block, as one line of Markdown."""
        return as_prose(self.plain(text.partition("```")[0].strip().rpartition("\n\n")[2]), _MAX_NARRATION_LENGTH)

    def plain(self, text: str) -> str:
        """The agent's own words without secrets. A code span of several words is taken for a command."""
        parts = split_code_spans(" ".join(redact_text(text, self.secrets).split()))
        for index in range(1, len(parts), 2):
            if " " in (code := parts[index].strip("` ")):
                parts[index] = as_code(redact_command(code, self.directory, ()), _MAX_DETAIL_LENGTH)
        return "".join(parts)

    def _code(self, text: str) -> str:
        return as_code(redact_text(text, self.secrets), _MAX_DETAIL_LENGTH)


def _first_text(tool_input: Mapping[str, Any], *names: str) -> str:
    return next((value for name in names if isinstance(value := tool_input.get(name), str) and value.strip()), "")


def _command(tool_input: Mapping[str, Any]) -> str:
    words = tool_input.get("command")
    if isinstance(words, list):
        return shlex.join(map(str, words))
    # An ACP agent may give the command only as the call's title.
    return _first_text(tool_input, "command", "cmd") or _first_text(tool_input, "title").strip("`")


def _paths(tool_input: Mapping[str, Any]) -> list[str]:
    if path := _first_text(tool_input, "file_path", "notebook_path", "path"):
        return [path]
    paths = tool_input.get("paths")
    return [path for path in paths if isinstance(path, str)] if isinstance(paths, list) else []
