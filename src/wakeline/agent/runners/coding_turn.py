"""What a coding agent's program asks of its turn and reports to it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from wakeline.agent.runner import reply_text
from wakeline.agent.runners.activity import Activity
from wakeline.agent.runners.choices import Choice, choose
from wakeline.agent.runners.images import Image, images_among
from wakeline.agent.runners.permissions import Permissions, Verdict
from wakeline.agent.runners.tool_requests import ToolRequest
from wakeline.agent.turn import Turn
from wakeline.wire.daemon import unpack_cost


class CodingTurn:
    def __init__(self, turn: Turn, permissions: Permissions) -> None:
        self.turn = turn
        self.permissions = permissions
        self.activity = Activity(turn)
        self.earlier_cost_usd: float = 0
        self.used_tools = False
        self.steering: list[str] = []
        """The messages that the turn has taken since it began."""
        self.afterwords: list[str] = []
        """What the agent could not be told while it worked. It is prompted with these before the turn ends."""
        self._conversation_id = ""
        self._answers: list[str] = []
        self._unfinished = ""
        self._files_shown = 0

    @contextlib.contextmanager
    def new_images(self, max_bytes: int | None = None) -> Iterator[list[Image]]:
        """The turn's images that the model has not been sent. They count as sent unless the block raises."""
        files = self.turn.files[self._files_shown :]
        yield images_among(files, max_bytes)
        self._files_shown += len(files)

    async def decide(self, request: ToolRequest) -> Verdict:
        return await self.permissions.decide(self.turn, request)

    async def choose(self, choice: Choice) -> str | None:
        return await choose(self.turn, choice, self.permissions.timeout_s)

    @property
    def is_planning(self) -> bool:
        return self.turn.mode == "plan"

    @property
    def reply(self) -> str:
        """A turn has several answers when a steering message gets one of its own."""
        return "\n\n".join(self._answers)

    def add_answer(self, text: str) -> None:
        if answer := reply_text(text):
            self._answers.append(answer)
        self._unfinished = ""

    def start_message(self) -> None:
        """The text that comes next replaces the agent's previous message in the draft."""
        self._unfinished = ""

    def add_text(self, text: str) -> None:
        """A piece of the main agent's message. It must not be thinking, a subagent's text or replayed history."""
        self._unfinished += text
        self.activity.began_writing()
        self._show_draft()

    def start_tool_call(self) -> None:
        """The text before a tool call was narration, so it moves from the draft to the progress."""
        if self._unfinished:
            self.activity.narrated(self._unfinished)
            self._unfinished = ""
            self._show_draft()

    def tool_called(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        self.start_tool_call()
        self.used_tools = True
        self.activity.tool_called(tool, tool_input)

    def _show_draft(self) -> None:
        self.turn.draft("\n\n".join(filter(None, [*self._answers, self._unfinished])))

    def set_conversation(self, conversation_id: str) -> None:
        """Names the backend's conversation that the session's next turn resumes."""
        if conversation_id != self._conversation_id:
            self._conversation_id = conversation_id
            self._remember(self.earlier_cost_usd)

    def resume(self) -> str:
        """The id of the conversation that the session's last turn left, or an empty string."""
        self._conversation_id, packed_cost = unpack_cost(self.turn.backend_session_id or "")
        self.earlier_cost_usd = self.turn.backend_cost_usd or packed_cost
        return self._conversation_id

    def start_afresh(self) -> None:
        self._conversation_id, self.earlier_cost_usd = "", 0
        self._files_shown = 0
        self._unfinished = ""

    def _remember(self, total_usd: float) -> None:
        self.turn.backend_session_id, self.turn.backend_cost_usd = self._conversation_id, total_usd or None

    def set_conversation_cost(self, total_usd: float) -> None:
        """Backends report the cost of the whole conversation, so the turn's share is what it has added."""
        if total_usd < self.earlier_cost_usd:  # The backend began to count again.
            self.earlier_cost_usd = 0
        self.turn.usage["cost_usd"] = round(total_usd - self.earlier_cost_usd, 8)
        self._remember(total_usd)

    def add_usage(self, input_tokens: int | None, output_tokens: int | None) -> None:
        for name, tokens in (("input_tokens", input_tokens), ("output_tokens", output_tokens)):
            if tokens is not None:
                self.turn.usage[name] = self.turn.usage.get(name, 0) + tokens
