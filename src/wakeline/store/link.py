"""One thread's connection to the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from sqlalchemy import Connection

from wakeline.errors import Unavailable
from wakeline.settings import Settings
from wakeline.store.dialects import Database
from wakeline.store.transaction import Reader

log = structlog.get_logger()


class DatabaseLink:
    def __init__(self, database: Database, settings: Settings, clock: Callable[[], int]) -> None:
        self._database = database
        self._settings = settings
        self._clock = clock
        self._connection: Connection | None = None

    @contextmanager
    def transaction(self, begin: str) -> Iterator[Reader]:
        """Commits if the block returns. An outage, even one during the commit, is raised as `Unavailable`."""
        try:
            connection = self._begin(begin)
            driver: Any = connection.connection.driver_connection
            try:
                yield Reader(self._database, connection, self._settings, self._clock())
                driver.execute("COMMIT")
            except BaseException:
                try:
                    driver.rollback()
                except Exception:
                    self.close()
                raise
        except Exception as error:
            if not self._database.is_outage(error):
                raise
            self.close()
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            log.warning("database unavailable", cause=cause)
            raise Unavailable("The database is unavailable or full; try again shortly") from None

    def close(self) -> None:
        if self._connection is not None:
            with suppress(Exception):
                self._connection.invalidate()
                self._connection.close()
            self._connection = None

    def _begin(self, begin: str) -> Connection:
        if self._connection is not None:
            try:
                self._connection.connection.driver_connection.execute(begin)  # type: ignore[union-attr]
            except Exception:
                # The database may have restarted since this connection was last used.
                self.close()
            else:
                return self._connection
        self._connection = self._database.engine.connect()
        self._connection.connection.driver_connection.execute(begin)  # type: ignore[union-attr]
        return self._connection
