"""Runs one attempt at a turn: claim, run, finish."""

import asyncio
import contextlib
import time
import uuid
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import files, protocol
from wakeline.agent.daemon.caps import watching_cap
from wakeline.agent.daemon.directories import NoDirectory
from wakeline.agent.daemon.drafts import DraftSender
from wakeline.agent.daemon.offers import Offer
from wakeline.agent.daemon.places import Places
from wakeline.agent.daemon.voice.engines import Engine
from wakeline.agent.daemon.voice.transcriber import Transcriber
from wakeline.agent.runner import Runner, RunnerUnavailable, TurnFailed, reply_text
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.wire.daemon import Claimed, Reply, TurnAdvance

Reason = Literal["user", "shutdown", "error", "reply_refused", "over_cap", "no_directory"]
_MAX_DETAIL_LENGTH = 2000


@dataclass(frozen=True)
class ExecutionContext:
    """What all of a daemon's turns share."""

    client: Client
    runner: Runner
    places: Places
    voice_engine: Engine | None = None

    @cached_property
    def drafts(self) -> DraftSender:
        return DraftSender(self.client)


def _figures(usage: object) -> dict[str, float]:
    """The part of a handler's `usage` that can always be stored."""
    given = usage if isinstance(usage, dict) else {}
    names = ("input_tokens", "output_tokens", "cost_usd")
    return {name: given[name] for name in names if type(given.get(name)) in (int, float) and 0 <= given[name] < 1e15}


class Execution:
    turn: Turn
    """Set by a successful claim."""

    def __init__(self, context: ExecutionContext, offer: Offer, connection_uuid: str) -> None:
        self.offer = offer
        self.turn_uuid = offer.turn_uuid
        self.admission_uuid = str(uuid.uuid4())
        self.interrupted: Reason | None = None
        self.unavailable: RunnerUnavailable | None = None
        self._context = context
        self._connection_uuid = connection_uuid
        self._detail: str | None = None
        self._reply: Reply | None = None
        self._resumed: tuple[str | None, float | None] = (None, None)
        self._steered = False
        self._runner_task: asyncio.Task[Any] | None = None
        self._runner_done = False
        self._started = time.monotonic()

    def stop(self, reason: Reason) -> None:
        """Cancels the runner. If it has already finished, its result is kept."""
        if self._runner_done or self.interrupted:
            return
        self.interrupted = reason
        if self._runner_task:
            self.turn.stopped = True
            self._runner_task.cancel()

    def steer(self) -> None:
        self._steered = True
        if self._runner_task:
            self.turn.steered.set()

    def request_diff(self) -> None:
        """If the runner has not started or does not answer, the request is a turn of its own."""
        if self._runner_task:
            self.turn.diff_requested.set()

    async def claim(self) -> Claimed | None:
        """Claims the turn. Returns None if the gateway refuses, as when another daemon has it."""
        try:
            claimed = await protocol.claim(self._context.client, self._advance("running"))
        except GatewayError as error:
            if error.status == 401:
                raise
            if error.status not in (404, 409):
                log.warning("claim refused", turn=self.turn_uuid, error=error.message)
            return None
        self.turn_uuid = claimed.turn.uuid
        self._resumed = claimed.turn.backend_session_id, claimed.turn.backend_cost_usd
        return claimed

    async def run(self, claimed: Claimed) -> None:
        client = self._context.client.with_token(claimed.turn_token)
        self.turn = Turn(client, claimed, self.offer.session_id)
        if self.interrupted:
            return
        self._runner_task = task = asyncio.current_task()
        assert task
        if self._steered:
            self.turn.steered.set()
        try:
            text = reply_text(await self._run_in_directory(claimed, client))
            self._reply = Reply(text=text) if text else None
        except asyncio.CancelledError:
            self._fail("shutdown" if task.cancelling() else "error", "It was cancelled")
        except RunnerUnavailable as error:
            self.unavailable = error
            self._fail("shutdown", str(error))
        except NoDirectory as error:
            self._fail("no_directory", str(error))
        except TurnFailed as error:
            self._fail("error", str(error))
        except (Exception, SystemExit) as error:
            log.exception("the runner raised", turn=self.turn_uuid)
            self._fail("error", f"{type(error).__name__}: {error}")
        finally:
            self._runner_done, self._runner_task = True, None
            task.uncancel()

    async def _run_in_directory(self, claimed: Claimed, client: Client) -> str | None:
        context, turn = self._context, self.turn
        turn.transcribe = Transcriber(context.voice_engine, client).transcribe
        while await turn.transcribe(claimed.events):
            # A repeated claim changes nothing, and its events and prompts have the transcripts.
            claimed = await protocol.claim(context.client, self._advance("running"))
            turn.read_messages(claimed)
        async with contextlib.AsyncExitStack() as stack:
            turn.directory = await stack.enter_async_context(context.places.enter(turn, claimed.workplace))
            turn.fetch_attachments = partial(files.fetch_attachments, turn, client, stack)
            if files.has_attachments(claimed):
                note = await turn.fetch_attachments(turn.events)
                turn.prompt += note
                turn.resume_prompt += note
            stack.enter_context(watching_cap(turn, partial(self.stop, "over_cap")))
            if claimed.drafts:
                turn.on_draft = stack.enter_context(context.drafts.drafting(self.turn_uuid, self.admission_uuid))
            return await context.runner.run(turn)

    def _fail(self, reason: Reason, detail: str) -> None:
        if not self.interrupted:
            self.interrupted = reason
            self._detail = detail.replace(self.turn.token, "[turn token]")[:_MAX_DETAIL_LENGTH]

    async def finish(self) -> None:
        try:
            try:
                await protocol.finish(self._context.client, self._result())
            except (GatewayError, TypeError) as error:  # A handler's `usage` may not be JSON.
                if isinstance(error, GatewayError) and error.status not in (400, 413, 422):
                    raise
                self._fail("reply_refused", f"The result could not be stored: {error}")
                self.turn.usage = _figures(self.turn.usage)
                self.turn.backend_session_id, self.turn.backend_cost_usd = None, None
                await protocol.finish(self._context.client, self._result())
        except GatewayError as error:
            if error.status == 401:
                raise
            self._fail("error", error.message)
            log.warning("turn lost", turn=self.turn_uuid, error=error.message)
            return
        if self.interrupted:
            log.warning("turn interrupted", turn=self.turn_uuid, reason=self.interrupted, detail=self._detail)
        else:
            log.info("turn ended", turn=self.turn_uuid, ms=round((time.monotonic() - self._started) * 1000))

    def _result(self) -> TurnAdvance:
        result = self._advance("interrupted" if self.interrupted else "ended")
        result.reply = None if self.interrupted else self._reply
        result.interrupted_reason, result.detail = self.interrupted, self._detail
        result.usage = self.turn.usage or None
        # Reporting a `backend_session_id` tells the gateway that the backend has seen this turn's prompt.
        conversation = self.turn.backend_session_id, self.turn.backend_cost_usd
        if not self.interrupted or conversation != self._resumed:
            result.backend_session_id, result.backend_cost_usd = conversation
        return result

    def _advance(self, status: Literal["running", "ended", "interrupted"]) -> TurnAdvance:
        return TurnAdvance(
            connection_uuid=self._connection_uuid,
            session_id=self.offer.session_id,
            turn_uuid=self.turn_uuid,
            admission_uuid=self.admission_uuid,
            status=status,
            reads_backend_cost=True,
            orders_lanes=True,
        )
