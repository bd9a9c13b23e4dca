"""Copies a whole installation from one database to another, whatever their engines and tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, LargeBinary, Table, insert, inspect, literal, select, text, tuple_
from sqlalchemy.exc import DBAPIError

from wakeline.errors import Conflict, NotFound, Unavailable
from wakeline.store.dialects import Database
from wakeline.store.migrate import migrate
from wakeline.store.schema import metadata

_BATCH = 500


def copy_installation(source: Database, target: Database) -> int:
    """Copies one snapshot, all of it or nothing, and returns the number of rows. The target must be empty."""
    migrate(target)
    with (
        transaction(source, source.begin_read) as source_connection,
        transaction(target, target.begin_write) as target_connection,
    ):
        if format_of(source_connection) != format_of(target_connection):
            raise Conflict("This database was written by another release of Wakeline; use that release's command")
        if target.lock_schema:
            target_connection.exec_driver_sql(target.lock_schema)
        tables = metadata.sorted_tables
        if any(target_connection.execute(select(literal(1)).select_from(table).limit(1)).first() for table in tables):
            raise Conflict("The target database is already in use. Give an empty one")
        return sum(_copy_table(table, source_connection, target_connection) for table in tables)


def format_of(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        raise NotFound("There is no Wakeline installation in this database")
    return str(connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one())


@contextmanager
def transaction(database: Database, begin: str) -> Iterator[Connection]:
    """A transaction without an idle timeout, for long work. It is rolled back if the block raises."""
    try:
        with database.engine.connect() as connection:
            if database.shared:
                connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")
    except DBAPIError as error:
        raise Unavailable(f"The database failed: {str(error.orig).splitlines()[0]}") from None


def _copy_table(table: Table, source_connection: Connection, target_connection: Connection) -> int:
    key = list(table.primary_key.columns)
    holds_files = any(isinstance(column.type, LargeBinary) for column in table.columns)
    page = first_page = select(table).order_by(*key).limit(1 if holds_files else _BATCH)
    count = 0
    while rows := source_connection.execute(page).mappings().all():
        target_connection.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
        page = first_page.where(tuple_(*key) > tuple(rows[-1][column] for column in key))
    return count
