"""Finds the line of a TOML file on which a key is set. No TOML parser for Python keeps positions."""

import bisect
import contextlib
import tomllib
from typing import Any

from wakeline.workspace.identity.names import fold


def line_of(text: str, dotted: str) -> int | None:
    """The line of the deepest key along a path such as `agents.coder.name`, counted from 1."""
    lines = text.split("\n")

    def parsed(count: int) -> tuple[int, dict[str, Any]]:
        """The longest start of the file, up to `count` lines, that does not end within a value."""
        for length in range(count, 0, -1):
            with contextlib.suppress(tomllib.TOMLDecodeError):
                return length, tomllib.loads("\n".join(lines[:length]))
        return 0, {}

    depth = _depth(tomllib.loads(text), fold(dotted))
    if not depth:
        return None
    end = bisect.bisect_left(range(len(lines) + 1), depth, key=lambda count: _depth(parsed(count)[1], fold(dotted)))
    return parsed(end - 1)[0] + 1


def _depth(table: object, dotted: str) -> int:
    """How many keys of the path the table has. A key may itself contain dots."""
    children = table.items() if isinstance(table, dict) else ()
    along = ((fold(key), value) for key, value in children if f"{dotted}.".startswith(f"{fold(key)}."))
    return max((1 + _depth(value, dotted[len(key) + 1 :]) for key, value in along), default=0)
