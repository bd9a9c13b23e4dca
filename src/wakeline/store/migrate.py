"""Migrates a database to this release's schema."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from wakeline.errors import Conflict, Unavailable
from wakeline.store.dialects import Database, Postgres, Sqlite
from wakeline.store.schema import metadata

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(database: Database, migrations: Path = MIGRATIONS) -> None:
    """Applies missing migrations under a lock, so that each runs once even if instances start together."""
    # A migration's file name starts with its revision, so an up-to-date start need not load Alembic.
    known = sorted(path.name.partition("_")[0] for path in (migrations / "versions").glob("[0-9]*.py"))
    try:
        with database.engine.connect() as connection:
            if isinstance(database, Postgres):
                _require_own_session(database, connection)
            if _revision(connection) == known[-1]:
                return
            _upgrade(database, connection, migrations, known)
    except DBAPIError as error:
        raise Unavailable(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None


def _require_own_session(database: Postgres, first: Connection) -> None:
    """A pooler in transaction mode lends one server process to many connections, which would lose their settings."""
    with database.engine.connect() as second:
        before, other, after = (it.scalar(text("SELECT pg_backend_pid()")) for it in (first, second, first))
    if before == other or before != after:
        raise Conflict("The database is behind a pooler in transaction mode. Use its session mode, or connect directly")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one_or_none()


def _upgrade(database: Database, connection: Connection, migrations: Path, known: list[str]) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    connection.exec_driver_sql(database.begin_write)
    if database.lock_schema:
        connection.exec_driver_sql(database.lock_schema)
    current = _revision(connection)
    if current is not None and current not in known:
        raise Conflict(
            f"This database has format {current}, from a newer Wakeline; this one reads up to {known[-1]}."
            " Upgrade Wakeline, or restore a backup made before the upgrade"
        )
    if current not in (None, known[-1]) and isinstance(database, Sqlite):
        copy_sqlite(database.path, database.path.with_name(f"{database.path.name}.format-{current}"))
    command.upgrade(config, "head")
    if isinstance(database, Postgres):
        _guide_planner(connection)
    connection.exec_driver_sql("COMMIT")


def _guide_planner(connection: Connection) -> None:
    """Tells PostgreSQL that the filter columns of list indexes have many distinct values.

    If nearly all rows share a workspace, channel or status, the planner would otherwise scan by primary key and filter,
    which reads the whole table to list a rare value.
    """
    for table in metadata.tables.values():
        indexes = [index.columns.keys() for index in table.indexes]
        for name in {name for *filtered_by, ordered_by in indexes if ordered_by == "id" for name in filtered_by}:
            values = 100 if name == "workspace_id" else 2000
            connection.exec_driver_sql(f'ALTER TABLE {table.name} ALTER "{name}" SET (n_distinct = {values})')


def copy_sqlite(source: Path, target: Path) -> None:
    """Makes a consistent copy of a SQLite database, even while others write to it."""
    target.touch(mode=0o600)
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)
