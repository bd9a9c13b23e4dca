"""Follows docs/how-to/run-as-a-service.md with a stand-in for systemctl, and plays systemd's part for the server."""

import asyncio
import os
import plistlib
import re
import shutil
import socket
from pathlib import Path

import aiohttp
import pytest

from tests.docs.pages import ROOT
from tests.support.needs import require
from tests.support.processes import WAKELINE, cli, environment
from tests.support.waiting import until
from wakeline.cli.service import launchd
from wakeline.cli.service.definition import Service

pytestmark = pytest.mark.sqlite_only

INSTALL, UNINSTALL = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/how-to/run-as-a-service.md").read_text())


@pytest.fixture
def shell(tmp_path):
    """Runs commands as a user whose systemctl, journalctl and loginctl only note their arguments."""
    (programs := tmp_path / "programs").mkdir()
    for name in ("systemctl", "journalctl", "loginctl"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\ntest "$2" != "$REFUSED"')
        (programs / name).chmod(0o755)
    variables = {"HOME": tmp_path, "XDG_CONFIG_HOME": None, "XDG_DATA_HOME": None, "REFUSED": "none"}
    variables["PATH"] = f"{programs}:{os.environ['PATH']}"
    return lambda block, **more: cli(f"cd {tmp_path}\n{block}", program=("bash", "-ec"), **variables | more)


async def test_a_service_is_installed_and_removed(shell, tmp_path):
    units, secrets = tmp_path / ".config/systemd/user", tmp_path / ".local/share/wakeline/wakeline.env"
    done = await shell(INSTALL, ANTHROPIC_API_KEY='made-up"$key', UNRELATED="other")
    assert done.status == 0, done.err
    assert "made-up" not in done.out + (units / "wakeline.service").read_text()
    assert 'ANTHROPIC_API_KEY="made-up\\"\\$key"' in secrets.read_text() and "UNRELATED" not in secrets.read_text()
    assert secrets.stat().st_mode & 0o077 == 0
    assert "ListenStream=127.0.0.1:8470" in (units / "wakeline.socket").read_text()
    analyze = require(shutil.which("systemd-analyze"), "systemd-analyze")
    checked = await cli("verify", "--man=no", units / "wakeline.service", program=(analyze,))
    assert (checked.status, [line for line in checked.err.splitlines() if "wakeline" in line]) == (0, [])

    again = await shell("""wakeline service install up -- sh -c 'echo "100% $HOME"'""")
    assert "The service loses ANTHROPIC_API_KEY." in again.err
    assert r'"echo \x22100%% $$HOME\x22"' in (units / "wakeline.service").read_text()
    assert "stop" not in (tmp_path / "calls").read_text()
    await shell("wakeline service install serve --data elsewhere")
    assert (secrets.exists(), (tmp_path / "elsewhere/wakeline.env").exists()) == (False, True)
    await shell("wakeline service install serve --host ::1 --port 9000")
    assert "stop wakeline.socket" in (tmp_path / "calls").read_text()
    assert "ListenStream=[::1]:9000" in (units / "wakeline.socket").read_text()

    assert (await shell(UNINSTALL)).status == 0
    assert (list(units.iterdir()), secrets.exists(), secrets.parent.exists()) == ([], False, True)


async def test_a_mistake_is_reported_before_anything_is_written(shell, tmp_path):
    for command, message in [
        ("install up --runer claude", "No such option"),
        ("install doctor", "up, serve or daemon"),
        ("install serve --database-url postgresql://me:hunter2@db/wakeline", "WAKELINE_ variable"),
        ("install --system up", "go together"),
        ("install --name ../other", "--name is"),
        ("status", "no such service"),
    ]:
        done = await shell(f"wakeline service {command}")
        assert done.status != 0 and message in done.err and "hunter2" not in done.err
    assert not (tmp_path / ".config").exists()
    assert "did not start" in (await shell("wakeline service install", REFUSED="restart")).err


def test_launchd_is_given_the_command_in_a_private_file(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(launchd, "run", lambda *command, **_: calls.append(command[1]))
    manager = launchd.Launchd("wakeline", system=False)
    manager.install(Service(["python", "up", "<&>"], tmp_path, {"KEY": "made-up"}, tmp_path, ("::1", 1), None))
    written = plistlib.loads((tmp_path / "Library/LaunchAgents/wakeline.plist").read_bytes())
    assert (written["ProgramArguments"][-1], written["EnvironmentVariables"]) == ("<&>", {"KEY": "made-up"})
    assert (manager.definition.stat().st_mode & 0o077, calls) == (0, ["bootout", "bootstrap"])


async def test_the_server_reports_to_systemd_and_a_restart_refuses_no_call(options, tmp_path):
    async def start():
        # As systemd does: the socket is descriptor 3, and LISTEN_PID is the server's own.
        script = f'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 </dev/null >>{tmp_path}/log 2>&1'
        variables = environment(**options, NOTIFY_SOCKET=tmp_path / "notify", WATCHDOG_USEC=200_000)
        started.append(
            await asyncio.create_subprocess_exec("sh", "-c", script, "sh", *WAKELINE, "up", stdin=held, env=variables)
        )
        await told("READY=1")

    async def told(state):
        async with asyncio.timeout(60):
            while await asyncio.get_running_loop().sock_recv(notify, 100) != state.encode():
                pass

    async def call_again_and_again():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
            while True:
                async with session.post(f"http://127.0.0.1:{held.getsockname()[1]}/api/projects", json={}) as answer:
                    statuses.append(answer.status)

    started, statuses = [], []
    with socket.create_server(("127.0.0.1", 0)) as held, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(tmp_path / "notify"))
        notify.setblocking(False)
        callers = [asyncio.create_task(call_again_and_again()) for _ in range(4)]
        try:
            await start()
            await told("WATCHDOG=1")
            started[0].terminate()
            await told("STOPPING=1")
            await started[0].wait()
            before = len(statuses)
            await start()
            await until(lambda: len(statuses) > before + 20)
            assert [it.done() for it in callers] == [False] * 4
        finally:
            for caller in callers:
                caller.cancel()
            await asyncio.gather(*callers, return_exceptions=True)
            started[-1].kill()
            await started[-1].wait()
    assert set(statuses) == {401}
    assert "sign-in/" not in Path(tmp_path / "log").read_text()
