"""The async interface to the database: reads on a thread pool, and writes through the batching writer."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from wakeline.common import clock
from wakeline.common.data_folder import DataFolder
from wakeline.common.logs import log
from wakeline.common.settings import Settings
from wakeline.errors import Refusal
from wakeline.store.actors import SERVER, current_actor
from wakeline.store.commits import Commit
from wakeline.store.connection import DatabaseConnection
from wakeline.store.dialects import Database, Postgres, Sqlite
from wakeline.store.transaction import Reader, Tx
from wakeline.store.write_queue import BUSY_BATCH, WaitingWrites
from wakeline.store.writer import PendingWrite, Writer, run_each

P = ParamSpec("P")
T = TypeVar("T")
ItemT = TypeVar("ItemT")


_READER_THREADS = 4
_LONGEST_HOLD_S = 0.02
# How many threads may each wait for one workspace's lock. Further blocked workspaces retry at intervals.
_LOCK_WAITERS = 4
_LOCK_RETRY_S = 0.02
# A workspace counts as stuck after this time, which is longer than a healthy instance holds a lock.
_STUCK_AFTER_S = 0.1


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
        self._connections = [DatabaseConnection(database, settings, now)]
        self._writer = Writer(database, self._connections[0])
        self._writing = ThreadPoolExecutor(1, "writer")
        self._connections += [DatabaseConnection(database, settings, now) for _ in range(_LOCK_WAITERS)]
        self._idle_waiters = [self._writer.waiting_on(connection) for connection in self._connections[1:]]
        self._lock_waiting = ThreadPoolExecutor(_LOCK_WAITERS, "lock-waiter")
        self._lock_waits: set[asyncio.Task[None]] = set()
        self._held_up_since: dict[str, float] = {}
        self._reading = ThreadPoolExecutor(_READER_THREADS, "reader")
        self._thread = threading.local()
        self._waiting = WaitingWrites(settings.max_waiting_writes)
        self._committing: asyncio.Task[None] | None = None
        self._listeners: list[Callable[[Commit], None]] = []

    @property
    def write_outages(self) -> int:
        return self._connections[0].outages

    @property
    def is_writing(self) -> bool:
        return self._committing is not None

    async def read(self, query: Callable[Concatenate[Reader, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `query` on one snapshot."""

        def run() -> T:
            with self._reader_connection().transaction(self.database.begin_read) as reader:
                return query(reader, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._reading, run)

    def write(
        self, workspace_id: str, operation: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> "asyncio.Future[T]":
        """Runs `operation` under the workspace's lock. The result comes once it is on disk."""
        actor = current_actor.get()

        def run(tx: Tx) -> T:
            tx.actor = actor
            try:
                return operation(tx, *args, **kwargs)
            finally:
                tx.actor = SERVER  # The batch's other operations share this `Tx`.

        return self.write_batched(workspace_id, run_each, run)

    def write_batched(
        self, workspace_id: str, operation: Callable[[Tx, list[ItemT]], Sequence[T | Refusal]], item: ItemT
    ) -> "asyncio.Future[T]":
        """Like `write`, but `operation` gets all waiting items at once, in order, and returns a result for each."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.add(PendingWrite(workspace_id, operation, item, future))
        self._start_committing()
        return future

    def stuck_workspaces(self) -> list[str]:
        """Returns the workspaces whose lock another instance has held too long. Background jobs skip them for now."""
        long_ago = time.monotonic() - _STUCK_AFTER_S
        return [workspace_id for workspace_id, since in self._held_up_since.items() if since < long_ago]

    async def wait_unless_stuck(self, writes: "Mapping[asyncio.Future[Any], str]") -> None:
        """Waits for writes, each mapped to its workspace id.

        Writes to a stuck workspace continue but are not awaited.
        """
        unfinished = set(writes)
        for write in writes:
            write.add_done_callback(lambda done: done.cancelled() or done.exception())
        while {writes[write] for write in unfinished}.difference(self.stuck_workspaces()):
            _, unfinished = await asyncio.wait(unfinished, timeout=_STUCK_AFTER_S / 2)
        for write in writes.keys() - unfinished:
            write.result()

    def listen(self, listener: Callable[[Commit], None]) -> None:
        """Registers `listener` to run on the event loop after each commit, before the writes' futures are resolved."""
        self._listeners.append(listener)

    def announce(self, commit: Commit) -> None:
        for listener in self._listeners:
            try:
                listener(commit)
            except Exception:
                log.exception("a commit listener failed")

    async def close(self) -> None:
        while self._committing or self._lock_waits:
            await (self._committing or asyncio.wait(self._lock_waits))
        self._writing.shutdown()
        self._lock_waiting.shutdown()
        self._reading.shutdown()
        for connection in self._connections:
            connection.close()

    def _start_committing(self) -> None:
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_waiting())

    async def _commit_waiting(self) -> None:
        loop = asyncio.get_running_loop()
        unanswered: list[PendingWrite] = []
        answer = partial(_answer, unanswered)
        try:
            while writes := self._waiting.take_batch():
                # Resolving futures competes with the writer thread for the GIL. Under load, the previous batch is
                # therefore resolved while this one waits for the disk.
                overlap = min(len(writes), len(unanswered)) >= BUSY_BATCH
                before_commit = partial(loop.call_soon_threadsafe, answer) if overlap else None
                writing = loop.run_in_executor(self._writing, self._writer.run, writes, before_commit)
                if overlap:
                    await asyncio.wait([writing], timeout=_LONGEST_HOLD_S)
                answer()
                for commit in await writing:
                    self.announce(commit)
                unanswered += self._set_aside_held_up(writes) if self.database.shared else writes
        finally:
            answer()
            self._committing = None

    def _set_aside_held_up(self, writes: list[PendingWrite]) -> list[PendingWrite]:
        """Sets aside the writes whose workspace was locked by another instance, and returns the finished ones."""
        finished: list[PendingWrite] = []
        held_up: dict[str, list[PendingWrite]] = {}
        for write in writes:
            if write.held_up:
                write.held_up = False
                held_up.setdefault(write.workspace_id, []).append(write)
            else:
                finished.append(write)
                self._held_up_since.pop(write.workspace_id, None)
        for workspace_id, not_run in held_up.items():
            self._waiting.set_aside(workspace_id, not_run)
            self._held_up_since.setdefault(workspace_id, time.monotonic())
            task = asyncio.create_task(self._wait_for_lock(workspace_id))
            self._lock_waits.add(task)
            task.add_done_callback(self._lock_waits.discard)
        return finished

    async def _wait_for_lock(self, workspace_id: str) -> None:
        """Writes one batch on a spare writer that waits for the lock, while the main writer serves the others."""
        if self._idle_waiters:
            writer, writes = self._idle_waiters.pop(), self._waiting.take_aside(workspace_id)
            for commit in await asyncio.get_running_loop().run_in_executor(self._lock_waiting, writer.run, writes):
                self.announce(commit)
            self._idle_waiters.append(writer)
            del self._held_up_since[workspace_id]
            _answer(writes)
        else:
            await asyncio.sleep(_LOCK_RETRY_S)
        self._waiting.bring_back(workspace_id)
        self._start_committing()

    def _reader_connection(self) -> DatabaseConnection:
        connection: DatabaseConnection | None = getattr(self._thread, "connection", None)
        if connection is None:
            connection = self._thread.connection = DatabaseConnection(self.database, self.settings, self.now)
            self._connections.append(connection)
        return connection


def _answer(writes: list[PendingWrite]) -> None:
    for write in writes:
        if write.future.cancelled():
            continue
        if isinstance(write.result, Exception):
            write.future.set_exception(write.result)
        else:
            write.future.set_result(write.result)
    writes.clear()
