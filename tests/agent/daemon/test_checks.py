"""The daemon's side of checks."""

import shutil

import pytest

from tests.support.needs import require
from tests.support.processes import cli
from tests.support.turns import said
from wakeline.agent.daemon.check_commands import parse_checks
from wakeline.agent.daemon.checks import CheckFailed, run_check
from wakeline.errors import BadRequest
from wakeline.workspace.sessions.queues import read_turns


def command(line, directory):
    return parse_checks([f"it={line}"], directory)["it"]


@pytest.mark.parametrize(
    ("line", "error"),
    [("echo no >&2; exit 3", "status 3. no"), ("head -c 70000 /dev/zero", "more than 64 KiB"), ("sleep 9", "within")],
)
async def test_a_failure_names_its_cause(tmp_path, line, error):
    with pytest.raises(CheckFailed, match=error):
        await run_check(command(line, tmp_path), tmp_path, timeout_s=0.3 if "sleep" in line else 30)


@pytest.mark.parametrize("pairs", [["disk"], ["a b=true"], ["a= "], ["a=true", " A =true"], ["a=echo 'x"]])
def test_a_bad_definition_is_refused(tmp_path, pairs):
    with pytest.raises(BadRequest):
        parse_checks(pairs, tmp_path)


@pytest.mark.parametrize(
    "line", ["./look", "sh -e look", "true && A=1 timeout 5 ./look | cat", ". ./look", "look", "cat data\n./look"]
)
async def test_a_changed_script_is_not_run(tmp_path, monkeypatch, line):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (script := tmp_path / "look").write_text("#!/bin/sh\necho one")
    script.chmod(0o755)
    (tmp_path / "data").write_text("1")
    pinned = command(line, tmp_path)
    (tmp_path / "data").write_text("22")
    assert pinned.changed_program() is None
    script.write_text("#!/bin/sh\necho another")
    with pytest.raises(CheckFailed, match="look has changed"):
        await run_check(pinned, tmp_path)


@pytest.mark.sqlite_only
async def test_a_daemon_runs_a_check_contained_and_wakes_for_its_news(admin, agent, server, spawn, options):
    require(shutil.which("bwrap"), "bubblewrap")
    line = f'look=echo "files: $(ls {options["data"]} 2>/dev/null | wc -l), key: ${{WAKELINE_API_KEY:-none}}"'
    await spawn("daemon", "--runner", "echo", check=line, url=server.url, api_key=agent.key, data=options["data"])
    add = ("schedule", "add", "agent", "Look", "--in-s", "0.01", "--check", "look", "--deliver-to", "chat:ops")
    made = await cli(*add, url=server.url, api_key=admin.key)
    assert made.status == 0, made.err
    await said(admin, 1)
    [schedule] = (await admin.get("/api/v1/schedules"))["schedules"]
    assert (schedule["status"], schedule["check_outcome"]) == ("done", "news")
    [turn] = await server.services.store.read(read_turns, [schedule["last_turn_uuid"]])
    assert turn.data["check"]["new"] == "files: 0, key: none"
