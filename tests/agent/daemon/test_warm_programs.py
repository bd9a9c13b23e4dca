"""Coding agents' programs that stay alive between turns."""

import asyncio
import json
import os
import signal

import aiohttp
import pytest

from tests.agent.daemon.coder import only
from tests.agent.daemon.proxy import Proxy
from tests.agent.daemon.support import alive, commit, descendants
from tests.fakes import models
from tests.fakes.models import Mcp, Say, Shell, Tool
from tests.support.waiting import until
from wakeline.agent.runners.activity import Activity, PlanStep
from wakeline.agent.runners.pool import Limits, Pool
from wakeline.agent.runners.program import Setup
from wakeline.agent.turn import Turn
from wakeline.common.clock import DAY
from wakeline.pipeline.turns.attempts import LEASE_LOST, TIMED_OUT
from wakeline.pipeline.turns.leases import expire_leases
from wakeline.store.schema.turns import turns
from wakeline.workspace.sessions.queues import read_turns

pytestmark = pytest.mark.sqlite_only

LIMITS = Limits(8, check_every_s=0.05)


@pytest.fixture
def lent(monkeypatch):
    """The program of each turn, as the pool picked it."""
    programs, take = [], Pool._take

    async def noting(*arguments):
        programs.append(await take(*arguments))
        return programs[-1]

    monkeypatch.setattr(Pool, "_take", noting)
    return programs


@pytest.fixture
def spares(monkeypatch):
    """The pool's spare, each time that the pool has made sure of one."""
    seen, start_spare = [], Pool._start_spare
    monkeypatch.setattr(Pool, "_start_spare", lambda pool: (start_spare(pool), seen.append(pool._spare)))
    return seen


def supervisors():
    return {pid for pid, command in descendants(os.getpid()).items() if "supervisor.py" in command and alive(pid)}


async def exchange(coder, desk, text, *steps):
    await coder.ask(text, *steps, Say(f"Answer to {text}"))
    await answered(desk, f"Answer to {text}")


async def answered(desk, text):
    await desk.hears(text)
    await until(lambda: no_turn_runs(desk))  # A draft shows the text before the turn has ended.


async def no_turn_runs(desk):
    return not await desk.turns("running")


async def statuses(variables):
    """How a turn's route, an MCP tool and a route for the agent's key answer a program's own token."""
    url, call = variables["WAKELINE_URL"], {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {variables['WAKELINE_TURN_TOKEN']}"}) as http:
        requests = (
            http.post(f"{url}/api/v1/turn/messages", json={"text": "Out of turn"}),
            http.post(f"{url}/api/mcp", json=call | {"params": {"name": "chorus_checkin"}}),
            http.get(f"{url}/api/daemon/pending-turns"),
        )
        return [(await request).status for request in requests]


async def test_a_spare_serves_a_conversations_turns_with_each_turns_own_authority(coder, desk, lent):
    async with coder.serving(LIMITS, coder.shell_tool):
        [spare] = await until(supervisors)
        await exchange(coder, desk, "one", Shell("env > env"))
        variables = dict(line.partition("=")[::2] for line in (coder.work / "env").read_text().splitlines())
        assert await statuses(variables) == [401] * 3
        assert not os.path.exists(variables["WAKELINE_TURN_FILE"])

        # Codex's sandbox has no network, so its shell cannot reach the gateway.
        send = "true" if coder.name == "codex" else "wakeline turn send 'From the shell'"
        steps = Mcp("send_message", {"text": "By MCP"}), Shell(f"cp $WAKELINE_TURN_FILE turn.json; {send}")
        await exchange(coder, desk, "two", *steps)
        assert [program.pid for program in lent] == [spare, spare]
        assert "By MCP" in desk.heard
        assert ("From the shell" in desk.heard) == (coder.name != "codex")
        assert json.loads((coder.work / "turn.json").read_text())["text"] == "two"
        second, first = [turn["usage"] for turn in await desk.has_turns("ended", 2)]
        assert [first["input_tokens"], second["input_tokens"]] == [2 * models.INPUT_TOKENS, 3 * models.INPUT_TOKENS]
        if coder.name != "codex":
            assert second["cost_usd"] == pytest.approx(1.5 * first["cost_usd"])

        await desk.slack.say("!new")
        await exchange(coder, desk, "three")
        assert "Answer to one" not in coder.model.last_input
        await until(lambda: not alive(spare))
    assert not supervisors()


@only("claude", "codex")
async def test_a_spare_does_not_contact_the_models_api(coder, spares):
    coder.model.websockets = True
    async with coder.serving(LIMITS):
        await until(lambda: spares)
        await spares[0].program.starting
        checks = len(spares)
        await until(lambda: len(spares) > checks + 10)
    assert set(spares) == {spares[0]}
    assert coder.model.requests == coder.model.other_requests == []


async def test_what_a_turn_leaves_running_has_ended_by_its_reply_and_the_conversation_resumes(coder, desk, monkeypatch):
    drafts = []
    monkeypatch.setattr(Turn, "draft", lambda _, text: drafts.append(text))
    async with coder.serving(LIMITS, coder.shell_tool):
        # Codex's sandbox ends a command's processes with it, but Codex leaves a slow command running.
        slow = Tool("exec_command", {"cmd": "sleep 654", "login": False, "yield_time_ms": 250})
        leave = slow if coder.name == "codex" else Shell("setsid sleep 654 > /dev/null 2>&1 &")
        release = asyncio.Event()
        await coder.ask("My name is Sam", leave, Say("Hello, Sam", after=release))
        left = await until(lambda: [pid for pid, it in descendants(os.getpid()).items() if it == "sleep\x00654\x00"])
        release.set()
        await desk.hears("Hello, Sam")
        assert not any(map(alive, left))

        drafts.clear()
        await coder.ask("Who am I?", Shell("true", narration="Looking"), Say("Still Sam", thinking="Hmm", seconds=0.01))
        await desk.hears("Still Sam")
        assert coder.model.last_input.count("My name is Sam") == 1
        by_word, by_chunk = ["Looking", "", "Still ", "Still Sam"], ["Lo", "Looking", "", "St", "Still Sam"]
        assert drafts == (by_chunk if coder.name == "acp" else by_word)


@only("claude")
async def test_a_subagents_text_and_thinking_stay_out_of_the_draft(coder, desk, monkeypatch):
    drafts = []
    monkeypatch.setattr(Turn, "draft", lambda _, text: drafts.append(text))
    delegate = Tool("Agent", {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"})
    async with coder.serving(Limits(0), "Agent", "Task"):
        await exchange(coder, desk, "one", delegate, Say("The subagent's findings", thinking="Hmm", seconds=0.01))
    assert "The subagent's findings" in coder.model.last_input
    assert drafts == ["Answer to one"]


@only("claude")
@pytest.mark.settings(turn_backoff_s=0.01)
@pytest.mark.parametrize("outcome", [TIMED_OUT, LEASE_LOST])
async def test_an_attempt_that_runs_out_ends_its_warm_program_and_command(coder, desk, lent, outcome):
    def run_out(tx, turn_id):
        [turn] = read_turns(tx, [turn_id])
        started_at = turn.started_at - (DAY if outcome == TIMED_OUT else 0)
        tx.update(turns, [{"id": turn_id, "started_at": started_at, "lease_until": tx.now - 1}])
        expire_leases(tx, [turn_id])

    store = desk.gateway.services.store
    async with coder.serving(LIMITS, coder.shell_tool, lease_s=3):
        await exchange(coder, desk, "one")
        await coder.ask("two", Shell("sleep 655"), Say("Tried again"))
        left = await until(lambda: [pid for pid, it in descendants(os.getpid()).items() if it == "sleep\x00655\x00"])
        assert lent[0] is lent[1]
        [running] = await desk.turns("running")
        [turn] = await store.read(read_turns, [running["uuid"]])
        await store.write(turn.workspace_id, run_out, turn.id)
        await until(lambda: not any(map(alive, [*left, lent[1].pid])))
        await answered(desk, "Tried again")
    [turn] = await store.read(read_turns, [turn.id])
    assert [attempt["outcome"] for attempt in turn.attempts] == [outcome, "ended"]
    assert "Answer to one" in coder.model.last_input


@only("claude", "acp")
async def test_a_program_killed_between_turns_resumes_with_its_history_and_cost(coder, desk, lent):
    async with coder.serving(LIMITS, coder.shell_tool):
        await exchange(coder, desk, "one")
        for pid in descendants(lent[0].pid):
            os.kill(pid, signal.SIGKILL)
        await until(lambda: not alive(lent[0].pid))
        await exchange(coder, desk, "two", Shell("true"))
    assert coder.name == "acp" or "Answer to one" in coder.model.last_input
    second, first = await desk.turns("ended")
    assert second["attempt"] == 1
    assert second["usage"]["cost_usd"] == pytest.approx(2 * first["usage"]["cost_usd"])


@only("claude")
async def test_a_warm_program_reads_each_turns_attachments_and_new_instructions_start_another(coder, desk, lent):
    async with coder.serving(LIMITS):
        await exchange(coder, desk, "one")
        release = asyncio.Event()
        coder.model.script.extend([read := Tool("Read", {}, after=release), Say("Read it")])
        await desk.slack.share("notes.txt", b"the combination")
        await until(lambda: len(coder.model.requests) == 2)
        [path] = lent[0].attachments.glob("*/1-notes.txt")
        assert str(path) in coder.model.last_input
        read.arguments["file_path"] = str(path)
        release.set()
        await answered(desk, "Read it")
        assert "the combination" in coder.model.last_input
        assert not list(lent[0].attachments.iterdir())

        (coder.work / "CLAUDE.md").write_text("Answer in French")
        await exchange(coder, desk, "three")
        assert "Answer in French" in json.dumps(coder.model.requests[-1])
        assert lent[0] is lent[1] is not lent[2]


@only("claude")
async def test_a_new_conversation_knows_the_directory_as_the_last_turn_left_it(coder, desk, spares):
    (rules := coder.work / ".claude" / "rules").mkdir(parents=True)
    async with coder.serving(LIMITS, "Bash"):
        await exchange(coder, desk, "one")
        await spares[-1].program.starting
        await exchange(coder, desk, "two", Shell(f"echo Answer in French > {rules}/language.md"))
        await desk.post_fact("Hello")
        await desk.has_turns("ended", 3)
    assert "Answer in French" in json.dumps(coder.model.requests[-1])


@only("acp")
async def test_a_program_is_not_reused_once_its_conversation_directory_or_tools_have_changed(coder, desk, lent):
    (other := desk.home / "other").mkdir()
    async with Proxy(desk.url) as proxy, coder.serving(LIMITS, url=proxy.url, cwd=[f"a={coder.work}", f"b={other}"]):
        await exchange(coder, desk, "one")
        async with proxy.down(), coder.serving(Limits(0)):
            await exchange(coder, desk, "said elsewhere")
        await exchange(coder, desk, "three")
        assert "said elsewhere" in coder.model.last_input

        await desk.admin.request("PATCH", "/api/v1/agents/agent/signal-bindings/chat", json={"board_access": True})
        await exchange(coder, desk, "four")
        await desk.slack.say("!cwd b")
        await exchange(coder, desk, "five")
        assert len(set(lent)) == 5
        assert lent[-1].setup == Setup(other, board_access=True)


@only("acp")
@pytest.mark.parametrize(
    ("limits", "kept"),
    [({"conversations": 1}, [False, True]), ({"memory_bytes": 1}, [False, False]), ({"idle_s": 0.3}, [False, False])],
)
async def test_idle_programs_are_bounded(coder, desk, lent, limits, kept):
    (coder.work / "README").touch()
    commit(coder.work)
    async with coder.serving(Limits(**vars(LIMITS) | limits), worktree=True):
        for number, text in enumerate(("one", "two"), start=1):
            await desk.post_fact(text)
            await desk.has_turns("ended", number)
        await until(lambda: [alive(program.pid) for program in lent] == kept)


@only("codex")
async def test_a_waiting_approval_stalls_no_other_session(coder, desk):
    (coder.work / "README").touch()
    commit(coder.work)
    async with coder.serving(LIMITS, worktree=True):
        await coder.ask("Get to work", Shell("touch made"), Say("The other session's answer"))
        await desk.card("touch made")
        await desk.post_fact("Meanwhile")
        await desk.has_turns("ended", 1)
        assert len(await desk.turns("running")) == 1


async def test_a_plan_reaches_the_progress(coder, desk, monkeypatch):
    plans = []
    monkeypatch.setattr(Activity, "plan_changed", lambda _, steps: plans.append(steps))
    steps = {
        "claude": [
            Tool("TaskCreate", {"subject": "Look", "description": "Look around"}),
            Tool("TaskUpdate", {"taskId": "1", "status": "in_progress"}),
        ],
        "codex": [Tool("update_plan", {"plan": [{"step": "Look", "status": "in_progress"}]})],
        "acp": [Tool("plan", {"entries": [{"content": "Look", "status": "in_progress", "priority": "high"}]})],
    }
    async with coder.serving(Limits(0)):
        await exchange(coder, desk, "one", *steps[coder.name])
    assert plans[-1:] == [[PlanStep("Look", "in_progress")]]


async def test_a_preview_lists_a_turns_tools_and_runs_none(desk):
    async def call(preview, method, **params):
        headers = {"Accept": "application/json, text/event-stream", "Wakeline-Tools-Preview": preview}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {desk.key}", **headers}) as http:
            return (await (await http.post(f"{desk.url}/api/mcp", json=message)).json())["result"]

    plain, board = [{tool["name"] for tool in (await call(it, "tools/list"))["tools"]} for it in ("turn", "board")]
    assert "send_message" in plain
    assert plain < board
    assert (await call("board", "tools/call", name="chorus_checkin"))["isError"]
