"""The PostgreSQL driver.

It uses libpq's pipeline mode, so writes are sent with the next read or the commit and need no round trips of their own.
psycopg's own pipeline costs three times as much for each statement.
"""

import secrets
import select
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, PipelineStatus
from psycopg.pq.abc import PGresult
from sqlalchemy import Connection

from wakeline.store.drivers import Driver

_SILENCE_LIMIT_MS = 60_000
# A statement with this many bytes of values is sent at once, so that the database works while Python continues.
_EAGER_BYTES = 2000


class PipelineDriver(Driver):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        assert isinstance(connection.connection.driver_connection, psycopg.Connection)
        self._pq = connection.connection.driver_connection.pgconn
        self._loader = Transformer(connection.connection.driver_connection)
        self._poller = select.poll()
        self._poller.register(self._pq.socket, select.POLLIN)
        self._prepared: dict[str, bytes] = {}
        # Behind a pooler that mixes connections, a name must not be taken for another connection's statement.
        self._name_prefix = secrets.token_hex(4).encode()
        self._unconfirmed: list[str] = []
        self._names = 0
        self._syncs = 0

    def fetch(self, sql: str, values: Sequence[Any] = ()) -> Sequence[Sequence[Any]]:
        self._queue(sql, values)
        result = self._wait()
        if not result.ntuples:
            return ()
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        self._queue(sql, values)
        return self._wait().command_tuples or 0

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        if self._queue(sql, values) >= _EAGER_BYTES:
            # A sync, not just a flush: only then does PostgreSQL's idle timeout end a frozen instance's transaction.
            self._sync()

    def rollback(self) -> None:
        with suppress(psycopg.DatabaseError):
            self.alchemy()
        self._pq.enter_pipeline_mode()
        self._pq.send_query_params(b"ROLLBACK", None)
        self._wait()

    def is_stale(self) -> bool:
        return bool(self._poller.poll(0))

    def alchemy(self) -> Connection:
        if self._pq.pipeline_status != PipelineStatus.OFF:
            self._sync()
            self._collect()
        return self._connection

    def _queue(self, sql: str, values: Sequence[Any]) -> int:
        """Queues a statement, and returns the size of its values in bytes."""
        self._pq.enter_pipeline_mode()
        if sql not in self._prepared:
            self._names += 1
            self._prepared[sql] = b"wakeline_%s_%d" % (self._name_prefix, self._names)
            self._unconfirmed.append(sql)
            self._pq.send_prepare(self._prepared[sql], sql.encode())
        texts = [value if value is None or isinstance(value, bytes) else str(value).encode() for value in values]
        self._pq.send_query_prepared(self._prepared[sql], texts)
        return sum(len(text) for text in texts if text)

    def _sync(self) -> None:
        self._pq.pipeline_sync()
        self._syncs += 1
        while self._pq.flush():
            self._await_socket(select.POLLIN | select.POLLOUT)

    def _wait(self) -> PGresult:
        self._sync()
        return self._collect()[-1]

    def _collect(self) -> list[PGresult]:
        results = []
        while self._syncs:
            while self._pq.is_busy():
                self._await_socket(select.POLLIN)
            if (result := self._pq.get_result()) is None:
                if self._pq.status != psycopg.pq.ConnStatus.OK:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                self._syncs -= 1
            else:
                results.append(result)
        self._pq.exit_pipeline_mode()
        unconfirmed, self._unconfirmed = self._unconfirmed, []
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                for sql in unconfirmed:
                    del self._prepared[sql]
                raise _error(result)
        return results

    def _await_socket(self, events: int) -> None:
        self._poller.modify(self._pq.socket, events)
        if not self._poller.poll(_SILENCE_LIMIT_MS):
            raise psycopg.OperationalError("the database did not answer")
        self._pq.consume_input()


def _error(result: PGresult) -> psycopg.Error:
    """Builds the exception for a failed result. The error's detail is left out, because it quotes the row's data."""
    message = (result.error_field(DiagnosticField.MESSAGE_PRIMARY) or b"the connection was lost").decode(
        errors="replace"
    )
    try:
        return psycopg.errors.lookup((result.error_field(DiagnosticField.SQLSTATE) or b"").decode())(message)
    except KeyError:
        return psycopg.OperationalError(message)
