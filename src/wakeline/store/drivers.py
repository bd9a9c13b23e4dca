"""Runs ready-made SQL on a connection, beneath SQLAlchemy."""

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
        """Returns how many rows it changed."""

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        """Need not wait for the database, so a failure may be raised by a later call."""
        self.execute(sql, values)

    @abstractmethod
    def rollback(self) -> None: ...

    def is_stale(self) -> bool:
        """Whether the database has ended this idle connection, as it does when it restarts."""
        return False

    def alchemy(self) -> Connection:
        """The same connection, for a statement that is built on the spot."""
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
