"""What a person in Slack sees while a real coding agent works."""

import pytest

from tests.fakes.models import Say, Shell, Tool
from tests.fakes.slack import DM
from tests.support.drafts import shows

pytestmark = pytest.mark.sqlite_only

PLANS = {
    "claude": Tool("TaskCreate", {"subject": "Look", "description": "Look around"}),
    "codex": Tool("update_plan", {"plan": [{"step": "Look", "status": "pending"}]}),
    "acp": Tool("plan", {"entries": [{"content": "Look", "status": "pending", "priority": "high"}]}),
}


async def test_the_remark_command_and_plan_show_without_secrets_until_the_answer(coder, desk):
    await coder.start("--allow-tool", coder.shell_tool, DEPLOY_KEY="orchard-gate")
    command = Shell("export A=hunter; until test -e go; do sleep 1; done", narration="Trying orchard-gate now.")
    await coder.ask("Get to work", PLANS[coder.name], command, Say("Done"))
    message = desk.slack.find(DM, await desk.message("sleep 1"))
    text, plan, buttons = message["blocks"]
    assert text["text"] == "Trying … now.\n\nRunning `export … ; until … -e … ; do sleep 1 ; done`"
    assert [task["title"] for task in plan["tasks"]] == ["Look"]
    assert buttons["elements"][0]["text"]["text"] == "Stop"
    (coder.work / "go").touch()
    await shows(desk.slack, "Done")
