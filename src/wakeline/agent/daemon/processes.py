"""Starts child processes, each under the supervisor and without Wakeline's secrets in its environment."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.daemon import run_lock, supervisor
from wakeline.errors import BadRequest

_STDERR_TAIL_BYTES = 2000


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if supervisor.may_inherit(name)}


def located(command: Sequence[str]) -> list[str]:
    """`command` with its program's absolute path, so that it starts from any directory."""
    program = shutil.which(os.path.expanduser(command[0])) if command else None
    if not program:
        raise BadRequest(f"Cannot run {' '.join(command[:1])!r}: it is not on the PATH, or is not executable")
    return [os.path.abspath(program), *command[1:]]


def supervised(command: Sequence[str]) -> list[str]:
    return [sys.executable, "-I", "-S", supervisor.__file__, str(os.getpid()), run_lock.path_for_supervisor(), *command]


@dataclass
class Child:
    process: asyncio.subprocess.Process
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _stderr_tail: "asyncio.Task[str]"

    async def failure(self) -> str | None:
        """Waits for the process to exit. Returns a description of its failure, or None if it succeeded."""
        status = await self.process.wait()
        return f"It exited with status {status}. {await self._stderr_tail}".strip() if status else None


@contextlib.asynccontextmanager
async def spawn(command: Sequence[str], directory: Path, variables: Mapping[str, str]) -> AsyncIterator[Child]:
    """Starts the command. When the block exits, the command and all its descendants have ended."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *supervised(command),
        cwd=directory,
        env={**child_environment(), **variables},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    assert process.stdin and process.stdout and process.stderr
    stderr_tail = asyncio.create_task(_relay_stderr(process.stderr))
    try:
        yield Child(process, process.stdin, process.stdout, stderr_tail)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        process.stdin.close()
        try:
            # Stdout is drained first, since unread output would keep `wait` from ever returning.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(10):
                    while await process.stdout.read(1 << 16):
                        pass
                    await process.wait()
        finally:
            stderr_tail.cancel()


async def _relay_stderr(stderr: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stderr.read(1 << 16):
        sys.stderr.write(chunk.decode(errors="replace"))
        tail = (tail + chunk)[-_STDERR_TAIL_BYTES:]
    return tail.decode(errors="replace")
