import asyncio
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, Table, text

from tests.support.processes import cli
from wakeline.common.settings import Settings
from wakeline.errors import Conflict
from wakeline.server.database import open_store
from wakeline.store.migrate import MIGRATIONS, migrate
from wakeline.store.schema import metadata
from wakeline.store.store import open_database
from wakeline.workspace.identity.workspaces import NO_WORKSPACE

NEXT_RELEASE = """
from alembic import op

revision, down_revision = "9000", "{}"

def upgrade():
    op.execute("CREATE TABLE later (id TEXT)")
    {}
"""
# Alembic's comparison leaves out collations, defaults and the conditions of partial indexes.
CATALOGUE = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE tbl_name != 'alembic_version'",
    "postgresql": """
        SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename != 'alembic_version'
        UNION ALL
        SELECT table_name || '.' || column_name, concat_ws(' ', data_type, collation_name, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = 'public' AND table_name != 'alembic_version'""",
}


@pytest.fixture
def database(options):
    """Empty."""
    opened = open_database(Settings(**options))
    with opened.engine.connect() as connection:
        metadata.drop_all(connection)
        connection.execute(text("DROP TABLE IF EXISTS alembic_version"))
    return opened


def next_release(tmp_path, last_step=""):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations", dirs_exist_ok=True)
    latest = max(path.name for path in (MIGRATIONS / "versions").glob("[0-9]*.py")).partition("_")[0]
    (folder / "versions" / "9000_later.py").write_text(NEXT_RELEASE.format(latest, last_step))
    return folder


def catalogue(database):
    with database.engine.connect() as connection:
        rows = connection.execute(text(CATALOGUE[database.dialect.name]))
        return {name: sorted((definition or "").replace(",", " ").split()) for name, definition in rows}


def test_the_migrated_schema_is_the_declared_one(database):
    migrate(database)
    migrated = catalogue(database)
    with database.engine.connect() as connection:
        # Alembic cannot describe the full-text index. The catalogues below compare it.
        options = {"include_name": lambda name, *_: not (name or "").startswith("search_index")}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        metadata.drop_all(connection)
        metadata.create_all(connection)
    assert catalogue(database) == migrated != {}


async def test_servers_that_start_together_migrate_once(database, options):
    made = await asyncio.gather(*(cli("workspace", "create", name, **options) for name in "ABC"))
    assert [it.status for it in made] == [0, 0, 0], made
    with database.engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM workspaces")) == 3


def test_a_turn_that_runs_during_the_upgrade_keeps_its_need_for_cleanup(database, tmp_path, monkeypatch):
    # The planner's hints name today's tables, which the first format lacks.
    monkeypatch.setattr("wakeline.store.migrate._guide_planner", lambda _connection: None)
    later = shutil.ignore_patterns("000[2-9]*")
    migrate(database, shutil.copytree(MIGRATIONS, tmp_path / "first", ignore=later))
    with database.engine.connect() as connection:
        turns = Table("turns", MetaData(), autoload_with=connection)
        needed = [column for column in turns.c if not column.nullable]
        empty = {column.name: column.type.python_type() for column in needed}
        cases = [("marked", 1, "retried"), ("running", 1, None), ("dead", None, "failed")]
        for seq, (name, lease_until, reason) in enumerate(cases):
            row = {"id": name, "seq": seq, "lease_until": lease_until, "reason": reason}
            connection.execute(turns.insert().values(empty | row))
    migrate(database)
    with database.engine.connect() as connection:
        found = connection.execute(text("SELECT id, needs_cleanup, reason FROM turns ORDER BY seq")).all()
    assert found == [("marked", True, None), ("running", False, None), ("dead", False, "failed")]


def test_a_failed_upgrade_changes_nothing(database, tmp_path):
    migrate(database)
    before = catalogue(database)
    with pytest.raises(ZeroDivisionError):
        migrate(database, next_release(tmp_path, "1 / 0"))
    assert catalogue(database) == before
    migrate(database)


def test_a_database_from_a_newer_release_is_refused(database, tmp_path):
    migrate(database, next_release(tmp_path))
    with pytest.raises(Conflict, match="newer Wakeline"):
        migrate(database)


@pytest.mark.sqlite_only
def test_an_upgrade_leaves_a_private_copy_of_the_old_format(database, tmp_path):
    migrate(database)
    migrate(database, next_release(tmp_path))
    [copy] = [path for path in database.path.parent.glob("*.format-*") if not path.name.endswith(("-wal", "-shm"))]
    with closing(sqlite3.connect(copy)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    assert "turns" in tables and "later" not in tables
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


async def test_commits_are_flushed_whatever_the_database_prefers(engine, options, request):
    if engine == "postgres":
        name = options["database_url"].rpartition("/")[2]
        request.getfixturevalue("postgres").execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
    question, durable = ("PRAGMA synchronous", 2) if engine == "sqlite" else ("SHOW synchronous_commit", "on")
    async with open_store(Settings(**options)) as store:
        assert await store.write(NO_WORKSPACE, lambda tx: tx.scalar(text(question))) == durable
