"""A full disk refuses writes with 503, keeps what it acknowledged, and works again once there is room."""

import os
import resource
import secrets
import shutil
import subprocess
import sys
import tempfile

import psycopg
import pytest

from tests.server.ops.support import status_reaches
from tests.support.api import direct_message
from tests.support.needs import require
from tests.support.postgres import find_programs
from tests.support.worker import connect, texts

FACTS = "/api/v1/agents/agent/signals/chat"
_OWN_MOUNTS = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]


async def outlives_a_full_disk(installed, fill, make_room):
    process, admin = installed
    agent = await admin.add_agent()
    await admin.bind()
    facts = [direct_message(secrets.token_hex(10_000)) for _ in range(1000)]
    await admin.signal(facts[0])
    await admin.get("/readyz")

    fill()
    refused = 1
    while (answer := await admin.call("POST", FACTS, facts[refused])).status == 200:
        refused += 1
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1") and "full" in answer.error["message"]
    assert len((await admin.get("/api/v1/turns", limit=500))["turns"]) == refused
    unready = await admin.call("GET", "/readyz")
    assert unready.status == 503 and "Writes fail" in unready.error["message"]

    make_room()
    await status_reaches(admin, "/readyz", 200)
    statuses = [(await admin.signal(fact))["status"] for fact in facts[: refused + 1]]
    assert statuses == ["duplicate"] * refused + ["accepted"]
    assert "Traceback" not in process.log

    await process.kill()
    await process.restart()
    seen = []
    async with connect(agent) as worker:
        while await worker.pending():
            seen += texts(await worker.answer("Done"))
    assert seen == [fact["entry"]["text"] for fact in facts[: refused + 1]]
    await admin.outbox(1)


@pytest.mark.sqlite_only
async def test_files_that_may_not_grow(installed):
    def limit_files(size):
        resource.prlimit(installed[0].process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    await outlives_a_full_disk(installed, lambda: limit_files(2 << 20), lambda: limit_files(resource.RLIM_INFINITY))


def test_a_file_system_with_no_space_left(engine, request):
    """Runs `on_a_small_disk` in a process that has a small file system of its own for the database and the logs."""
    require(engine == "sqlite" or find_programs(), "PostgreSQL")
    # Not under `tmp_path`, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory() as folder:
        mounted = [*_OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs -o size=200m small "$0" && exec "$@"', folder]
        require(subprocess.run([*mounted, "true"], capture_output=True).returncode == 0, "A private mount")
        options = ["-p", "no:cacheprovider", "--capture=sys", "--tb=short", "-o", "python_functions=on_a_small_disk"]
        ran = subprocess.run(
            [*mounted, sys.executable, "-m", "pytest", *options, f"{__file__}::on_a_small_disk[{engine}]"],
            env=os.environ | {"TMPDIR": folder, "SMALL_DISK": folder},
            cwd=request.config.rootpath,
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0 and "1 passed" in ran.stdout, ran.stdout + ran.stderr


async def on_a_small_disk(installed, engine, database_url):
    disk = os.environ["SMALL_DISK"]
    if engine == "postgres":
        # PostgreSQL itself exits if it cannot add a segment to its log, so it is given a new one to write to.
        with psycopg.connect(database_url) as database:
            database.execute("SELECT pg_switch_wal(), pg_logical_emit_message(true, 'test', '')")
    with tempfile.TemporaryFile(dir=disk) as ballast:

        def fill():
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free - (1 << 20))

        await outlives_a_full_disk(installed, fill, ballast.close)
