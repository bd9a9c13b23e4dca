"""Shows what a coding agent is doing, as the turn's progress."""

import asyncio
import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, get_args

from wakeline.agent.redaction import secrets_in
from wakeline.agent.runners.descriptions import Describer
from wakeline.agent.runners.permissions import is_own_tool
from wakeline.agent.turn import Turn
from wakeline.errors import Refusal
from wakeline.wire.daemon import MAY_INTERVENE, is_silent
from wakeline.wire.turn import MAX_PLAN_STEPS, StepStatus

# A turn that ends within this time shows no progress.
_QUICK_S = 2
_BETWEEN_REPORTS_S = 1
# The gateway posts no progress while a draft shows, so a report is repeated. It also shows a long first thought.
_REPEAT_S = 10


@dataclass(frozen=True)
class PlanStep:
    text: str
    status: StepStatus

    @classmethod
    def of(cls, text: object, status: object) -> Self:
        """From values that a model wrote, which may be anything."""
        known: StepStatus = next((each for each in get_args(StepStatus) if each == status), "pending")
        return cls(str(text or ""), known)


class Activity:
    """Every runner reports its agent's tool calls, plan and narration here."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._call: tuple[str, Mapping[str, Any]] | None = None
        self._narration = ""
        self._plan: Sequence[PlanStep] | None = None
        self._is_speaking = False
        self._changed = asyncio.Event()

    def tool_called(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        self._is_speaking = is_own_tool(tool)
        if not self._is_speaking:
            self._call = tool, tool_input
            self._changed.set()

    def plan_changed(self, steps: Sequence[PlanStep]) -> None:
        """`steps` is the whole plan."""
        self._plan = steps
        self._changed.set()

    def narrated(self, text: str) -> None:
        """The agent said this on its way to a tool call. It is not part of the reply."""
        self._narration, self._is_speaking = "" if is_silent(text) else text, False
        self._changed.set()

    def began_writing(self) -> None:
        """The agent may be writing its reply, so no progress message is begun."""
        self._is_speaking = True

    async def report(self) -> None:
        if all(event.type == MAY_INTERVENE for event in self._turn.events):
            return  # Nobody asked, and the agent will most likely stay silent.
        await asyncio.sleep(_QUICK_S)
        has_reported = False
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_REPEAT_S):
                    await self._changed.wait()
            if not self._is_speaking or (has_reported and self._changed.is_set()):
                self._changed.clear()
                has_reported = True
                with contextlib.suppress(Refusal):
                    await self._turn.tools.report_progress(**self._described())
            await asyncio.sleep(_BETWEEN_REPORTS_S)

    def _described(self) -> dict[str, Any]:
        describer = self._describer
        lines = [describer.narration(self._narration), describer.tool_call(*self._call) if self._call else "Thinking…"]
        report: dict[str, Any] = {"text": "\n\n".join(filter(None, lines))}
        if self._plan is not None:
            steps = ({"text": describer.plain(it.text), "status": it.status} for it in self._plan[:MAX_PLAN_STEPS])
            report["steps"] = [step for step in steps if step["text"]]
        return report

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self._turn.directory, secrets_in({**os.environ, "TURN_TOKEN": self._turn.token}))
