"""What the coding agents' runners share: resuming and steering."""

import asyncio
import contextlib
import re
from abc import abstractmethod
from collections.abc import AsyncIterator
from pathlib import Path

from wakeline.agent.client import Client
from wakeline.agent.runner import Runner, RunnerUnavailable, TurnFailed
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.permissions import Permissions
from wakeline.agent.runners.pool import Limits, Pool
from wakeline.agent.runners.program import ConversationGone, Launch, Program, RequestRefused, UnexplainedFailure
from wakeline.agent.runners.relay import Relay
from wakeline.agent.runners.work_diff import answer_diff_requests, send_diff
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.errors import Refusal
from wakeline.wire.approvals import DEFAULT_MODEL, DIFF_REQUESTED

# A failure of unknown cause is blamed on the conversation only from this attempt on, when a passing one has had time.
_ATTEMPT_THAT_BLAMES_CONVERSATION = 3
_NO_SUCH_MODEL = re.compile(r"not exist|not.found|not supported|no such|unknown|invalid model", re.IGNORECASE)
_STARTED_AFRESH = (
    "The model would no longer continue our conversation, so I have started afresh from the recent messages."
    " I may have forgotten earlier details."
)


class CodingRunner(Runner):
    turns_per_hour = 120
    needs_directory_alone = works_on_code = True

    _relay: Relay
    _pool: Pool

    def __init__(self, permissions: Permissions, limits: Limits) -> None:
        self._permissions = permissions
        self._limits = limits
        self.keeps_spare = limits.conversations > 0

    @abstractmethod
    def launch(self, launch: Launch) -> Program: ...

    @contextlib.asynccontextmanager
    async def running(self, gateway: Client, next_directory: Path | None) -> AsyncIterator[None]:
        async with Relay.running(gateway) as self._relay:
            self._pool = Pool(self.launch, self._relay, self._limits, next_directory)
            try:
                yield
            finally:
                await self._pool.close()

    def expect_session(self, directory: Path) -> None:
        self._pool.expect_session(directory)

    async def keep_ready(self) -> None:
        await asyncio.gather(self._relay.load_tools(), self._pool.maintain())

    async def run(self, turn: Turn) -> str:
        if any(event.type == DIFF_REQUESTED for event in turn.events):
            turn.backend_session_id = None  # Naming the conversation would say that it has seen this turn's prompt.
            await send_diff(turn)
            return ""
        diffs = asyncio.create_task(answer_diff_requests(turn))
        try:
            return await self._answer(turn)
        except TurnFailed as error:
            # A retry would fail too, and one conversation's choice must not pause the agent.
            is_named = turn.model not in (None, DEFAULT_MODEL) and str(turn.model) in str(error)
            if not (is_named and _NO_SUCH_MODEL.search(str(error))):
                raise
            return f"I cannot use the model `{turn.model}`. An approver can pick another, or send `!model default`."
        finally:
            diffs.cancel()

    async def _answer(self, turn: Turn) -> str:
        remembered = turn.backend_session_id, turn.backend_cost_usd
        coding_turn = CodingTurn(turn, self._permissions)
        progress = asyncio.create_task(coding_turn.activity.report())
        try:
            if resume := coding_turn.resume():
                try:
                    return await self._converse(coding_turn, resume)
                except ConversationGone:
                    log.info("the conversation cannot be resumed, so it starts afresh", turn=turn.uuid)
                except (RequestRefused, UnexplainedFailure) as error:
                    if isinstance(error, UnexplainedFailure) and turn.attempt < _ATTEMPT_THAT_BLAMES_CONVERSATION:
                        raise
                    return await self._replace_conversation(coding_turn, remembered)
            coding_turn.start_afresh()
            return await self._converse(coding_turn, None)
        except RunnerUnavailable:
            # No model has seen the conversation that was just begun.
            turn.backend_session_id, turn.backend_cost_usd = remembered
            raise
        finally:
            progress.cancel()

    async def _replace_conversation(self, coding_turn: CodingTurn, remembered: tuple[str | None, float | None]) -> str:
        """Answers in a new conversation. If that fails too, the old one was not at fault, and is kept."""
        turn = coding_turn.turn
        log.warning("the conversation was refused, so a new one is tried", turn=turn.uuid)
        coding_turn.start_afresh()
        try:
            reply = await self._converse(coding_turn, None)
        except Exception:
            turn.backend_session_id, turn.backend_cost_usd = remembered
            raise
        if reply or coding_turn.used_tools:
            with contextlib.suppress(Refusal):  # Some sessions have nowhere to send to.
                await turn.send(_STARTED_AFRESH)
        return reply

    async def _converse(self, coding_turn: CodingTurn, resume: str | None) -> str:
        async with self._pool.lend(coding_turn, resume) as program:
            turn = coding_turn.turn
            prompt = turn.resume_prompt if resume else "\n\n".join([turn.prompt, *coding_turn.steering])
            while prompt:
                async with _steering(coding_turn, program) as too_late:
                    await program.ask(coding_turn, prompt)
                prompt = "\n\n".join([*coding_turn.afterwords, *too_late])
                coding_turn.afterwords.clear()
        return coding_turn.reply


@contextlib.asynccontextmanager
async def _steering(coding_turn: CodingTurn, program: Program) -> AsyncIterator[list[str]]:
    """Passes `/steer` messages and follow-ups on. Yields those that were taken just as the agent finished."""
    too_late: list[str] = []
    turn, taking = coding_turn.turn, asyncio.Lock()

    async def relay() -> None:
        while program.can_steer and await turn.steered.wait():
            async with taking:
                with contextlib.suppress(Refusal):
                    taken = await turn.take_steering()
                    coding_turn.steering += taken
                    too_late.extend([text for text in taken if not await program.steer(text)])

    task = asyncio.create_task(relay())
    try:
        yield too_late
        await taking.acquire()
        if task.done():
            task.result()  # If a message was taken but not passed on, the attempt must fail, so that a retry has it.
    finally:
        task.cancel()
