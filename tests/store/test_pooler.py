"""The gateway behind a real PgBouncer."""

import asyncio
import os
import shutil
import socket

import pytest

from tests.support.needs import require
from tests.support.postgres import free_port
from tests.support.processes import cli
from tests.support.waiting import until

pytestmark = pytest.mark.postgres_only


@pytest.fixture
async def pooled_url(request, postgres, database_url):
    program, port = require(shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "PgBouncer"), free_port()
    settings = postgres.folder / f"pgbouncer-{port}.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {request.param}\n"
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    user = ["--user", "postgres"] if os.geteuid() == 0 else []
    pooler = await asyncio.create_subprocess_exec(program, "--quiet", *user, settings)
    try:
        await until(listening)
        yield database_url.replace(f":{postgres.port}/", f":{port}/")
    finally:
        pooler.kill()
        await pooler.wait()


@pytest.mark.parametrize("pooled_url", ["session"], indirect=True)
async def test_session_mode_works_across_a_restart(spawn, options, pooled_url):
    for text in ("first", "second"):
        up = await spawn("up", **options | {"database_url": pooled_url})
        await up.wait_for("listening on")
        assert (await cli("send", "agent", text, data=options["data"])).out == f"{text}\n"
        assert await up.stop() == 0


@pytest.mark.parametrize("pooled_url", ["transaction"], indirect=True)
async def test_transaction_mode_is_refused(options, pooled_url):
    refused = await cli("serve", **options | {"database_url": pooled_url})
    assert refused.status == 1 and "transaction mode" in refused.err
