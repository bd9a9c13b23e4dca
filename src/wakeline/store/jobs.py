"""Runs each background job when a commit wakes it or its deadline comes."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from wakeline.common.clock import SECOND
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.store.commits import CONFIG_CHANGED, Commit
from wakeline.store.store import Store

_AFTER_FAILURE = SECOND // 2
# On a shared database jobs poll more often, because they must pick up the work of an instance that died.
_LONGEST_REST_SHARED = SECOND
_LONGEST_REST_ALONE = 10 * SECOND


class Job(Protocol):
    @property
    def name(self) -> str: ...

    async def run_once(self, now: int) -> int | None:
        """Does a bounded amount of due work, and returns when more is due, if known. It may be called before then."""


class _Loop:
    def __init__(self, job: Job, store: Store) -> None:
        self.job = job
        self._store = store
        self._longest_rest = _LONGEST_REST_SHARED if store.database.shared else _LONGEST_REST_ALONE
        self._due = 0
        self._woken = asyncio.Event()

    def wake(self, at: int) -> None:
        if at < self._due:
            self._due = at
            self._woken.set()

    async def run(self) -> None:
        while True:
            now = self._store.now()
            # The wait exceeds the upper bound only if the clock was set back, and the job then runs at once.
            if 0 < self._due - now <= self._longest_rest:
                self._woken.clear()
                timer = asyncio.get_running_loop().call_later((self._due - now) / SECOND, self._woken.set)
                try:
                    await self._woken.wait()
                finally:
                    timer.cancel()
                continue
            self._due = now + self._longest_rest
            try:
                due = await self.job.run_once(now)
            except Exception as error:
                if not isinstance(error, Unavailable):
                    log.exception("a background job failed", job=type(self.job).__name__)
                due = self._store.now() + _AFTER_FAILURE
            if due is not None:
                self.wake(due)
            await asyncio.sleep(0)


class Supervisor:
    def __init__(self, store: Store, jobs: Sequence[Job]) -> None:
        self._loops = [_Loop(job, store) for job in jobs]
        self._tasks: list[asyncio.Task[None]] = []
        store.listen(self._on_commit)

    def start(self) -> None:
        self._tasks = [asyncio.create_task(loop.run()) for loop in self._loops]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _on_commit(self, commit: Commit) -> None:
        jobs_due = {**commit.jobs_due, CONFIG_CHANGED: 0} if commit.config_changed else commit.jobs_due
        if jobs_due:
            for loop in self._loops:
                if (at := jobs_due.get(loop.job.name)) is not None:
                    loop.wake(at)
