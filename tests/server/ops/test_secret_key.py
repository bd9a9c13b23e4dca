"""`wakeline secret-key rotate`, as docs/how-to/rotate-the-secret-key.md tells it."""

import asyncio
import signal
import sys

import pytest

from tests.server.ops.support import set_up
from tests.support.processes import cli, environment
from wakeline.cli.bootstrap import ensure_agent
from wakeline.common.settings import Settings
from wakeline.errors import Refusal
from wakeline.server.lifecycle import run_server
from wakeline.server.ops.backup import back_up
from wakeline.server.ops.secret_key import rotate_secret_key

DOOR_SECRET = "a made-up secret"
OLD, NEW = "old" * 12, "new" * 12

# The real command, killed as it makes one call of a function.
KILLED = """
import os, pkgutil, signal, sys
from wakeline.cli.main import main

owner, name, calls = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
original = getattr(owner, name)

def counted(*arguments, **named):
    global calls
    if (calls := calls - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **named)

setattr(owner, name, counted)
sys.argv[1:] = ["secret-key", "rotate"]
main()
"""
BEFORE_THE_NEW_KEY_IS_SAVED = ("pathlib:Path", "replace", "2")
BETWEEN_TWO_CONFIGS = ("wakeline.workspace.identity.vault:Vault", "seal", "2")
AFTER_THE_COMMIT = ("pathlib:Path", "replace", "3")


class Installation:
    def __init__(self, options, http):
        self.options, self.http = options, http

    async def set_up(self):
        async with run_server(Settings(**self.options)) as server:
            self.admin, _ = await set_up(server, self.http)
            config = {"auth": "bearer", "secret": DOOR_SECRET}
            doors = [await self.admin.bind("webhook", name, config=config) for name in ("one", "two")]
            self.doors = [door["webhook_urls"]["events"].removeprefix(server.url) for door in doors]
            services = server.services
            self.daemon_key = await services.store.write(self.admin.workspace_id, ensure_agent, services.vault, "agent")
        return self

    @property
    def key(self):
        return (self.options["data"] / "secret.key").read_text()

    async def serve(self, **changed):
        """Checks that every secret still opens. Returns whether the key of `wakeline up`'s daemon does."""
        async with run_server(Settings(**self.options | changed)) as server:
            admin = self.admin.at(server.url)
            for door in self.doors:
                assert (await admin.with_key(DOOR_SECRET).call("POST", door, {})).status < 300
            assert (await admin.get("/api/v1/me"))["type"] == "user"
            return (await admin.with_key(self.daemon_key).call("GET", "/api/v1/me")).status == 200

    async def rotate_and_die(self, moment):
        arguments = (sys.executable, "-c", KILLED, *moment)
        process = await asyncio.create_subprocess_exec(*arguments, env=environment(**self.options))
        assert await process.wait() == -signal.SIGKILL


@pytest.fixture
async def installation(options, http):
    return await Installation(options, http).set_up()


async def test_secrets_open_with_the_new_key_alone(installation, options):
    old_key = installation.key
    rotated = await cli("secret-key", "rotate", **options)
    assert "Configs encrypted anew: 4" in rotated.out, rotated.err
    assert installation.key != old_key and installation.key.strip() not in rotated.out
    assert [path.stat().st_mode & 0o777 for path in options["data"].glob("secret.key*")] == [0o600]
    assert not await installation.serve()
    with pytest.raises(Refusal, match="another secret key"):
        await installation.serve(secret_key=old_key)


async def test_a_running_server_is_refused(server, options):
    refused = await cli("secret-key", "rotate", **options)
    assert refused.status == 1 and "Stop" in refused.err


@pytest.mark.sqlite_only
async def test_a_kill_loses_nothing(installation, options, tmp_path):
    old_key = installation.key
    for moment in (BEFORE_THE_NEW_KEY_IS_SAVED, BETWEEN_TWO_CONFIGS):
        await installation.rotate_and_die(moment)
        assert await installation.serve() and installation.key == old_key

    await installation.rotate_and_die(AFTER_THE_COMMIT)
    assert installation.key == old_key
    back_up(Settings(**options), tmp_path / "backup.db")
    await installation.rotate_and_die(BETWEEN_TWO_CONFIGS)
    await installation.rotate_and_die(AFTER_THE_COMMIT)
    before_the_start = installation.key
    assert not await installation.serve()
    assert installation.key not in (old_key, before_the_start)


@pytest.mark.sqlite_only
@pytest.mark.settings(secret_key=OLD)
async def test_a_key_in_a_variable(installation, options):
    for new_key, cause in [(None, "WAKELINE_NEW_SECRET_KEY"), (OLD, "in use"), ("short", "at least 32")]:
        with pytest.raises(Refusal, match=cause):
            rotate_secret_key(Settings(**options), new_key)
    for _ in range(2):
        assert (await cli("secret-key", "rotate", **options, new_secret_key=f"{NEW}\r")).status == 0
    assert not await installation.serve(secret_key=NEW)
    assert list(options["data"].glob("secret.key*")) == []
