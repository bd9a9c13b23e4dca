"""The objects that operations use to reach the database: `Reader` for a snapshot, `Tx` for a write transaction."""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypedDict, TypeVar, overload

import msgspec
from sqlalchemy import Executable, Table

from wakeline.common.ids import STAMPS_PER_MILLISECOND, ordered_id
from wakeline.common.settings import Settings
from wakeline.store.actors import SERVER
from wakeline.store.bulk import Kind, Rows
from wakeline.store.commits import Commit, Event
from wakeline.store.dialects import Database
from wakeline.store.drivers import Driver
from wakeline.store.statements import Prepared
from wakeline.wire import json

T = TypeVar("T")
Statement = Prepared[Any] | Executable


class Activity(TypedDict):
    """The event that names the areas of a workspace which a commit changed."""

    areas: list[str]


class Reader:
    """Runs `Prepared` statements, and ordinary SQLAlchemy ones where a query is built on the spot."""

    def __init__(self, database: Database, driver: Driver, settings: Settings, clock: Callable[[], int]) -> None:
        self.settings = settings
        self.now = clock()
        self._database = database
        self._driver = driver
        self._clock = clock

    @property
    def engine(self) -> str:
        """`sqlite` or `postgresql`."""
        return self._database.dialect.name

    @overload
    def all(self, statement: Prepared[T], /, **parameters: Any) -> list[T]: ...
    @overload
    def all(self, statement: Executable, /, **parameters: Any) -> list[Any]: ...
    def all(self, statement: Statement, /, **parameters: Any) -> list[Any]:
        if not isinstance(statement, Prepared):
            return list(self._driver.alchemy().execute(statement, parameters).all())
        compiled = statement.compiled(self._database.dialect)
        return compiled.read(self._driver.fetch(compiled.sql, compiled.values(parameters)))

    @overload
    def one(self, statement: Prepared[T], /, **parameters: Any) -> T | None: ...
    @overload
    def one(self, statement: Executable, /, **parameters: Any) -> Any: ...
    def one(self, statement: Statement, /, **parameters: Any) -> Any:
        """The first row, or None."""
        rows = self.all(statement, **parameters)
        return rows[0] if rows else None

    def each(self, statement: Executable, /) -> Generator[Any]:
        """Yields rows one by one, which SQLite computes lazily. Close the generator to stop early."""
        with self._driver.alchemy().execute(statement) as rows:
            yield from rows

    def scalar(self, statement: Statement, /, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        row = self.one(statement, **parameters)
        if row is None:
            return None
        return msgspec.structs.astuple(row)[0] if isinstance(row, msgspec.Struct) else row[0]


class Counters(msgspec.Struct):
    """The counters in a workspace's row, which change only under its lock."""

    id: str
    event_seq: int = 0
    id_stamp: int = 0
    config_version: int = 0


ConfigCache = dict[Callable[["Tx"], Any], Any]


class Tx(Reader):
    """A write transaction that holds one workspace's lock, so nothing else writes to that workspace meanwhile.

    An operation may be rolled back and run again, so it changes nothing outside the transaction.
    """

    def __init__(self, reader: Reader, counters: Counters, cache: ConfigCache) -> None:
        # `now` is read again, since waiting for the lock may have taken a while.
        super().__init__(reader._database, reader._driver, reader.settings, reader._clock)
        self.workspace_id = counters.id
        self.counters = counters
        self.commit = Commit(counters.id)
        self.actor = SERVER
        """Who the running operation is for."""
        self.changes = 0
        """Counts writes, so that the writer knows whether a failed operation needs a rollback."""
        self.saved_row_ids: list[str] = []
        """The sessions and turns saved so far, in order. `Queues` reads it to notice that its copy is out of date."""
        self._cache = cache
        self._areas: set[str] = set()

    def run(self, statement: Statement, /, **parameters: Any) -> int:
        """Runs an INSERT, UPDATE or DELETE and returns how many rows it changed."""
        self.changes += 1
        if not isinstance(statement, Prepared):
            return self._driver.alchemy().execute(statement, parameters).rowcount
        compiled = statement.compiled(self._database.dialect)
        return self._driver.execute(compiled.sql, compiled.values(parameters))

    def send(self, statement: Prepared[Any], /, **parameters: Any) -> None:
        """Like `run`, but returns no row count, which saves a round trip."""
        self.changes += 1
        compiled = statement.compiled(self._database.dialect)
        self._driver.send(compiled.sql, compiled.values(parameters))

    def insert(self, table: Table, rows: Rows) -> None:
        """Inserts many rows at once. Here and in the other bulk methods, all rows must have the same fields."""
        self._bulk("insert", table, rows)

    def insert_new(self, table: Table, rows: Rows) -> int:
        """Inserts the rows whose key does not exist yet, and returns how many it added."""
        return sum(self._driver.execute(*statement) for statement in self._bulk_statements("insert_new", table, rows))

    def upsert(self, table: Table, rows: Rows) -> None:
        self._bulk("upsert", table, rows)

    def accumulate(self, table: Table, rows: Rows) -> None:
        """Like `upsert`, but numbers are added to those of an existing row."""
        self._bulk("accumulate", table, rows)

    def update(self, table: Table, rows: Rows, columns: tuple[str, ...] | None = None) -> None:
        """Updates rows by primary key. If given, `columns` limits what is written and must include the key."""
        self._bulk("update", table, rows, columns)

    def new_id(self) -> str:
        """Returns a new id. Within a workspace, ids sort in commit order even if the instances' clocks differ."""
        stamp = self.counters.id_stamp = max(self.counters.id_stamp + 1, self.now * STAMPS_PER_MILLISECOND)
        return ordered_id(stamp)

    def emit(self, audience: str, frame: object) -> None:
        """Appends to the workspace's event log."""
        self.changes += 1
        self.counters.event_seq += 1
        self.commit.events.append(Event(self.counters.event_seq, audience, json.encode(frame).decode()))

    def touch(self, area: str) -> None:
        """Marks an area as changed, so that console pages refresh.

        A commit emits one `activity` event for all its areas.
        """
        self._areas.add(area)

    def wake_job(self, name: str, at: int | None = None) -> None:
        """Asks for the background job of this name to run after the commit, or at the time `at`."""
        due = self.now if at is None else at
        self.commit.jobs_due[name] = min(due, self.commit.jobs_due.get(name, due))

    def note(self, event: str, **fields: Any) -> None:
        """Logs and counts something once it has been committed. Never pass users' text or a secret."""
        self.commit.notes.append((event, fields))

    def config_changed(self) -> None:
        """Call after changing an agent, a binding, a config, a role or a credential: every instance drops its cache."""
        self.changes += 1
        self.counters.config_version += 1
        self.commit.config_changed = True
        self._cache.clear()

    def cached(self, load: Callable[["Tx"], T]) -> T:
        """Returns `load(self)`, cached until the workspace's config changes."""
        if load not in self._cache:
            self._cache[load] = load(self)
        value: T = self._cache[load]
        return value

    def seal(self) -> None:
        if self._areas:
            self.emit("activity", Activity(areas=sorted(self._areas)))
        self.commit.event_seq = self.counters.event_seq
        self.commit.config_version = self.counters.config_version

    def _bulk(self, kind: Kind, table: Table, rows: Rows, columns: tuple[str, ...] | None = None) -> None:
        for sql, values in self._bulk_statements(kind, table, rows, columns):
            self._driver.send(sql, values)

    def _bulk_statements(
        self, kind: Kind, table: Table, rows: Rows, columns: tuple[str, ...] | None = None
    ) -> Iterable[tuple[str, Sequence[Any]]]:
        if not rows:
            return ()
        self.changes += 1
        first = rows[0]
        columns = columns or (first.__struct_fields__ if isinstance(first, msgspec.Struct) else tuple(first))
        return self._database.write_rows(kind, table, columns, rows)
