"""One thread's connection to the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wakeline.common.clock import SECOND
from wakeline.common.logs import log
from wakeline.common.settings import Settings
from wakeline.errors import Unavailable
from wakeline.store.dialects import Database
from wakeline.store.drivers import Driver
from wakeline.store.transaction import Reader

# Outage warnings are rate-limited, because every request and job fails, many times a second.
_BETWEEN_WARNINGS = 30 * SECOND


class DatabaseConnection:
    def __init__(self, database: Database, settings: Settings, clock: Callable[[], int]) -> None:
        self.outages = 0
        """How many transactions have failed because the database was down or full."""
        self._database = database
        self._settings = settings
        self._clock = clock
        self._driver: Driver | None = None
        self._warned_at = 0

    @contextmanager
    def transaction(self, begin: str) -> Iterator[Reader]:
        """Commits if the block returns. An outage, even one during the commit, is raised as `Unavailable`."""
        try:
            if self._driver and self._driver.is_stale():
                self.close()
            driver = self._driver or self._connect(begin)
            driver.send(begin)
            yield Reader(self._database, driver, self._settings, self._clock)
            driver.execute("COMMIT")
        except BaseException as error:
            if not self._database.is_outage(error):
                self._roll_back()
                raise
            self.outages += 1
            self.close()
            if not 0 <= self._clock() - self._warned_at < _BETWEEN_WARNINGS:
                self._warned_at = self._clock()
                log.warning("database unavailable", cause=str(getattr(error, "orig", error)).partition("\n")[0])
            raise Unavailable("The database is unavailable or full; try again shortly") from None

    def close(self) -> None:
        if self._driver:
            with suppress(Exception):
                self._driver.close()
            self._driver = None

    def _connect(self, begin: str) -> Driver:
        driver = self._driver = self._database.connect()
        if self._database.writer_setup and begin == self._database.begin_write:
            driver.send(self._database.writer_setup)
        return driver

    def _roll_back(self) -> None:
        try:
            if self._driver:
                self._driver.rollback()
        except Exception:
            self.close()
