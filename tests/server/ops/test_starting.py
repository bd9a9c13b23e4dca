"""Migrations, and who may open a database."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from tests.support.api import Api
from tests.support.processes import cli
from wakeline.common.settings import Settings
from wakeline.errors import BadRequest, Conflict
from wakeline.store.migrate import MIGRATIONS, migrate
from wakeline.store.store import open_database
from wakeline.workspace.identity import credentials

LATER_MIGRATION = """
from alembic import op

revision, down_revision = "9000", "{previous}"


def upgrade():
    op.execute("CREATE TABLE later (mark INTEGER)")
    op.execute("INSERT INTO later VALUES (1)")
"""


@pytest.fixture
def next_release(tmp_path):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    previous = max(path.name.partition("_")[0] for path in folder.glob("versions/[0-9]*.py"))
    (folder / "versions" / "9000_later.py").write_text(LATER_MIGRATION.format(previous=previous))
    return folder


@pytest.mark.postgres_only
async def test_instances_that_start_together_migrate_once(spawn_server, postgres, options, http):
    import psycopg

    with psycopg.connect(options["database_url"], autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for process in await asyncio.gather(*(spawn_server() for _ in range(3))):
        assert (await Api(http, process.url).call("GET", "/readyz")).status == 200
        assert "error" not in process.log


def test_many_may_open_a_new_sqlite_folder_at_once(tmp_path):
    together = threading.Barrier(6)

    def start(folder):
        together.wait()
        migrate(open_database(Settings(data=folder)))

    with ThreadPoolExecutor(together.parties) as pool:
        for number in range(10):
            list(pool.map(start, [tmp_path / str(number)] * together.parties))
            assert (tmp_path / str(number) / "wakeline.db").stat().st_size


def test_a_migration_runs_once_however_many_ask(options, next_release):
    database, together = open_database(Settings(**options)), threading.Barrier(4)
    migrate(database)

    def start(_):
        together.wait()
        migrate(database, next_release)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))
    with database.engine.connect() as connection:
        assert connection.execute(text("SELECT mark FROM later")).all() == [(1,)]


@pytest.mark.sqlite_only
async def test_sqlite_is_copied_before_it_is_migrated(store, admin, options, next_release):
    migrate(store.database, next_release)
    [copy] = options["data"].glob("wakeline.db.format-*")
    assert copy.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT name FROM workspaces").fetchall() == [("Test",)]
        assert old.execute("SELECT name FROM sqlite_master WHERE name = 'later'").fetchall() == []


async def test_a_database_from_a_newer_release_is_refused(options, next_release):
    migrate(open_database(Settings(**options)), next_release)
    refused = await cli("serve", **options)
    assert refused.status == 1
    assert refused.err.startswith("wakeline: This database has format 9000, from a newer Wakeline")


@pytest.mark.sqlite_only
async def test_a_second_server_is_refused_while_commands_work_beside_the_first(server, options, http):
    second, made = await asyncio.gather(cli("serve", **options), cli("workspace", "create", "B", "--json", **options))
    assert second.status == 1
    assert f"A server is already running on {options['data']}" in second.err
    assert (await Api(http, server.url, json.loads(made.out)["apiKey"]).call("GET", "/api/v1/me")).status == 200
    assert (options["data"] / "server.json").exists()
    assert {path.stat().st_mode & 0o077 for path in (options["data"], *options["data"].iterdir())} == {0}


async def test_what_a_command_commits_takes_effect_in_the_server(store, admin):
    member = await admin.add_user()
    async with member.stream("/api/events") as stream:
        await store.write(admin.workspace_id, credentials.revoke, credentials.credentials.c.owner_id == member.uuid)
        while await stream.frame():
            pass
    assert (await member.call("GET", "/api/projects")).status == 401


@pytest.mark.postgres_only
async def test_an_instance_with_another_secret_key_is_refused(server, start_instance, tmp_path):
    with pytest.raises(Conflict, match="the same WAKELINE_SECRET_KEY"):
        await start_instance(data=tmp_path / "elsewhere")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["redis_url", "database_url"])
async def test_a_wrong_url_is_named_without_its_password(start_instance, name):
    with pytest.raises(BadRequest, match=f"--{name.replace('_', '-')} must look like") as refusal:
        await start_instance(**{name: "http://user:hidden@127.0.0.1:1"})
    assert "hidden" not in refusal.value.message


def test_a_server_starts_without_fastapi_and_can_still_resume_every_bulk_write():
    program = """
import json, sys
import wakeline.server.lifecycle
from wakeline.store.slices import _STAGES
at_start, had_fastapi = sorted(_STAGES), "fastapi" in sys.modules
import wakeline.server.routers, wakeline.server.mcp.server
print(json.dumps([had_fastapi, at_start, sorted(_STAGES)]))
"""
    had_fastapi, at_start, with_every_route = json.loads(subprocess.check_output([sys.executable, "-c", program]))

    assert not had_fastapi
    assert "clear agent" in at_start
    assert at_start == with_every_route
