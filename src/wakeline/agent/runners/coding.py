"""The base of the coding agents' runners (Claude Code, Codex and ACP): resuming, steering and progress."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from wakeline.agent.daemon import files
from wakeline.agent.runner import Runner, RunnerUnavailable, reply_text
from wakeline.agent.runners.permissions import Permissions, is_own_tool, tool_label
from wakeline.agent.turn import Turn
from wakeline.errors import Refusal
from wakeline.wire.daemon import MAY_INTERVENE, unpack_cost

log = structlog.get_logger()

TOOL_TIMEOUT_S = 86_400
"""The timeout of Wakeline's MCP tools. It is long because asking waits for a person; the turn times out first."""


class ConversationGone(Exception):
    """The backend cannot resume the session's conversation."""


@dataclass
class CodingTurn:
    """A turn, with what its agent program needs."""

    turn: Turn
    permissions: Permissions
    scratch: Path
    variables: dict[str, str]
    earlier_cost_usd: float = 0
    _conversation_id: str = ""
    _activity: str = ""
    _active: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def mcp_url(self) -> str:
        return f"{self.turn.url}/api/mcp"

    async def may_use(self, tool: str, tool_input: object) -> bool:
        return await self.permissions.grant(self.turn, tool, tool_input)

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

    def show_tool(self, tool: str) -> None:
        """Only the name is shown, since the input may hold what the conversation should not see."""
        if not is_own_tool(tool):
            self._activity = f"Using {tool_label(tool)}…"
            self._active.set()

    async def report_progress(self) -> None:
        if all(event.type == MAY_INTERVENE for event in self.turn.events):
            return  # Nobody addressed the agent, so it will most likely stay silent.
        while await self._active.wait():
            self._active.clear()
            with contextlib.suppress(Refusal):
                await self.turn.progress(self._activity)
            await asyncio.sleep(1)


class Conversation(ABC):
    """A running agent program."""

    can_steer = False

    @abstractmethod
    async def ask(self, prompt: str) -> str:
        """Sends the prompt and returns the agent's final message. Records the conversation's id and usage."""

    async def steer(self, prompt: str) -> bool:
        """Adds to what `ask` is working on, and returns False if it is too late for that."""
        return False


class CodingRunner(Runner):
    turns_per_hour = 120
    needs_directory_alone = True

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions

    @abstractmethod
    def open(self, coding_turn: CodingTurn, resume: str | None) -> contextlib.AbstractAsyncContextManager[Conversation]:
        """Starts the program. Raises `ConversationGone` if `resume` cannot be resumed."""

    async def run(self, turn: Turn) -> str:
        remembered = turn.backend_session_id, turn.backend_cost_usd
        with files.private_directory() as scratch:
            coding_turn = CodingTurn(turn, self._permissions, scratch, files.turn_variables(turn, scratch))
            progress = asyncio.create_task(coding_turn.report_progress())
            try:
                if resume := coding_turn.resume():
                    try:
                        return await self._converse(coding_turn, resume, turn.resume_prompt)
                    except ConversationGone:
                        log.info("the conversation cannot be resumed, so it starts afresh", turn=turn.uuid)
                coding_turn.start_afresh()
                return await self._converse(coding_turn, None, turn.prompt)
            except RunnerUnavailable:
                turn.backend_session_id, turn.backend_cost_usd = remembered
                # No model has seen the conversation that was just begun.
                raise
            finally:
                progress.cancel()

    async def _converse(self, coding_turn: CodingTurn, resume: str | None, prompt: str) -> str:
        replies = []
        async with self.open(coding_turn, resume) as conversation:
            while prompt:
                async with _steering(coding_turn.turn, conversation) as too_late:
                    replies.append(await conversation.ask(prompt))
                prompt = "\n\n".join(too_late)
        return joined(replies)


def joined(replies: list[str]) -> str:
    return "\n\n".join(filter(None, map(reply_text, replies)))


@contextlib.asynccontextmanager
async def _steering(turn: Turn, conversation: Conversation) -> AsyncIterator[list[str]]:
    """Passes `/steer` messages on. Yields those that were taken from the gateway just as the agent finished."""
    too_late: list[str] = []
    taking = asyncio.Lock()

    async def relay() -> None:
        while conversation.can_steer and await turn.steered.wait():
            async with taking:
                with contextlib.suppress(Refusal):
                    too_late.extend([text for text in await turn.take_steering() if not await conversation.steer(text)])

    task = asyncio.create_task(relay())
    try:
        yield too_late
        await taking.acquire()
    finally:
        task.cancel()
