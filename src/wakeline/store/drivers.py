"""Runs compiled SQL directly on a database connection, bypassing SQLAlchemy."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection


class Driver(ABC):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @abstractmethod
    def fetch(self, sql: str, values: Sequence[Any] = ()) -> Sequence[Sequence[Any]]: ...

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Runs a statement and returns how many rows it changed."""

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        """Runs a statement without necessarily waiting for it, so a later call may raise its failure."""
        self.execute(sql, values)

    @abstractmethod
    def rollback(self) -> None: ...

    def is_stale(self) -> bool:
        """Whether the database has ended this idle connection, as it does when it restarts."""
        return False

    def alchemy(self) -> Connection:
        """Returns the SQLAlchemy connection, for statements that are not `Prepared`."""
        return self._connection

    def close(self) -> None:
        self._connection.invalidate()
        self._connection.close()


class SqliteDriver(Driver):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        assert isinstance(connection.connection.driver_connection, sqlite3.Connection)
        self._sqlite = connection.connection.driver_connection

    def fetch(self, sql: str, values: Sequence[Any] = ()) -> Sequence[Sequence[Any]]:
        return self._sqlite.execute(sql, values).fetchall()

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._sqlite.execute(sql, values).rowcount

    def rollback(self) -> None:
        self._sqlite.rollback()
