"""Keeps coding agents' programs running between turns, and one spare ready for a new conversation."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.runner import RunnerUnavailable
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.program import Launch, Program, Setup
from wakeline.agent.runners.relay import Relay
from wakeline.common.logs import log
from wakeline.wire.daemon import ADDRESSED

# A spare that crashed or could not start is likely to do so again. A turn that succeeds ends this wait.
_SPARE_RETRY_S = 300


@dataclass(frozen=True)
class Limits:
    """Bounds on the programs that have no turn. Beyond one, the least recently used program is ended."""

    conversations: int
    """0 also turns the spare off."""
    memory_bytes: int = 1 << 30
    idle_s: float = 1800
    check_every_s: float = 5


@dataclass(frozen=True)
class _Idle:
    program: Program
    since: float
    revision: str | None = None
    """The revision of the conversation that the program holds."""


class Pool:
    def __init__(
        self, launch: Callable[[Launch], Program], relay: Relay, limits: Limits, spare_directory: Path | None
    ) -> None:
        self._launch = launch
        self._relay = relay
        self._limits = limits
        self._idle: dict[str, _Idle] = {}
        """By session id, the least recently used first."""
        self._lent: set[Program] = set()
        self._spare: _Idle | None = None
        self._spare_directory, self._spare_has_board_access = spare_directory, False
        self._next_spare_at = 0.0
        self._closing: dict[asyncio.Task[None], str | None] = {}
        """The programs that are being ended, each with its session's id."""

    @contextlib.asynccontextmanager
    async def lend(self, coding_turn: CodingTurn, resume: str | None) -> AsyncIterator[Program]:
        """A program that holds the conversation `resume`, or a new one. After any error, the program has ended."""
        turn = coding_turn.turn
        setup = Setup(turn.directory, turn.board_access, turn.model)
        if not (resume or turn.model) and any(event.type == ADDRESSED for event in turn.events):
            # The next person will probably need what this one does.
            self._spare_has_board_access = turn.board_access
            self._spare_directory = self._spare_directory if turn.in_worktree else turn.directory
        if turn.in_worktree and self._spare_directory == turn.directory:
            self._spare_directory = None
        program = await self._take(coding_turn, setup, resume)
        self._lent.add(program)
        try:
            async with program.serving(coding_turn):
                yield program
            if self._limits.conversations and await program.has_come_to_rest():
                self._idle[turn.session_id] = _Idle(program, time.monotonic(), turn.next_backend_revision)
            else:
                await program.close()
        except BaseException as error:
            if isinstance(error, RunnerUnavailable):
                self._end_spare()  # It has the same login, which may be mended before the next attempt.
            await program.close(abruptly=True)
            self._next_spare_at = time.monotonic() + self._limits.check_every_s
            raise
        finally:
            self._lent.discard(program)
            if coding_turn.used_tools and program.surveys_directory_at_start and not turn.in_worktree:
                self._end_spare()
        self._next_spare_at = 0
        self._trim()
        self._start_spare()

    async def _take(self, coding_turn: CodingTurn, setup: Setup, resume: str | None) -> Program:
        session_id = coding_turn.turn.session_id
        if idle := self._idle.get(session_id):
            # The revision differs if another daemon has continued the conversation, or if the last result was lost.
            current = resume and idle.revision and idle.revision == coding_turn.turn.backend_revision
            if current and idle.program.setup == setup and idle.program.is_usable():
                return self._idle.pop(session_id).program
            self._evict(session_id)
        if resume:
            # A program may save its conversation only as it exits.
            if saving := [task for task, session in self._closing.items() if session == session_id]:
                await asyncio.wait(saving)
        elif (spare := self._spare) and spare.program.setup == setup:
            if spare.program.is_usable():
                self._spare = None
                return spare.program
            self._end_spare()
        return self._launch(Launch(setup, resume, self._relay))

    def expect_session(self, directory: Path) -> None:
        self._spare_directory = directory
        self._start_spare()

    async def maintain(self) -> None:
        """Runs until cancelled."""
        while True:
            for session_id in [session_id for session_id, idle in self._idle.items() if self._is_spent(idle)]:
                self._evict(session_id)
            if self._spare and self._is_spent(self._spare):
                if self._spare.program.has_failed():
                    log.warning("the spare agent program failed, so the next conversation starts its own")
                    self._next_spare_at = time.monotonic() + _SPARE_RETRY_S
                self._end_spare()
            self._trim()
            self._start_spare()
            await asyncio.sleep(self._limits.check_every_s)

    def _is_spent(self, idle: _Idle) -> bool:
        return time.monotonic() - idle.since > self._limits.idle_s or not idle.program.is_usable()

    def _trim(self) -> None:
        sizes = {session_id: idle.program.private_bytes() for session_id, idle in self._idle.items()}
        total = sum(sizes.values()) + (self._spare.program.private_bytes() if self._spare else 0)
        for session_id, size in sizes.items():
            if len(self._idle) > self._limits.conversations or total > self._limits.memory_bytes:
                self._evict(session_id)
                total -= size

    def _start_spare(self) -> None:
        if not (self._limits.conversations and self._spare_directory and self._spare_directory.is_dir()):
            return
        setup = Setup(self._spare_directory, self._spare_has_board_access)
        # A directory has one turn at a time, so a spare started beside that turn would only slow it.
        if any(program.setup.directory == setup.directory for program in self._lent):
            return
        if self._spare and self._spare.program.setup != setup:
            self._end_spare()
        if not self._spare and time.monotonic() >= self._next_spare_at:
            try:
                self._spare = _Idle(self._launch(Launch(setup, None, self._relay)), time.monotonic())
            except OSError as error:
                log.warning("could not start a spare agent program", error=str(error))
                self._next_spare_at = time.monotonic() + _SPARE_RETRY_S

    def _evict(self, session_id: str) -> None:
        self._end(self._idle.pop(session_id).program, session_id)

    def _end_spare(self) -> None:
        if self._spare:
            self._end(self._spare.program, None)
            self._spare = None

    def _end(self, program: Program, session_id: str | None) -> None:
        task = asyncio.create_task(program.close(abruptly=session_id is None))
        self._closing[task] = session_id
        task.add_done_callback(self._closing.pop)

    async def close(self) -> None:
        self._spare_directory = None
        self._end_spare()
        for session_id in list(self._idle):
            self._evict(session_id)
        await asyncio.gather(*self._closing, return_exceptions=True)
