"""Evaluates the CEL expressions that give a webhook request its deduplication key and its thread."""

import logging
from typing import Any

from wakeline.adapters.api import CelError, CelLane, CelOverBudget, CelProgram, Context

_INPUTS = ("body", "headers")
# The CEL library recurses natively, so a long expression or a deep value could overflow the stack.
_MAX_SOURCE_LENGTH = 500
MAX_DEPTH = 64

log = logging.getLogger(__name__)


def check_expression(source: str) -> None:
    """Raises `ValueError` for a source that is not CEL over `body` and `headers`."""
    if len(source) > _MAX_SOURCE_LENGTH:
        raise ValueError(f"must be at most {_MAX_SOURCE_LENGTH} characters")
    variables = CelProgram(source, _INPUTS).variables()
    if variables and variables.isdisjoint(_INPUTS):
        raise ValueError("must read `body` or `headers`, as in `body.id`")


class Expression:
    def __init__(self, setting: str, source: str, context: Context) -> None:
        self._setting = setting
        self._program = CelProgram(source, _INPUTS)
        self._lane = CelLane()
        self._context = context

    async def evaluate(self, body: Any, headers: dict[str, str]) -> str | None:
        """The expression's value as text. Returns None if it fails, so that the request is still ingested."""
        try:
            value = await self._lane.run(self._program, {"body": body, "headers": headers})
        except CelOverBudget as limit:
            await self._context.report_expression_error(
                f"The `{self._setting}` expression was stopped because {limit}, so the call was let in without it"
            )
            return None
        except CelError:
            # The error may quote a header, and so the secret.
            log.warning("The webhook expression %r gave no value", self._program.source)
            return None
        if isinstance(value, bool):
            return str(value).lower()
        return value if value is None or isinstance(value, str) else value.json
