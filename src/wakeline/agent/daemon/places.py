"""Gives a turn its place to work: a worktree of its session's own, or a directory that sessions share."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path

from wakeline.agent.daemon.checkouts.preparation import showing_progress
from wakeline.agent.daemon.checkouts.worktrees import Worktrees
from wakeline.agent.daemon.directories import Directories
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runner import Runner
from wakeline.agent.turn import Turn
from wakeline.wire.workplace import Workplace


class Places:
    def __init__(self, settings: Settings, runner: Runner) -> None:
        self.directories = Directories(settings, type(runner))
        self._runner = runner
        self._worktrees = Worktrees(settings.setup, runner.expect_session if runner.keeps_spare else None)
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    @contextlib.asynccontextmanager
    async def enter(self, turn: Turn, workplace: Workplace) -> AsyncIterator[Path]:
        if workplace.repository:
            with showing_progress(turn, "Cloning the repository"):
                directory = await self.directories.open(workplace)
        else:
            directory = await self.directories.open(workplace)
        if (repository := directory.repository) and self.directories.gets_worktree(directory, workplace):
            within = directory.path.relative_to(repository.root)
            turn.in_worktree = True
            async with self._worktrees.lend(repository, within, turn, workplace) as path:
                yield path
        elif self._runner.needs_directory_alone:
            # Claims already wait for their directory, but `/cwd` may have changed it since the offer.
            async with self._locks[directory.path]:
                yield directory.path
        else:
            yield directory.path

    async def maintain(self) -> None:
        """Runs until cancelled."""
        if self.directories.makes_worktrees:
            await self._worktrees.maintain(self.directories.repositories)
