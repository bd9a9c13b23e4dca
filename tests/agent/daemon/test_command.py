"""The plain-command runner and its supervisor, with real processes."""

import asyncio
import json
import sys

import pytest

from tests.agent.daemon.support import alive, pids_in
from tests.support.waiting import until
from wakeline.agent.runner import TurnFailed, reply_text
from wakeline.agent.runners import command
from wakeline.agent.runners.command import CommandRunner
from wakeline.testing.turn import FakeTurn


async def run(script, directory, prompt="hello"):
    turn = FakeTurn(prompt)
    turn.directory = directory
    return await CommandRunner(["sh", "-c", script]).run(turn)


async def test_a_long_line_passes_both_ways(tmp_path):
    line = "語" * (1 << 20)
    assert await run("cat", tmp_path, line) == line


async def test_a_command_need_not_read_its_prompt(tmp_path):
    assert await run(r"printf 'a\r\n\377'", tmp_path, "x" * (1 << 20)) == "a\n\ufffd"


async def test_a_slow_commands_drafts_never_end_inside_a_character_or_a_line_end(tmp_path):
    turn = FakeTurn()
    turn.directory = tmp_path
    turn.on_draft = lambda text: (turn.drafts.append(text), (tmp_path / str(len(turn.drafts))).touch())
    shown = "; until [ -e {} ]; do sleep 0.02; done; ".format
    script = rf"printf '\357\273\277a\350\252'{shown(1)}printf '\236\r'{shown(2)}printf '\nb'"
    assert reply_text(await CommandRunner(["sh", "-c", script]).run(turn)) == "a語\nb"
    assert [reply_text(draft) for draft in turn.drafts] == ["a", "a語", "a語\nb"]
    assert not any("\r" in draft for draft in turn.drafts)


async def test_a_quick_command_shows_no_draft(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_STREAM_AFTER_S", 600)
    turn = FakeTurn()
    turn.directory = tmp_path
    assert (await CommandRunner(["echo", "hi"]).run(turn), turn.drafts) == ("hi\n", [])


async def test_a_command_sees_its_turn_and_no_other_wakeline_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("WAKELINE_API_KEY", "cho_secret")
    monkeypatch.setenv("WAKELINE_DATABASE_URL", "secret")
    monkeypatch.setenv("OTHER", "kept")
    names = {line.partition("=")[0] for line in (await run("env", tmp_path)).splitlines()}
    assert "OTHER" in names
    assert {name[9:] for name in names if name.startswith("WAKELINE_")} == {"URL", "TURN_TOKEN", "TURN_FILE"}
    described = json.loads(await run('cat "$WAKELINE_TURN_FILE"', tmp_path))
    assert described["text"] == described["events"][0]["data"]["entry"]["text"] == "hello"


async def test_a_failure_names_the_status_and_the_end_of_stderr(tmp_path):
    with pytest.raises(TurnFailed, match=r"status 3\. out of tea"):
        await run("echo partial; echo out of tea >&2; exit 3", tmp_path)


async def test_endless_output_is_cut_off(tmp_path):
    with pytest.raises(TurnFailed, match="more than 16 MiB"):
        await run("yes", tmp_path)


async def test_a_background_process_neither_delays_the_reply_nor_outlives_it(tmp_path):
    assert not alive(int(await run("sleep 600 & echo $!", tmp_path)))


async def test_cancelling_ends_even_a_detached_process_that_ignores_sigterm(tmp_path):
    stubborn = (
        "import os, signal, time; os.setsid(); signal.signal(15, signal.SIG_IGN); print(os.getpid()); time.sleep(600)"
    )
    task = asyncio.create_task(run(f"{sys.executable} -uc '{stubborn}' > pids & wait", tmp_path))
    [pid] = await until(lambda: pids_in(tmp_path / "pids"))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not alive(pid)
