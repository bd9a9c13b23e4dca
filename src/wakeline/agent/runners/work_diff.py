"""Answers `/diff` with the work so far, without a model."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from wakeline.agent.daemon.processes import child_environment
from wakeline.agent.runners.previews import code_preview
from wakeline.agent.turn import Turn
from wakeline.common.logs import log
from wakeline.errors import Refusal
from wakeline.wire.approvals import MAX_FULL_TEXT_LENGTH, Excerpt

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD")
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative")
_GIT_TIMEOUT_S = 60


async def send_diff(turn: Turn) -> None:
    diff = await asyncio.to_thread(work_so_far, turn.directory, turn.default_branch)
    await turn.tools.answer_diff(**diff.model_dump())


async def answer_diff_requests(turn: Turn) -> None:
    """Runs until cancelled. A request that is not answered here becomes a turn."""
    while await turn.diff_requested.wait():
        turn.diff_requested.clear()
        try:
            await send_diff(turn)
        except Refusal as error:
            log.info("the diff was not sent", error=error.message)


def work_so_far(directory: Path, default_branch: str | None = None) -> Excerpt:
    """Commits, edits and new files since the branch left the default branch, whose name is guessed if not given."""
    with tempfile.TemporaryDirectory() as scratch:
        git = _Git(directory, Path(scratch))
        try:
            git.use_copy_of_index()
            git("add", "--intent-to-add", "--ignore-errors", ".", check=False)
            branches = filter(None, (default_branch, *_DEFAULT_BRANCHES))
            forks = (git("merge-base", "HEAD", branch, check=False) for branch in branches)
            base = next(filter(None, forks), None) or git("hash-object", "-t", "tree", os.devnull)
            summary, patch = git(*_DIFF, "--shortstat", base), git(*_DIFF, base)
        except (OSError, subprocess.SubprocessError) as error:
            log.info("git could not make a diff", error=str(error))
            return Excerpt(text="I have no diff: my directory is not a git repository that I can read.")
    if not patch:
        return Excerpt(text="Nothing has changed so far.")
    return code_preview(f"{summary}.", patch, "diff", "changes.diff")


class _Git:
    def __init__(self, directory: Path, scratch: Path) -> None:
        self._directory, self._scratch, self._environment = directory, scratch, child_environment()

    def use_copy_of_index(self) -> None:
        """New files must be in an index to show in a diff, and the agent's own is left as it is."""
        copy = self._scratch / "index"
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(self._directory / self("rev-parse", "--git-path", "index"), copy)
        self._environment = {**self._environment, "GIT_INDEX_FILE": str(copy)}

    def __call__(self, *arguments: str, check: bool = True) -> str:
        """The start of the output, which goes through a file because it may be of any size."""
        with (self._scratch / "output").open("w+", errors="replace", encoding="utf-8") as output:
            subprocess.run(
                [
                    "git",
                    "-c",
                    "core.fsmonitor=false",
                    "-c",
                    f"core.hooksPath={os.devnull}",
                    "-c",
                    "core.quotePath=false",
                    *arguments,
                ],
                cwd=self._directory,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                check=check,
                timeout=_GIT_TIMEOUT_S,
            )
            output.seek(0)
            return output.read(8 * MAX_FULL_TEXT_LENGTH).strip()
