"""Runs git without a terminal, so that it can never wait for a password."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from wakeline.agent.daemon.processes import child_environment
from wakeline.agent.runner import TurnFailed

_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_MAX_ERROR_LENGTH = 500


class GitFailed(TurnFailed):
    pass


def _environment() -> dict[str, str]:
    return {**child_environment(), "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


async def git(directory: Path, *arguments: str | Path, timeout_s: float = 600) -> str:
    pipe = subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *("git", *arguments),
            cwd=directory,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    except OSError as error:
        raise GitFailed(f"git could not be run: {error}") from None
    try:
        async with asyncio.timeout(timeout_s):
            output, errors = await process.communicate()
    except TimeoutError:
        raise GitFailed(f"git {arguments[0]} took more than {timeout_s:g} s") from None
    finally:
        if process.returncode is None:
            # On SIGTERM git removes its locks and what it had half made.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 5)
    if process.returncode:
        problem = _CREDENTIALS.sub("", errors.decode(errors="replace").strip())
        raise GitFailed(f"git {arguments[0]} failed: {problem[-_MAX_ERROR_LENGTH:]}")
    return os.fsdecode(output).rstrip("\n")


async def try_git(directory: Path, *arguments: str | Path) -> str | None:
    """For a question whose answer may be no. None if git fails."""
    try:
        return await git(directory, *arguments)
    except GitFailed:
        return None


async def commit_of(directory: Path, name: str) -> str | None:
    return await try_git(directory, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")


async def branch_of(directory: Path) -> str | None:
    ref = await try_git(directory, "symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


async def contains(directory: Path, descendant: str, ancestor: str) -> bool:
    return await try_git(directory, "merge-base", "--is-ancestor", ancestor, descendant) is not None


def read_git(directory: Path, *arguments: str) -> str | None:
    """A blocking `try_git` for a quick, local question. A daemon asks these before it has an event loop."""
    try:
        done = subprocess.run(["git", *arguments], cwd=directory, env=_environment(), capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
