"""The real Claude Code and Codex programs, and an agent on the ACP SDK, each against a fake model API."""

import asyncio
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.agent.daemon.coder import only
from tests.agent.daemon.support import alive, commit, descendants
from tests.fakes import models
from tests.fakes.models import Mcp, OutOfQuota, Say, Shell, WriteFile
from tests.fakes.slack import DM
from tests.support.turns import travel
from tests.support.waiting import until

__all__ = ["travel"]
pytestmark = pytest.mark.sqlite_only


async def test_it_answers_resumes_and_starts_afresh_when_its_conversation_is_gone(coder, desk):
    await coder.start("--allow-tool", coder.shell_tool, "--keep-warm", "0")
    await coder.ask("My name is Sam", Shell("true"), Say("Hello, Sam"))
    await desk.hears("Hello, Sam")
    await desk.has_turns("ended", 1)

    await coder.ask("What is my name?", Say("Still Sam"))
    await desk.hears("Still Sam")
    # Had the second prompt repeated the history, the first message would be there twice.
    assert coder.model.last_input.count("My name is Sam") == 1
    second, first = [turn["usage"] for turn in await desk.has_turns("ended", 2)]
    assert (first["input_tokens"], first["output_tokens"]) == (2 * models.INPUT_TOKENS, 2 * models.OUTPUT_TOKENS)
    assert (second["input_tokens"], second["output_tokens"]) == (models.INPUT_TOKENS, models.OUTPUT_TOKENS)
    if coder.name != "codex":
        assert first["cost_usd"] == pytest.approx(2 * second["cost_usd"])

    shutil.rmtree(desk.home / {"claude": ".claude/projects", "codex": ".codex", "acp": ".acp"}[coder.name])
    coder.model.environment(desk.home)  # Codex's settings went with its conversations.
    await coder.ask("And now?", Say("Sam again"))
    await desk.hears("Sam again")
    assert coder.model.last_input.count("My name is Sam") == 1


async def test_it_uses_wakelines_tools_unasked_and_other_tools_only_when_allowed(coder, desk):
    await coder.start()
    steps = Mcp("send_message", {"text": "On it"}), Shell("env > allowed"), WriteFile(f"{coder.work}/denied", "secret")
    await coder.ask("Get to work", *steps, Say("Done"))
    await desk.hears("On it")
    card = await desk.card("env > allowed")
    assert not list(coder.work.iterdir())
    await desk.slack.press(card, "Allow", channel=DM)
    # The progress message names the file too.
    [card] = await until(lambda: [it.id for it in desk.slack.delivered if "denied" in it.text and "Allow" in it.text])
    await desk.slack.press(card, "Deny", channel=DM)
    await desk.hears("Done")
    assert [path.name for path in coder.work.iterdir()] == ["allowed"]
    assert desk.key not in (coder.work / "allowed").read_text()


@only("claude")
async def test_no_answer_in_time_denies(coder, desk):
    await coder.start("--approval-timeout-s", "0.2")
    await coder.ask("Get to work", Shell("touch made"), Say("Gave up"))
    await desk.hears("Gave up")
    assert "not approved" in coder.model.last_input
    assert not (coder.work / "made").exists()


async def test_it_obeys_stop_and_no_command_line_shows_the_token(coder, desk):
    daemon = await coder.start("--allow-tool", coder.shell_tool)
    await coder.ask(
        "Take your time", Shell("env > env; touch started; exec sleep 600"), Say("Too late", asyncio.Event())
    )
    await until((coder.work / "started").exists)
    await until(lambda: any("Running `" in text and "sleep 600`" in text for text in desk.heard))
    processes = descendants(daemon.process.pid)
    [token] = re.findall("WAKELINE_TURN_TOKEN=(.+)", (coder.work / "env").read_text())
    assert any("600" in command for command in processes.values())
    assert not any(token in command for command in processes.values())

    await desk.slack.say("!stop")
    await desk.has_turns("interrupted", 1)
    assert not any(map(alive, processes))
    coder.model.script.clear()
    await coder.ask("Something else", Say("Gladly"))
    await desk.hears("Gladly")


async def test_it_obeys_stop_while_it_waits_for_an_approval(coder, desk):
    daemon = await coder.start()
    await coder.ask("Get to work", Shell("touch made"))
    await desk.card("touch made")
    await desk.slack.say("!stop")
    await desk.has_turns("interrupted", 1)
    assert not descendants(daemon.process.pid)
    assert not (coder.work / "made").exists()
    assert "Traceback" not in daemon.log


async def test_a_killed_daemon_takes_it_along(coder, desk):
    daemon = await coder.start("--allow-tool", coder.shell_tool)
    await coder.ask("Take your time", Shell("touch started; exec sleep 600"), Say("Too late", asyncio.Event()))
    await until((coder.work / "started").exists)
    processes = descendants(daemon.process.pid)
    daemon.process.kill()
    await until(lambda: not any(map(alive, processes)))


@only("claude", "codex")
async def test_steering_reaches_the_running_turn(coder, desk):
    await coder.start()
    steered = asyncio.Event()
    await coder.ask("Paint it", Say("Painted it blue", after=steered), Say("Painted it red"))
    await until(lambda: coder.model.requests)
    await desk.slack.say("!steer Make it red")
    await desk.has_turns("merged", 1)
    steered.set()
    await until(lambda: any("Painted it red" in text for text in desk.heard))
    await desk.has_turns("ended", 1)
    assert "Make it red" in coder.model.last_input
    assert len(await desk.turns("ended")) == 1


@pytest.mark.parametrize(("problem", "advice"), [("login", "not logged in"), ("quota", "quota is spent")])
async def test_a_login_or_quota_failure_pauses_until_it_is_mended(coder, desk, problem, advice):
    if problem == "login":
        coder.model.key = "another key"
    await coder.start("--pause-s", "0.3")
    await coder.ask("Hello", OutOfQuota(), Say("Back again"))
    [notice] = await until(desk.notices)
    assert advice in notice
    coder.model.key = models.KEY
    coder.model.script.popleft()
    await desk.hears("Back again")
    await desk.has_turns("ended", 1)
    assert [turn["attempt"] for turn in await desk.turns("ended")] == [1]


async def test_a_message_of_two_mebibytes_from_the_program_does_not_break_the_turn(coder, desk):
    await coder.start("--allow-tool", "Write", "--allow-tool", "apply_patch", "--allow-tool", "edit")
    await coder.ask("Write a lot", WriteFile(f"{coder.work}/big", "x" * (2 << 20)), Say("Written"), Say("Written"))
    await desk.hears("Written")
    assert (coder.work / "big").stat().st_size >= 2 << 20


@only("claude")
async def test_a_path_in_a_message_is_not_read_for_its_sender(coder, desk):
    (desk.home / "private").write_text("the combination")
    await coder.start()
    await coder.ask(f"Look at @{desk.home}/private please", Say("No"))
    await desk.hears("No")
    assert "the combination" not in json.dumps(coder.model.requests)


@only("codex")
@pytest.mark.parametrize(("flags", "at_once"), [([], 1), (["--worktree"], 2)])
async def test_a_directory_has_one_turn_at_a_time_unless_each_gets_a_worktree(coder, desk, flags, at_once):
    (coder.work / "README").touch()
    commit(coder.work)
    release = asyncio.Event()
    coder.model.script.extend([Say("Done", after=release)] * 2)
    for text in ("one", "two"):
        await desk.post_fact(text)
    await coder.start(*flags)
    await until(lambda: len(coder.model.requests) >= at_once)
    assert len(await desk.turns("running")) == at_once
    release.set()
    await desk.has_turns("ended", 2)


@only("codex")
@pytest.mark.parametrize("bubblewrap", ["installed", "missing", "refused"])
async def test_codex_keeps_its_own_sandbox_inside_the_daemons_unless_that_is_landlock(
    coder, desk, options, bubblewrap, refusing_bubblewrap
):
    path = {"installed": os.defpath, "missing": str(coder.work), "refused": refusing_bubblewrap}[bubblewrap]
    daemon = await coder.start("--allow-tool", "shell", "--allow-tool", "apply_patch", PATH=path)
    look = f"/bin/grep Seccomp_filters: /proc/self/status > seen; /bin/cat {options['data']}/secret.key >> seen; true"
    await coder.ask("Look", Shell(look), WriteFile(f"{coder.work}/written", "text"), Say("Looked"))
    await desk.hears("Looked")
    assert ("Landlock contains" in daemon.log) == (bubblewrap == "refused")
    # Codex's sandbox adds a system call filter, and the key adds nothing to the file.
    [_, filters] = (coder.work / "seen").read_text().split()
    assert (f"Seccomp_filters:\t{filters}\n" in Path("/proc/self/status").read_text()) == (bubblewrap == "refused")
    assert (coder.work / "written").read_text().strip() == "text"


async def test_a_follow_up_and_its_file_reach_the_running_turn_where_the_agent_can_take_them(coder, desk):
    await coder.start()
    written = asyncio.Event()
    await coder.ask("Paint it", Say("Painted it blue", after=written), Say("Painted it red"))
    await until(lambda: coder.model.requests)
    await desk.slack.share("colour.txt", b"red")
    if coder.name != "acp":
        path = await until(lambda: next((it for it in desk.home.rglob("1-colour.txt") if it.read_bytes()), None))
        assert path.read_bytes() == b"red"
    written.set()
    await until(lambda: any("Painted it red" in text for text in desk.heard))
    await desk.has_turns("ended", 2 if coder.name == "acp" else 1)
    assert "1-colour.txt" in coder.model.last_input
    assert len(await desk.turns("ended")) == (2 if coder.name == "acp" else 1)


async def test_a_second_part_restarts_the_turn_and_both_get_one_answer(coder, desk, travel):
    await desk.admin.request("PATCH", "/api/v1/agents/agent/signal-bindings/chat", json={"settle_ms": None})
    await coder.start(WAKELINE_SWEEP_S="0.2")
    await travel(0)
    await coder.ask("Is this true?", Say("Is what true?", after=asyncio.Event()), Say("No, it is rock"))
    await until(lambda: coder.model.requests)
    await desk.slack.say("The moon is cheese")
    await desk.has_turns("pending", 2)
    await travel(1)
    [turn] = await desk.has_turns("ended", 1)
    replies = (await desk.admin.request("GET", "/api/v1/outbox"))["outbox"]
    assert [row["text"] for row in replies if row["purpose"] == "reply"] == ["No, it is rock"]
    assert "Is this true?" in coder.model.last_input and "The moon is cheese" in coder.model.last_input
    assert turn["attempt"] == 2
