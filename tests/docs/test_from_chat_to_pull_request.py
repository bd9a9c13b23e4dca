"""Follows docs/how-to/from-chat-to-pull-request.md, and kills the gateway between the steps."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.agent.daemon.coder import AGENTS
from tests.agent.daemon.desk import remote_desk
from tests.agent.daemon.repositories import Hosted, git
from tests.agent.daemon.support import WAKELINE
from tests.docs.pages import ROOT
from tests.fakes.github import REPOSITORY, FakeGitHub
from tests.fakes.github_samples import ON_A_LINE
from tests.fakes.models import Mcp, Say, Shell, WriteFile
from tests.fakes.slack import CHANNEL
from tests.support.processes import cli
from tests.support.waiting import until

__all__ = ["remote_desk"]

PAGE = (ROOT / "docs/how-to/from-chat-to-pull-request.md").read_text(encoding="utf-8")
PUSH = Shell("git add -A && git commit -qm Work && git push -q origin HEAD")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("runner", ["claude", "codex"])
async def test_a_request_in_a_thread_becomes_a_merged_pull_request(remote_desk, installed, runner):
    desk, slack, home, (gateway, admin) = remote_desk, remote_desk.slack, remote_desk.home, installed
    connect, daemon, worktrees = (shlex.split(it)[1:] for it in re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE))
    [request] = re.findall(r"(?m)^> @agent (.*)", PAGE)
    widgets = Hosted(home)
    widgets.push("merged-since-the-clone")
    (home / ".gitconfig").write_text("[user]\nname = Agent\nemail = agent@example.com\n")

    async def run(*arguments):
        done = await cli(*arguments, url=desk.url, api_key=admin.key, HOME=home)
        assert done.status == 0, done.err
        return done.out

    async def kill_gateway():
        """A send that the kill cut off would be resolved only after its lease, which takes too long here."""

        async def has_sent_all():
            return all(row["status"] == "sent" for row in (await admin.get("/api/v1/outbox"))["outbox"])

        await until(has_sent_all)
        await gateway.kill()

    def pushed():
        return git(widgets.url, "ls-tree", "--name-only", branch).split()

    async with FakeGitHub() as github, AGENTS[runner][0]().running() as model:
        github.repository["private"] = False
        github.pulls.remote, github.pulls.default_branch = widgets.url, "trunk"
        printed = await run(*connect, *(f"--set={name}={value}" for name, value in github.config().items()))
        github.webhook_urls["events"] = re.search(r"http://\S+/webhooks/[\w/-]+", printed)[0]
        here = {"http://localhost:8470": desk.url, "claude": runner, "npm ci": "mkdir node_modules"}
        environment = model.environment(home)
        if runner == "codex":  # Its sandbox would otherwise let it write anywhere in the test's folder.
            with (home / ".codex/config.toml").open("a") as config:
                config.write("[sandbox_workspace_write]\nexclude_slash_tmp = true\nexclude_tmpdir_env_var = true\n")
        await desk.start_program(WAKELINE, *(here.get(it, it) for it in daemon), env=environment)

        # The request. The gateway dies while the first card is open.
        opening = Mcp("open_pull_request", {"repository": REPOSITORY, "title": "Round down"})
        model.script.extend([WriteFile("tally.py", "round_down()"), PUSH, opening, Say("Opened it")])
        thread = await slack.mention(request)
        card = await desk.card("+round_down()")
        [listed] = [it for it in json.loads(await run(*worktrees, "--json")) if it["session_id"]]
        checkout, branch = Path(listed["path"]), listed["branch"]
        assert (checkout / "node_modules").exists()
        opening.arguments["head"] = branch
        await kill_gateway()
        await gateway.restart()
        await slack.press(card, "Allow for this thread")
        await slack.press(await desk.card("git push"), "Allow for this thread")
        await desk.hears("Opened it")
        [pull] = github.pulls.opened
        assert {"merged-since-the-clone", "tally.py"} <= set(pushed())
        assert pull["body"].endswith("at the request of `Sam Member`.")
        assert git(widgets.clone, "status", "--porcelain") == ""

        # A failed check. From here on no card is pressed, so the grants have outlived the gateway.
        await kill_gateway()
        await gateway.restart()
        model.script.extend([WriteFile("fixture.py", "cents = 3"), PUSH, Say("Mended the test")])
        await github.pulls.fail_check(pull, "tests", "NameError: cents")
        await desk.hears("Mended the test")
        assert "fixture.py" in pushed()
        assert "NameError: cents" in model.last_input and "round_down()" in model.last_input

        # A reviewer's line comment.
        await kill_gateway()
        await gateway.restart()
        model.script.extend([WriteFile("NOTES", "We round down"), PUSH, Say("Explained in NOTES")])
        remark = github.comment("Why down?", kind="pulls", number=pull["number"], **ON_A_LINE)
        github.pulls.current(pull)
        await github.emit("pull_request_review_comment", remark)
        [answer] = await github.wait_for_delivered(1)
        assert (answer.text, answer.thread_id) == ("Explained in NOTES", f"review_comment:{remark['comment']['id']}")
        assert "NOTES" in pushed()
        assert "Why down?" in model.last_input and "round_down()" in model.last_input

        # The merge, while the gateway is down.
        await kill_gateway()
        model.script.append(Say("NO_REPLY"))
        merge = {"repository": github.repository} | github.pulls.close(pull, merged=True)
        assert await github.attempt("pull_request", json.dumps(merge).encode(), "merge") == 0
        await gateway.restart()
        await desk.message("was merged into `trunk` by `sam`")
        await until(lambda: not checkout.exists())
        assert branch not in await run(*worktrees)

        await desk.has_turns("ended", 4)
        await desk.stop_daemons()
    assert {(it.channel_id, it.thread_id) for it in slack.delivered} == {(CHANNEL, thread)}
    assert len(github.delivered) == 1 and "a cent off" not in json.dumps([pull, github.comments])
    assert not model.script and model.strays == []
