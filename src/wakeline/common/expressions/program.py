"""A CEL expression, which is given only the fields that it names, since converting values is most of its cost."""

import json
import math
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

_MAX_ERROR_LENGTH = 300

# These limits keep an evaluation that `is_cheap` to a few milliseconds.
_CHEAP_SOURCE_LENGTH = 1000
_CHEAP_VALUES = 1000
_CHEAP_WORK = 200_000
_CHARACTERS_PER_VALUE = 256

# `/` is matched too, because a CEL comment may come between a name and its bracket.
_LOOP = re.compile(r"\b(?:all|exists\w*|filter|map|transform\w*)\s*[(/]")
_REGEX_CALL = re.compile(r"\bmatches\s*[(/]")

_Fields = dict[str, "_Fields | None"]
"""None stands for the whole value."""


class Encoded(NamedTuple):
    """A result other than a bool, a string or null."""

    type_name: str
    json: str


Value = bool | str | Encoded | None


class EvaluationError(Exception):
    """The expression gave no value for these inputs."""


class OverBudget(EvaluationError):
    """The evaluation was stopped. The message says which limit it passed."""


class Program:
    def __init__(self, source: str, inputs: Iterable[str]) -> None:
        self.source = source
        self._cheap_size = _cheap_size(source)
        self._fields: _Fields = {}
        for name in inputs:
            for path, called in re.findall(rf"\b({name}(?:\.\w+)*)\b(\s*[(/])?", source):
                steps = path.split(".")
                # The last step may be a method, perhaps with a comment before its bracket.
                _add_path(self._fields, steps[:-1] if called and len(steps) > 1 else steps)

    def variables(self) -> set[str]:
        """The variables that the expression uses. Raises `ValueError` if the source is not CEL."""
        return set(_compile(self.source).variables())

    def pick(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return _pick(inputs, self._fields)

    def is_cheap(self, picked: dict[str, Any]) -> bool:
        room, values = self._cheap_size, list(picked.values())
        # The list grows during the loop, so nested values are counted too.
        for value in values:
            if isinstance(value, str):
                room -= len(value) // _CHARACTERS_PER_VALUE
            elif isinstance(value, dict | list | tuple):
                if len(values) + len(value) > room:
                    return False
                values += value
                if isinstance(value, dict):
                    values += value.values()
        return len(values) <= room


def execute(source: str, inputs: dict[str, Any]) -> Value:
    """Evaluates the expression with no CPU or memory limit. Use a `Lane` for those."""
    if (path := _plain_path(source)) and (text := _text_at(inputs, path)):
        return text
    try:
        value = _compile(source).execute(inputs)
        if value is None or isinstance(value, bool | str):
            return value
        return Encoded(type(value).__name__, json.dumps(value, sort_keys=True, default=str))
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:
        # The library raises a different class for each kind of failure, and its panics are not an `Exception`.
        raise EvaluationError(str(error)[:_MAX_ERROR_LENGTH]) from None


@lru_cache(maxsize=1024)
def _compile(source: str) -> Any:
    # The package imports its own command-line program, for 0.15 s and 10 MB, unless that seems to be loaded.
    sys.modules.setdefault("cel.cli", ModuleType("cel.cli"))
    import cel

    return cel.compile(source)


def _cheap_size(source: str) -> int:
    """How many values the inputs may hold for the evaluation to be surely quick. Negative if it never is."""
    loops = len(_LOOP.findall(source))
    if loops > 1 or len(source) > _CHEAP_SOURCE_LENGTH or _REGEX_CALL.search(source):
        return -1
    # Each step may copy the inputs, and each `+` may copy all that was joined before it.
    size = _CHEAP_WORK // (len(source) * (1 + source.count("+")))
    # A loop repeats that for each item of the inputs, or of a list in the source.
    return math.isqrt(size) - source.count(",") if loops else min(size, _CHEAP_VALUES)


@lru_cache(maxsize=1024)
def _plain_path(source: str) -> list[str] | None:
    return source.split(".") if re.fullmatch(r"\w+(\.\w+)+", source) else None


def _text_at(value: Any, path: list[str]) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _add_path(fields: _Fields, steps: list[str]) -> None:
    if len(steps) == 1:
        fields[steps[0]] = None
    elif (inner := fields.setdefault(steps[0], {})) is not None:
        _add_path(inner, steps[1:])


def _pick(value: dict[str, Any], fields: _Fields) -> dict[str, Any]:
    picked = {}
    for name, inner in fields.items():
        if name in value:
            item = value[name]
            picked[name] = _pick(item, inner) if inner and isinstance(item, dict) else item
    return picked
