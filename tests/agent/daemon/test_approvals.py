"""Grants, reasons, modes, models, questions and plans, with the real Claude Code and Codex, and an ACP agent.

The first two tests follow docs/how-to/approve-an-agents-work.md.
"""

import json
import re
from dataclasses import replace

import pytest

from tests.agent.daemon.support import commit
from tests.fakes import models
from tests.fakes.models import Say, Shell, Tool, WriteFile
from tests.fakes.slack import DM
from tests.support.waiting import until
from wakeline.adapters.slack.adapter import SlackAdapter
from wakeline.agent.runners.pool import Limits

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(autouse=True)
def _unpaced(monkeypatch):
    monkeypatch.setattr(SlackAdapter, "capabilities", replace(SlackAdapter.capabilities, send_interval_s=0))


async def press(desk, part, label):
    """Presses a button of the open card that holds `part`, and returns the card's text."""
    message_id = await desk.card(part)
    [card] = (await desk.admin.request("GET", "/api/v1/cards"))["cards"]
    await desk.slack.press(message_id, label, channel=DM)
    return card["text"]


async def tell(desk, command, answer):
    await desk.slack.say(command)
    await desk.message(answer)


async def test_grants_reasons_and_the_diff(coder, desk):
    (coder.work / "run.sh").write_text("echo ran >> log\n")
    (coder.work / ".gitignore").write_text("log\n")
    commit(coder.work)
    run, work = Shell("sh run.sh"), coder.work
    async with coder.serving(Limits(2)):
        edits = WriteFile(f"{work}/a.py", "token = 'hunter2-hunter2'"), WriteFile(f"{work}/b.py", "second")
        extra = Shell("sh run.sh && touch extra")
        await coder.ask("Get to work", *edits, run, run, extra, Say("Left it"), Say("Left it"))
        card = await press(desk, "a.py", "Allow for this thread")
        assert "```diff\n--- /dev/null\n+++ a.py" in card and "+token = '[hidden]'" in card
        assert "```sh\nsh run.sh\n```" in await press(desk, "sh run.sh", "Allow for this thread")

        await desk.card("touch extra")
        assert (work / "log").read_text() == "ran\nran\n" and (work / "b.py").exists()
        await tell(desk, "!diff", "2 files changed, 2 insertions")
        await tell(desk, "!allowed revoke all", "Revoked: `Edit(./**)`, `Bash(sh run.sh")
        coder.model.script.appendleft(WriteFile(f"{work}/c.py", "third"))
        await press(desk, "touch extra", "Deny with a reason")
        await desk.message("write it as your reply")
        await desk.slack.say("Extras are not wanted")
        await press(desk, "c.py", "Deny")
        [turn] = [it for it in await desk.has_turns("ended", 2) if it["attempts"]]
        assert "Extras are not wanted" in coder.model.last_input
        assert not (work / "extra").exists() and not (work / "c.py").exists()

        decisions = (await desk.admin.request("GET", f"/api/v1/turns/{turn['uuid']}"))["turn"]["decisions"]
        assert [(bool(it["granted"]), bool(it["covered_by"])) for it in decisions[:4]] == [
            (True, False),
            (False, True),
        ] * 2
        (work / "b.py").unlink()
        requests = len(coder.model.requests)
        await tell(desk, "!diff", "1 file changed")
        assert len(coder.model.requests) == requests and not any("hunter2" in text for text in desk.heard)


def question(coder):
    options = [{"label": "SQLite", "description": "One file"}, {"label": "Postgres", "description": "A server"}]
    asked = {"question": "Which database?", "header": "Database", "options": options}
    field = {"type": "string", "title": "Which database?", "enum": ["SQLite", "Postgres"]}
    return {
        "claude": Tool("AskUserQuestion", {"questions": [asked | {"multiSelect": False}]}),
        "codex": Tool("request_user_input", {"questions": [asked | {"id": "db"}]}),
        "acp": Tool("elicit", {"properties": {"db": field}}),
    }[coder.name]


def plan(coder, text):
    if coder.name == "claude":
        path = re.search(r"/[\w/.-]+/\.claude/plans/[\w-]+\.md", json.dumps(coder.model.requests[-1]))[0]
        return [WriteFile(path, text), Tool("ExitPlanMode", {})]
    return [
        Say(f"<proposed_plan>\n{text}\n</proposed_plan>")
        if coder.name == "codex"
        else Tool("leave_plan", {"plan": text})
    ]


async def test_a_question_a_plan_and_another_model(coder, desk):
    (desk.home / ".claude").mkdir()
    (desk.home / ".claude/settings.json").write_text('{"model": "usual"}')
    async with coder.serving(Limits(2)):
        await tell(desk, "!model other-model", "`other-model`")
        coder.model.script.extend([WriteFile(f"{coder.work}/early", "no"), question(coder)])
        await tell(desk, "!mode plan Add storage", "The mode is `plan`")
        await desk.card("Which database?")
        after = [WriteFile(f"{coder.work}/late", "yes"), Say("Built")]
        coder.model.script.extend([*plan(coder, "1. Add a table"), *after])
        await press(desk, "Which database?", "Postgres")
        await press(desk, "Add a table", "Allow for this thread")
        await desk.hears("Built")
        assert [path.name for path in coder.work.iterdir()] == ["late"]
        assert re.search(r'(=|"answers\\":\[|"db": )\\?"Postgres', coder.model.last_input)
        assert {request["model"] for request in coder.model.requests} == {"other-model"}

        await tell(desk, "!model default", "my default model")
        await coder.ask("Thanks", Say("Welcome"))
        await desk.hears("Welcome")
        assert coder.model.requests[-1]["model"] == ("fake-model" if coder.name == "codex" else "usual")
        assert "Postgres" in coder.model.last_input


async def test_a_model_that_does_not_exist_is_reported_at_once(coder, desk):
    coder.model.unknown_models = {"gpt-nine"}
    async with coder.serving(Limits(0)):
        await tell(desk, "!model gpt-nine Hello", "I cannot use the model `gpt-nine`")


@pytest.mark.parametrize("ending", ["stopped", "failed"])
async def test_an_attempt_that_is_cut_short_records_its_usage(coder, desk, ending):
    async with coder.serving(Limits(0)):
        await coder.ask("Get to work", Shell("touch made"))
        card = await desk.card("touch made")
        if ending == "stopped":
            await desk.slack.say("!stop")
        else:
            coder.model.refusal = lambda _: 400
            await desk.slack.press(card, "Deny", channel=DM)

        async def attempts():
            return (await desk.admin.request("GET", "/api/v1/turns"))["turns"][-1]["attempts"]

        attempt = (await until(attempts))[0]
    assert attempt["outcome"] == {"stopped": "user", "failed": "error"}[ending]
    usage = attempt["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (models.INPUT_TOKENS, models.OUTPUT_TOKENS)
    assert coder.name != "claude" or usage["cost_usd"] > 0
