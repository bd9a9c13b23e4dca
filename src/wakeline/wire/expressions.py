"""CEL programs that are handed only the fields they name, since converting values is most of their cost."""

import re
from collections.abc import Iterable
from typing import Any

_Fields = dict[str, "_Fields | None"]
"""None stands for the whole value."""


class Program:
    """Raises `ValueError` for a source that is not CEL. `variables` is all that it names, `inputs` or not."""

    def __init__(self, source: str, inputs: Iterable[str]) -> None:
        import cel

        self._program = cel.compile(source)
        self.variables = set(self._program.variables())
        self._plain_path = source.split(".") if re.fullmatch(r"\w+(\.\w+)+", source) else None
        self._fields: _Fields = {}
        for name in self.variables.intersection(inputs):
            for path, called in re.findall(rf"\b({name}(?:\.\w+)*)(\s*[(/])?", source):
                steps = path.split(".")
                # The last step may be a method, perhaps with a comment before its bracket.
                _want(self._fields, steps[:-1] if called and len(steps) > 1 else steps)

    def run(self, inputs: dict[str, Any]) -> Any:
        """The library raises a different built-in class for each kind of failure."""
        if self._plain_path and (text := _text_at(inputs, self._plain_path)):
            return text
        return self._program.execute(_pick(inputs, self._fields))


def _text_at(value: Any, path: list[str]) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _want(fields: _Fields, steps: list[str]) -> None:
    if len(steps) == 1:
        fields[steps[0]] = None
    elif (inner := fields.setdefault(steps[0], {})) is not None:
        _want(inner, steps[1:])


def _pick(value: dict[str, Any], fields: _Fields) -> dict[str, Any]:
    picked = {}
    for name, inner in fields.items():
        if name in value:
            item = value[name]
            picked[name] = _pick(item, inner) if inner and isinstance(item, dict) else item
    return picked
