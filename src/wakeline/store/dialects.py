"""Everything that differs between SQLite and PostgreSQL: connections, outages and SQL constructs."""

import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Dialect, Engine, NullPool, Table, bindparam, create_engine, event, make_url
from sqlalchemy.engine import URL
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import BigInteger, NullType

from wakeline.errors import BadRequest
from wakeline.store import bulk
from wakeline.store.drivers import Driver, SqliteDriver
from wakeline.store.types import Json


class Database(ABC):
    """Connections are in autocommit mode: the store begins and ends transactions itself."""

    engine: Engine
    shared: bool
    """Whether other instances may write to this database."""
    begin_write: str
    begin_read: str
    lock_schema: str | None = None
    writer_setup: str | None = None
    dialect: Dialect
    """The dialect that compiles statements for the driver, with positional parameters."""

    @abstractmethod
    def connect(self) -> Driver: ...

    @abstractmethod
    def write_rows(
        self, kind: bulk.Kind, table: Table, columns: tuple[str, ...], rows: bulk.Rows
    ) -> bulk.Statements: ...

    @abstractmethod
    def _is_outage(self, error: BaseException) -> bool: ...

    def is_outage(self, error: BaseException) -> bool:
        """Whether the database as a whole failed, rather than one statement."""
        return self._is_outage(error.orig if isinstance(error, DBAPIError) and error.orig else error)


class Sqlite(Database):
    shared = False
    begin_write = "BEGIN IMMEDIATE"
    begin_read = "BEGIN"
    # Only a writer gains from a large cache: SQLite empties a reader's whenever another connection has committed.
    writer_setup = "PRAGMA cache_size=-65536"

    _BUSY_TIMEOUT_S = 20
    _SETUP = (
        "PRAGMA synchronous=FULL",
        "PRAGMA fullfsync=ON",
        "PRAGMA secure_delete=FAST",
        "PRAGMA temp_store=MEMORY",
        # Checkpoints are rare, so that a page changed by many commits is copied to the main file only once.
        "PRAGMA wal_autocheckpoint=8000",
        "PRAGMA journal_size_limit=67108864",
    )
    _OUTAGES = frozenset(
        getattr(sqlite3, f"SQLITE_{name}") for name in ("BUSY", "FULL", "IOERR", "CANTOPEN", "READONLY", "NOMEM")
    )

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise BadRequest(f"SQLite 3.35 or later is needed, and this Python has {sqlite3.sqlite_version}")
        self.path = path
        path.touch(mode=0o600)
        self.engine = _engine(
            URL.create("sqlite", database=str(path)),
            self._SETUP,
            connect_args={"check_same_thread": False, "timeout": self._BUSY_TIMEOUT_S, "cached_statements": 1024},
        )
        event.listen(self.engine, "connect", self._use_wal)
        self.dialect = self.engine.dialect

    def connect(self) -> Driver:
        return SqliteDriver(self.engine.connect())

    def _use_wal(self, connection: sqlite3.Connection, _record: object) -> None:
        """SQLite refuses this switch without waiting when several processes open a new file together."""
        deadline = time.monotonic() + self._BUSY_TIMEOUT_S
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL").close()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def write_rows(self, kind: bulk.Kind, table: Table, columns: tuple[str, ...], rows: bulk.Rows) -> bulk.Statements:
        return bulk.for_sqlite(kind, table, columns, rows)

    def _is_outage(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in self._OUTAGES


class Postgres(Database):
    shared = True
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    lock_schema = "SELECT pg_advisory_xact_lock(hashtext('wakeline schema'))"

    _SETUP = (
        """SELECT
        -- A frozen instance must not hold its workspaces' locks for long.
        set_config('idle_in_transaction_session_timeout', '5s', false),
        set_config('lock_timeout', '20s', false),
        -- Every query is written to walk an index. Planned once and that way, it costs the same at any size,
        -- whatever the statistics said when the table was empty.
        set_config('plan_cache_mode', 'force_generic_plan', false),
        set_config('enable_seqscan', 'off', false),
        set_config('enable_bitmapscan', 'off', false),
        set_config('enable_hashjoin', 'off', false),
        set_config('enable_mergejoin', 'off', false),
        set_config('random_page_cost', '1.1', false),
        set_config('jit', 'off', false),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)""",
    )

    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url.strip())
        except (ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
            raise BadRequest("--database-url must look like postgresql://USER:PASSWORD@HOST/DATABASE")
        # With an unescaped @, part of the password would be parsed as the host or database name, which errors quote.
        if re.match(r"[^/]*//[^:/]*:[^@]*@[^=]*@", url):
            raise BadRequest("In --database-url, write an @ in the password as %40")
        self.url = parsed
        try:
            self.engine = _engine(
                parsed.set(drivername="postgresql+psycopg"),
                self._SETUP,
                connect_args={
                    "connect_timeout": 5,
                    "tcp_user_timeout": 20_000,
                    "client_encoding": "utf8",
                },
            )
        except ImportError:
            raise BadRequest("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None
        self.dialect = type(self.engine.dialect)(paramstyle="numeric_dollar")  # type: ignore[call-arg]

    def connect(self) -> Driver:
        from wakeline.store.postgres_driver import PipelineDriver

        return PipelineDriver(self.engine.connect())

    def write_rows(self, kind: bulk.Kind, table: Table, columns: tuple[str, ...], rows: bulk.Rows) -> bulk.Statements:
        return bulk.for_postgres(self.dialect, kind, table, columns, rows)

    def _is_outage(self, error: BaseException) -> bool:
        import psycopg

        if isinstance(error, psycopg.errors.ProgramLimitExceeded):
            return False
        return isinstance(
            error,
            psycopg.OperationalError
            | psycopg.InterfaceError
            | psycopg.errors.IdleInTransactionSessionTimeout
            | psycopg.errors.ReadOnlySqlTransaction,
        )


def _engine(url: URL, setup: Sequence[str], **options: Any) -> Engine:
    engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", hide_parameters=True, **options)

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _record: object) -> None:
        for statement in setup:
            connection.execute(statement).close()
        connection.commit()

    return engine


class _Among(FunctionElement[bool]):
    type = NullType()  # type: ignore[assignment]
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_postgres(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY (ARRAY(SELECT json_array_elements_text(({values})::json)))"


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN` the list of strings passed as `parameter`. The SQL is the same for any length."""
    return _Among(column, bindparam(parameter, type_=Json))


class _ByteLength(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


@compiles(_ByteLength, "sqlite")
def _byte_length_sqlite(element: _ByteLength, compiler: SQLCompiler, **options: Any) -> str:
    return f"coalesce(length(CAST({compiler.process(element.clauses, **options)} AS BLOB)), 0)"


@compiles(_ByteLength, "postgresql")
def _byte_length_postgres(element: _ByteLength, compiler: SQLCompiler, **options: Any) -> str:
    return f"coalesce(octet_length({compiler.process(element.clauses, **options)}), 0)"


def byte_length(column: ColumnElement[Any]) -> ColumnElement[int]:
    """The size of a text in UTF-8, and 0 for NULL."""
    return _ByteLength(column)


class _Elements(FunctionElement[str]):
    name = "elements"
    inherit_cache = True


@compiles(_Elements, "sqlite")
def _elements_sqlite(element: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each({compiler.process(element.clauses, **options)})"


@compiles(_Elements, "postgresql")
def _elements_postgres(element: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_array_elements_text(({compiler.process(element.clauses, **options)})::json)"


def listed(parameter: str) -> TableValuedAlias:
    """The list of strings passed as `parameter`, as a table with the column `value`. A join does one seek for each."""
    return _Elements(bindparam(parameter, type_=Json)).table_valued("value", name=f"listed_{parameter}")
