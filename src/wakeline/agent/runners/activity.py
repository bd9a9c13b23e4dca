"""Shows what a coding agent is doing, as the turn's progress."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from wakeline.agent.runners.permissions import is_own_tool, tool_label
from wakeline.agent.turn import Turn
from wakeline.errors import Refusal
from wakeline.wire.daemon import MAY_INTERVENE

StepStatus = Literal["pending", "in_progress", "completed"]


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
        self._tool = ""
        self._narration = ""
        self._plan: Sequence[PlanStep] = ()
        self._changed = asyncio.Event()

    def tool_called(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        """Only the name is shown, since the input may hold what the conversation should not see."""
        if not is_own_tool(tool):
            self._tool = tool
            self._changed.set()

    def plan_changed(self, steps: Sequence[PlanStep]) -> None:
        """`steps` is the whole plan."""
        self._plan = steps

    def narrated(self, text: str) -> None:
        """The agent said this on its way to a tool call. It is not part of the reply."""
        self._narration = text

    async def report(self) -> None:
        if all(event.type == MAY_INTERVENE for event in self._turn.events):
            return  # Nobody asked, and the agent will most likely stay silent.
        while await self._changed.wait():
            self._changed.clear()
            with contextlib.suppress(Refusal):
                await self._turn.progress(f"Using {tool_label(self._tool)}…")
            await asyncio.sleep(1)
