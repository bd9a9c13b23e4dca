"""Opens the database for a server or for a command that works on it directly."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from filelock import FileLock, Timeout

from wakeline.common.data_folder import DataFolder
from wakeline.common.settings import Settings
from wakeline.errors import Conflict
from wakeline.store.migrate import migrate
from wakeline.store.store import Store, open_database
from wakeline.store.timekeeping import resume_clock


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    database = open_database(settings)
    await asyncio.to_thread(migrate, database)
    await asyncio.to_thread(resume_clock, database)
    store = Store(database, settings)
    try:
        yield store
    finally:
        await store.close()


@contextmanager
def server_lock(settings: Settings) -> Iterator[None]:
    """Lets only one server use a SQLite file, since two would not be notified of each other's commits."""
    folder = DataFolder(settings.data)
    folder.create()
    if settings.database_url:
        # The file is kept open so that a daemon on this machine can find the data folder and hide it from its agent.
        folder.server_lock.touch(mode=0o600)
        with folder.server_lock.open():
            yield
        return
    lock = FileLock(folder.server_lock, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Conflict(
            f"A server is already running on {folder.path}. Stop it, or use --database-url for several instances"
        ) from None
    try:
        yield
    finally:
        lock.release()
