"""The CEL expressions that name a call and its session."""

import json
import logging
from typing import Any

from wakeline.adapters.api import CelProgram

_INPUTS = ("body", "headers")
# The CEL library recurses natively, so a long expression or a deep value could overflow the stack.
_MAX_SOURCE_LENGTH = 500
_MAX_DEPTH = 64

log = logging.getLogger(__name__)


class Expression:
    """Raises `ValueError` for a source that is not CEL over `body` and `headers`."""

    def __init__(self, source: str) -> None:
        if len(source) > _MAX_SOURCE_LENGTH:
            raise ValueError(f"must be at most {_MAX_SOURCE_LENGTH} characters")
        self._source = source
        self._program = CelProgram(source, _INPUTS)
        if self._program.variables and self._program.variables.isdisjoint(_INPUTS):
            raise ValueError("must read `body` or `headers`, as in `body.id`")

    def evaluate(self, body: Any, headers: dict[str, str]) -> str | None:
        """The value as text. None where there is none, so that the call still gets in."""
        try:
            value = self._program.run({"body": body, "headers": headers})
        except Exception as error:
            log.warning("The webhook expression %r gave no value (%s)", self._source, type(error).__name__)
            return None
        if value is None or isinstance(value, str):
            return value
        return json.dumps(value, sort_keys=True, default=str)


def is_shallow(value: Any, source: bytes) -> bool:
    """Whether `value`, parsed from `source`, is safe to hand to code that recurses."""
    if source.count(b"{") + source.count(b"[") <= _MAX_DEPTH:
        return True
    level = [value]
    for _ in range(_MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return True
    return False
