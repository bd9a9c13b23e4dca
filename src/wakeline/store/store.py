"""The event loop's way to the database."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import structlog

from wakeline import clock
from wakeline.data_folder import DataFolder
from wakeline.errors import Refusal
from wakeline.settings import Settings
from wakeline.store.commits import Commit
from wakeline.store.dialects import Database, Postgres, Sqlite
from wakeline.store.link import DatabaseLink
from wakeline.store.transaction import Reader, Tx
from wakeline.store.waiting import BUSY_BATCH, WaitingJobs
from wakeline.store.writer import Job, Writer, run_each

P = ParamSpec("P")
T = TypeVar("T")
ItemT = TypeVar("ItemT")

log = structlog.get_logger()

_READER_THREADS = 4
_LONGEST_HOLD_S = 0.02


def open_database(settings: Settings) -> Database:
    if settings.database_url:
        return Postgres(settings.database_url.get_secret_value())
    folder = DataFolder(settings.data)
    folder.create()
    return Sqlite(folder.database)


class Store:
    def __init__(self, database: Database, settings: Settings, now: Callable[[], int] = clock.now) -> None:
        self.database = database
        self.settings = settings
        self.now = now
        self._links = [DatabaseLink(database, settings, now)]
        self._writer = Writer(database, self._links[0])
        self._writing = ThreadPoolExecutor(1, "writer")
        self._reading = ThreadPoolExecutor(_READER_THREADS, "reader")
        self._thread = threading.local()
        self._waiting = WaitingJobs(settings.max_waiting_writes)
        self._committing: asyncio.Task[None] | None = None
        self._listeners: list[Callable[[Commit], None]] = []

    @property
    def write_outages(self) -> int:
        return self._links[0].outages

    async def read(self, query: Callable[Concatenate[Reader, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `query` on one snapshot."""

        def run() -> T:
            with self._reader_link().transaction(self.database.begin_read) as reader:
                return query(reader, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._reading, run)

    def write(
        self, workspace_id: str, operation: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Runs `operation` under the workspace's lock. The result comes once it is on disk."""
        return self.write_batched(workspace_id, run_each, lambda tx: operation(tx, *args, **kwargs))

    def write_batched(
        self, workspace_id: str, operation: Callable[[Tx, list[ItemT]], Sequence[T | Refusal]], item: ItemT
    ) -> "asyncio.Future[T]":
        """Like `write`, but `operation` gets every waiting item at once, in order, and answers each."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.add(Job(workspace_id, operation, item, future))
        if self._committing is None:
            self._committing = loop.create_task(self._commit_waiting())
        return future

    def listen(self, listener: Callable[[Commit], None]) -> None:
        """`listener` runs on the event loop after each commit, before its callers are answered."""
        self._listeners.append(listener)

    def announce(self, commit: Commit) -> None:
        for listener in self._listeners:
            try:
                listener(commit)
            except Exception:
                log.exception("a commit listener failed")

    async def close(self) -> None:
        if self._committing:
            await self._committing
        self._writing.shutdown()
        self._reading.shutdown()
        for link in self._links:
            link.close()

    async def _commit_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        unanswered: list[Job] = []
        answer = partial(_answer, unanswered)
        try:
            while jobs := self._waiting.take_batch():
                # Answering takes the interpreter from the writer, so when both have much to do,
                # the last batch is answered while this one waits for the disk.
                overlap = min(len(jobs), len(unanswered)) >= BUSY_BATCH
                before_commit = partial(loop.call_soon_threadsafe, answer) if overlap else None
                writing = loop.run_in_executor(self._writing, self._writer.run, jobs, before_commit)
                if overlap:
                    await asyncio.wait([writing], timeout=_LONGEST_HOLD_S)
                answer()
                for commit in await writing:
                    self.announce(commit)
                unanswered += jobs
        finally:
            answer()
            self._committing = None

    def _reader_link(self) -> DatabaseLink:
        link: DatabaseLink | None = getattr(self._thread, "link", None)
        if link is None:
            link = self._thread.link = DatabaseLink(self.database, self.settings, self.now)
            self._links.append(link)
        return link


def _answer(jobs: list[Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if isinstance(job.result, Exception):
            job.future.set_exception(job.result)
        else:
            job.future.set_result(job.result)
    jobs.clear()
