"""Looks for corruption in a database of any schema version, by reading all of it."""

from collections import deque

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from wakeline.errors import Unavailable
from wakeline.store.dialects import Database, Sqlite


def find_damage(database: Database) -> str | None:
    """Describes the first corruption found, or returns None. It is safe to run while servers run."""
    check = _check_sqlite if isinstance(database, Sqlite) else _check_postgres
    try:
        with database.engine.connect() as connection:
            return check(connection)
    except DBAPIError as error:
        cause = _first_line(error)
        if database.is_outage(error):
            raise Unavailable(f"Cannot read the database: {cause}") from None
        return cause


def describe_damage(damage: str) -> str:
    return f"The database is damaged: {damage}. Keep a copy of it, then `wakeline restore` the last backup"


def _check_sqlite(connection: Connection) -> str | None:
    report = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
    if report != "ok":
        return str(report).splitlines()[-1]
    # `integrity_check` covers the b-trees and indexes, but not whether the stored text is valid UTF-8.
    for table in _tables(connection):
        try:
            deque(connection.exec_driver_sql(f"SELECT * FROM {table}"), maxlen=0)
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorcode", None):
                raise
            # The driver's message is not used, since it quotes the text, which may be private.
            return f"the table {table} holds bytes that are not text"
    return None


def _check_postgres(connection: Connection) -> None:
    """Turning each row into text makes PostgreSQL read every page, and unpack every long value."""
    for table in _tables(connection):
        connection.exec_driver_sql(f"SELECT sum(length(whole_row::text)) FROM {table} AS whole_row")


def _tables(connection: Connection) -> list[str]:
    return [connection.dialect.identifier_preparer.quote(name) for name in inspect(connection).get_table_names()]


def _first_line(error: DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]
