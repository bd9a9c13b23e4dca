"""Follows docs/how-to/link-your-accounts.md."""

import json
import re

import pytest

from tests.agent.daemon.desk import desk
from tests.docs.pages import ROOT
from tests.fakes.github import MEMBER, FakeGitHub
from tests.fakes.slack import DM
from tests.support.processes import cli
from tests.support.replies import attach
from tests.support.waiting import until

__all__ = ["desk"]

PAGE = (ROOT / "docs/how-to/link-your-accounts.md").read_text(encoding="utf-8")


@pytest.mark.sqlite_only
async def test_a_public_repositorys_approval_is_given_in_slack(desk, admin):
    code, listing, confirm, notify, add, remove = re.findall(r"(?m)^wakeline (.*)", PAGE)
    sam, slack = await admin.add_user("Sam"), desk.slack
    values = {"USER": sam.uuid, "AGENT/BINDING": "agent/provider", "LOGIN": MEMBER["login"]}

    async def run(command, user=sam):
        done = await cli(*(values.get(it, it) for it in command.split()), url=desk.url, api_key=user.key)
        assert done.status == 0, done.err
        return done.out.strip()

    async def handle(turn):
        return "Deployed" if await turn.approve("Run the secret script?") else "Denied"

    await slack.say(await run(code))
    await desk.message("To link this account")
    [values["UUID"]] = [it["uuid"] for it in json.loads(await run(f"{listing} --json"))]
    await run(confirm)
    await run(notify)
    async with FakeGitHub() as github:
        github.repository["private"] = False
        await attach(admin, github)
        await run(add, admin)
        desk.serve(handle)
        await github.say("deploy")
        card = await desk.card("Run the secret script?")
        await slack.press(card, "Allow", channel=DM)
        await until(lambda: any("Deployed" in it.text for it in github.delivered))
        await until(lambda: "actions" not in [block["type"] for block in slack.find(DM, card)["blocks"]])
        assert not any("secret script" in it.text for it in github.delivered)
        await run(remove)

        await github.say(await run(code))
        await until(lambda: any("linked already" in it.text for it in github.delivered))
    assert "turns_per_day=5" in await run(f"budget set user:{sam.uuid} --turns-per-day 5", admin)
    assert f"user:{sam.uuid}" in await run("budget list", admin)
    assert "Asia/Tokyo" in await run("user change USER --timezone tokyo", admin)
