"""Opens the database for commands that use it directly, whether or not a server is running."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from wakeline.common.data_folder import DataFolder
from wakeline.errors import BadRequest, NotFound

if TYPE_CHECKING:
    from wakeline.common.settings import Settings
    from wakeline.store.store import Store

T = TypeVar("T")


def with_store(settings: "Settings", work: Callable[["Store"], Awaitable[T]], *, create: bool = False) -> T:
    import asyncio

    from wakeline.server.database import open_store

    folder = DataFolder(settings.data)
    if not settings.database_url and not folder.database.exists():
        if folder.read_local_access():
            raise BadRequest(f"The server of {folder.path} uses PostgreSQL; give the same --database-url")
        if not create:
            raise NotFound(
                f"There is no database in {folder.path}. Give --data or --database-url, or run `wakeline up`"
            )

    async def run() -> T:
        async with open_store(settings) as store:
            return await work(store)

    return asyncio.run(run())
