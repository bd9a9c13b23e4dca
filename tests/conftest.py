"""Fixtures for a database on each engine, a server in this process, and the real CLI in subprocesses.

A test that uses `engine`, even through another fixture, runs on both engines. Mark it `sqlite_only` or
`postgres_only` where the engine cannot matter or only one applies, and `settings(name=value)` to change a setting.
"""

import itertools
import json
import os
import secrets
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
import pytest

from tests.support.api import Api
from tests.support.needs import require
from tests.support.postgres import Postgres, find_programs
from tests.support.processes import Process, cli
from tests.support.worker import connect
from tests.support.workspaces import add_workspace
from wakeline.common.logs import configure_logging
from wakeline.common.settings import Settings
from wakeline.server.database import open_store
from wakeline.store.dialects import Postgres as PostgresDatabase
from wakeline.store.migrate import migrate

# A daemon that is sent a voice note would otherwise download its default model.
os.environ["HF_HUB_OFFLINE"] = "1"


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        only = [name for name in ("sqlite", "postgres") if metafunc.definition.get_closest_marker(f"{name}_only")]
        metafunc.parametrize("engine", only or ["sqlite", "postgres"])


@pytest.fixture(scope="session", autouse=True)
def _logging():
    configure_logging()


@pytest.fixture(scope="session")
def postgres():
    require(find_programs(), "PostgreSQL")
    with Postgres() as server:
        server.execute("CREATE DATABASE migrated")
        migrate(PostgresDatabase(server.url("migrated")))
        yield server


@pytest.fixture
def new_database(postgres):
    """Makes a PostgreSQL database, by default an empty one, and returns its URL."""
    names = []

    def create(template="template1"):
        names.append(f"test_{secrets.token_hex(6)}")
        postgres.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template}")
        return postgres.url(names[-1])

    yield create
    for name in names:
        postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def database_url(engine, request):
    """None for SQLite."""
    return request.getfixturevalue("new_database")("migrated") if engine == "postgres" else None


@pytest.fixture
def options(tmp_path, database_url, request):
    """The settings of the test's installation, as plain values."""
    chosen = {"data": tmp_path / "data", "database_url": database_url, "port": 0}
    for marker in reversed(list(request.node.iter_markers("settings"))):
        chosen |= marker.kwargs
    return chosen


@pytest.fixture
async def store(options):
    async with open_store(Settings(**options)) as opened:
        yield opened


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
async def server(options):
    """A server in this process, with `url` and `services`."""
    from wakeline.server.lifecycle import run_server

    async with run_server(Settings(**options)) as running:
        yield running


@pytest.fixture
def new_workspace(server, http):
    return partial(add_workspace, server.services.store, http, server.url)


@pytest.fixture
async def admin(new_workspace):
    return await new_workspace()


@pytest.fixture
async def agent(admin):
    """The agent `agent`, with a `web` binding named `chat`."""
    made = await admin.add_agent()
    await admin.bind()
    return made


@pytest.fixture
async def worker(agent):
    async with connect(agent) as connected:
        yield connected


@pytest.fixture
async def spawn(tmp_path):
    """Starts `wakeline ARGUMENTS` with settings in its environment, and stops it after the test."""
    numbers = itertools.count()
    async with AsyncExitStack() as stack:

        async def start(*arguments, program=None, **settings):
            log = tmp_path / f"{arguments[0]}-{next(numbers)}.log"
            process = await Process(log, arguments, settings, program).start()
            stack.push_async_callback(process.stop)
            return process

        yield start


@pytest.fixture
def spawn_server(spawn, options):
    """Starts `wakeline serve`. The process has `url`, and `restart()` brings it back on the same port."""

    async def start(**settings):
        process = await spawn("serve", **options | settings)
        process.url = (await process.wait_for(r"listening on (\S+)"))[1]
        process.settings["port"] = process.url.rpartition(":")[2]

        async def restart():
            await process.start()
            await process.wait_for("listening on")

        process.restart = restart
        return process

    return start


@pytest.fixture
async def installed(spawn_server, options, http):
    """A server in a subprocess, and a client with an admin's key made by the CLI."""
    process = await spawn_server()
    made = json.loads((await cli("workspace", "create", "Test", "--json", **options)).out)
    return process, Api(http, process.url, made["apiKey"])
