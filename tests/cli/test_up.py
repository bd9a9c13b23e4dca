import asyncio
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support.waiting import until

HANDLER = """
import os, pathlib, time

async def handle(turn):
    if turn.text == "stall":
        pathlib.Path("stalled").touch()
        while pathlib.Path("stalled").exists():
            time.sleep(0.01)
    if turn.text == "environment":
        return " ".join(name for name in os.environ if name.startswith("WAKELINE_"))
    return str(os.getpid())
"""


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_a_second_start_finds_what_the_first_made(up, wakeline, database_url):
    first = await up()
    assert first.link.startswith(f"{first.url}/sign-in/")
    await first.wait_for("--runner claude")
    assert await wakeline.out("send", "agent", "こんにちは") == "こんにちは\n"
    [key] = await wakeline.json("key", "list")
    assert await first.stop(signal.SIGINT) == 0

    await up()
    assert await wakeline.out("send", "Agent", "-", stdin="\ufeffagain\r\n") == "again\n"
    assert await wakeline.json("key", "list") == [key]
    assert len(await wakeline.json("workspace", "list", database_url=database_url)) == 1


@pytest.mark.postgres_only
async def test_instances_that_start_together_share_one_workspace_and_key(up, wakeline, database_url):
    await asyncio.gather(up(), up())
    assert len(await wakeline.json("workspace", "list", database_url=database_url)) == 1
    assert len(await wakeline.json("key", "list")) == 1
    assert "--database-url" in await wakeline.refusal("workspace", "create", "Lost")


@pytest.mark.sqlite_only
async def test_a_handler_cannot_stall_the_server_and_outlives_neither_it_nor_a_crash(up, wakeline, tmp_path, http):
    (tmp_path / "mine.py").write_text(HANDLER)
    process = await up("--handler", "mine:handle", secret_key="k" * 32)
    assert "--runner claude" not in process.log
    assert "SECRET_KEY" not in await wakeline.out("send", "agent", "environment")

    sending = asyncio.create_task(wakeline.out("send", "agent", "stall"))
    await until((tmp_path / "stalled").exists)
    async with http.get(f"{process.url}/readyz") as response:
        assert response.status == 200
    (tmp_path / "stalled").unlink()
    first_pid = int(await sending)

    os.kill(first_pid, signal.SIGKILL)
    second_pid = int(await wakeline.out("send", "agent", "who"))
    assert second_pid not in (first_pid, process.process.pid)
    await process.kill()
    await until(lambda: not is_running(second_pid))
    assert "Is it running?" in await wakeline.refusal("agent", "list")


@pytest.mark.sqlite_only
async def test_stopping_hands_the_running_turn_back_and_send_outlasts_the_restart(up, wakeline, tmp_path):
    process = await up("--", "sh", "-c", "touch started; sleep 600")
    sending = asyncio.create_task(wakeline.out("send", "agent", "hello"))
    await until((tmp_path / "started").exists)
    assert await process.stop() == 0

    await up("--", "echo", "done")
    assert await sending == "done\n"
    [turn] = await wakeline.json("turns", "list")
    assert [attempt["outcome"] for attempt in turn["attempts"]] == ["shutdown", "ended"]


@pytest.mark.sqlite_only
async def test_after_a_kill_in_mid_turn_the_next_start_goes_on_without_waiting_for_the_lease(up, wakeline, tmp_path):
    process = await up("--", "flock", "busy", "sh", "-c", "trap '' TERM; touch started; sleep 600")
    sending = asyncio.create_task(wakeline.out("send", "agent", "hello"))
    await until((tmp_path / "started").exists)
    await process.kill()

    await up("--", "sh", "-c", "flock -n busy echo alone || echo overlap")
    assert await asyncio.wait_for(sending, 30) == "alone\n"


@pytest.mark.sqlite_only
async def test_a_runner_that_cannot_start_ends_the_command(wakeline):
    error = await wakeline.refusal("up", "--port", "0", "--handler", "no_such_module:handle")
    assert "no_such_module" in error
    assert not (wakeline.data / "server.json").exists()


@pytest.mark.sqlite_only
async def test_a_restarted_gateway_takes_a_webhook_without_loading_what_it_does_not_use(up, wakeline, http, tmp_path):
    first = await up()
    config = '{ auth = "bearer", secret = "made-up", thread = "body.text + body.text" }'
    (tmp_path / "hook.toml").write_text(f'agents.agent.bindings.hook = {{ adapter = "webhook", config = {config} }}')
    changes = await wakeline.json("apply", tmp_path / "hook.toml")
    door = changes[-1]["webhook_urls"]["events"].removeprefix(first.url)
    await first.stop()

    # `-X`, unlike its variable, does not reach the daemon's process.
    second = await up(program=(sys.executable, "-X", "importtime", "-m", "wakeline"))
    async with http.post(second.url + door, json={"text": "hi"}, headers={"Authorization": "Bearer made-up"}) as answer:
        assert answer.status == 200
    imported = set(re.findall(r"\| +([\w.]+)", second.log))
    assert {"sqlalchemy", "cel"} <= imported
    assert not imported & {"aiohttp", "fastapi", "prometheus_client", "prompt_toolkit"}
    assert not imported & {"sqlalchemy.dialects.postgresql.base", "wakeline.agent.daemon.core", "wakeline.cli.doctor"}
