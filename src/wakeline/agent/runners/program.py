"""A coding agent's running process, which holds one conversation and may serve many of its turns."""

import asyncio
import contextlib
import os
import shlex
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.daemon import files, process_tree
from wakeline.agent.daemon.processes import supervised
from wakeline.agent.runner import TurnFailed
from wakeline.agent.runners.coding_turn import CodingTurn
from wakeline.agent.runners.relay import MCP_PATH, Relay
from wakeline.wire.approvals import DEFAULT_MODEL

TOOL_TIMEOUT_S = 86_400
"""The timeout of Wakeline's MCP tools. It is long because asking waits for a person; the turn times out first."""
MCP_START_S = 5
"""How long a new program is given to start its MCP servers, so that their processes count as its own."""
# A program's own short commands, such as `git status`, may outlast a quick turn by this long.
_LEFTOVER_GRACE_S = 0.2
# A program answers within milliseconds. One that does not must not hold up a stop.
_LAST_USAGE_S = 1


REFUSING_STATUSES = (400, 413, 422)
"""The HTTP statuses with which a model's API refuses what a request holds."""


class RequestRefused(TurnFailed):
    """The model's API refused the request for what it held, so the same conversation would be refused again."""


class UnexplainedFailure(TurnFailed):
    """The program failed without saying whether the fault will pass."""


class ConversationGone(Exception):
    """The backend cannot resume the session's conversation."""


@dataclass(frozen=True)
class Setup:
    """What is fixed when a program starts. It serves only turns that need the same."""

    directory: Path
    board_access: bool
    """Decides which of Wakeline's tools the program has listed."""
    model: str | None = None
    """What `/model` set for the session."""

    @property
    def chosen_model(self) -> str | None:
        """The session's own, in place of the daemon's."""
        return None if self.model == DEFAULT_MODEL else self.model

    def in_directory_and_parents(self, names: Sequence[str]) -> list[Path]:
        return [folder / name for folder in (self.directory, *self.directory.parents) for name in names]


@dataclass(frozen=True)
class Launch:
    setup: Setup
    resume: str | None
    relay: Relay


class Program(ABC):
    """A subclass translates for one kind of agent. Its methods raise `TurnFailed` or `RunnerUnavailable`."""

    can_steer = False
    surveys_directory_at_start = False
    """Such a spare knows the directory as it was, so it is replaced after a turn that may have changed it."""

    def __init__(self, launch: Launch) -> None:
        self.setup, self.resume = launch.setup, launch.resume
        self.coding_turn: CodingTurn | None = None
        """None between turns, when every request for a tool is denied."""
        self.reusable = True
        """A subclass clears this if the program may still be working after its turn."""
        self._resources = contextlib.ExitStack()
        self.scratch = self._resources.enter_context(files.private_directory())
        self.attachments = self.scratch / "attachments"
        self.attachments.mkdir()
        self._access = self._resources.enter_context(launch.relay.admit(board_access=launch.setup.board_access))
        self.token, self.mcp_url = self._access.token, self._access.url + MCP_PATH
        self.variables = files.turn_variables(self._access.url, self.token, self.scratch) | _relay_bypasses_proxy()
        self.pid = 0
        """The supervisor's. A subclass that does not use `launcher` sets it."""
        self._own_processes: list[process_tree.Process] | None = None
        self._settings_read: dict[Path, int | None] = {}
        self._is_cut_short = False
        self._directory_inode = _inode(self.setup.directory)
        self._closing: asyncio.Task[None] | None = None
        self.starting = asyncio.create_task(self._start())

    @abstractmethod
    async def start(self) -> None:
        """Starts the process. A spare does this before there is a turn, so it must not contact the model's API."""

    async def open_conversation(self, coding_turn: CodingTurn) -> None:  # noqa: B027
        """Runs before the first `ask`. This or `start` raises `ConversationGone` if `resume` cannot be resumed."""

    @abstractmethod
    async def ask(self, coding_turn: CodingTurn, prompt: str) -> None:
        """Tells the turn of the conversation's id, the agent's work, its usage and its answer."""

    async def collect_usage(self, coding_turn: CodingTurn) -> None:  # noqa: B027
        """After `ask` was cancelled or raised: tells the turn of the usage that it has not reported."""

    async def steer(self, prompt: str) -> bool:
        """Adds to what `ask` is working on, and returns False if it is too late for that."""
        return False

    @abstractmethod
    async def disconnect(self) -> None:
        """Returns when the process and all its descendants have ended. `start` may not have finished."""

    @property
    def resumes_after_model_reset(self) -> bool:
        """A program that is given no model resumes a conversation on the one that it last used."""
        return bool(self.resume) and self.setup.model == DEFAULT_MODEL

    def settings_files(self) -> Iterable[Path]:
        """The files that the program reads only once. After a change to one, the program is not used again."""
        return ()

    def acted_without_turn(self) -> None:
        """A subclass calls this when its program works although `coding_turn` is None."""
        self.reusable = False
        if not self._is_cut_short:  # It is then ended anyway, once it has reported its usage.
            self._terminate()

    def launcher(self, command: Sequence[str]) -> Path:
        """A script that runs the command under the supervisor. It notes the supervisor's pid."""
        script, pid = self.scratch / "launch", shlex.quote(str(self.scratch / "pid"))
        script.write_text(f'#!/bin/sh\necho $$ > {pid}\nexec {shlex.join(supervised(command))} "$@"\n')
        script.chmod(0o700)
        return script

    async def _start(self) -> None:
        self._note_settings()
        await self.start()
        self.pid = self.pid or int((self.scratch / "pid").read_text())

    @contextlib.asynccontextmanager
    async def serving(self, coding_turn: CodingTurn) -> AsyncIterator[None]:
        """Gives the program the turn's authority and files for the length of the block."""
        with (
            files.attachments_moved(coding_turn.turn, self.attachments),
            files.turn_file(coding_turn.turn, self.scratch),
        ):
            self.coding_turn, self._access.turn_token = coding_turn, coding_turn.turn.token
            try:
                await asyncio.shield(self.starting)
                if self._own_processes is None:
                    await self.open_conversation(coding_turn)
                    self._note_settings()  # Codex writes to its settings when it opens a conversation.
                    self._own_processes = process_tree.members(self.pid)
                try:
                    yield
                except BaseException:
                    self._is_cut_short = True
                    self.coding_turn = self._access.turn_token = None  # Nothing more is approved.
                    with contextlib.suppress(Exception):
                        await asyncio.wait_for(self.collect_usage(coding_turn), _LAST_USAGE_S)
                    raise
            finally:
                self.coding_turn = self._access.turn_token = None

    def _note_settings(self) -> None:
        self._settings_read = {path: _modified(path) for path in self.settings_files()}

    def has_failed(self) -> bool:
        """It could not start, or it has exited."""
        if not self.starting.done():
            return False
        if self.starting.exception():
            return True
        # The first two processes are the supervisor and the program.
        return process_tree.AVAILABLE and len(process_tree.members(self.pid)) < 2

    def is_usable(self) -> bool:
        """Whether a program that has no turn is alive, up to date and doing nothing."""
        if not self.reusable or any(_modified(path) != read for path, read in self._settings_read.items()):
            return False
        if _inode(self.setup.directory) != self._directory_inode:  # Its worktree was removed.
            return False
        if self._own_processes is None:
            return not self.has_failed()
        # Without /proc nothing is found. What a turn left running could not be seen, so the program is not kept.
        running = set(process_tree.members(self.pid))
        return len(running) >= 2 and set(self._own_processes[:2]) <= running <= set(self._own_processes)

    async def has_come_to_rest(self) -> bool:
        """After a turn: whether the program can be kept, because the turn left nothing running."""
        deadline = time.monotonic() + _LEFTOVER_GRACE_S
        while not self.is_usable():
            if time.monotonic() > deadline or not (self.reusable and process_tree.AVAILABLE):
                return False
            await asyncio.sleep(0.01)
        return True

    def private_bytes(self) -> int:
        return process_tree.private_bytes(self.pid) if self.pid else 0

    async def close(self, *, abruptly: bool = False) -> None:
        """Ends the program and all that it started, even if cancelled. Unless `abruptly`, it may save its state."""
        self._closing = self._closing or asyncio.create_task(self._close())
        if abruptly:
            self._terminate()
        try:
            await asyncio.shield(self._closing)
        except asyncio.CancelledError:
            self._terminate()
            await asyncio.wait([self._closing])
            raise

    async def _close(self) -> None:
        with self._resources:
            self.starting.cancel()
            await asyncio.gather(self.starting, return_exceptions=True)
            await self.disconnect()

    def _terminate(self) -> None:
        """Signals the supervisor, since an SDK would let its program work on for seconds."""
        with contextlib.suppress(OSError, ValueError):
            pid = self.pid or int((self.scratch / "pid").read_text())
            if process_tree.is_child(pid):
                os.kill(pid, signal.SIGTERM)


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _relay_bypasses_proxy() -> dict[str, str]:
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    hosts = listed if listed.strip() == "*" else ",".join(filter(None, [listed, "127.0.0.1"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
