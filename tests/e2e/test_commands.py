"""The whole loop as a user runs it: `serve`, `connect` and `daemon` in subprocesses, and a plain command."""

import json

import pytest

from tests.fakes import slack
from tests.fakes.github import FakeGitHub
from tests.fakes.slack import FakeSlack
from tests.support.processes import cli
from tests.support.samples import sample

AGENT = ("sh", "-c", "cat >> prompts; echo ran >> runs; echo Report")
ALERT = {"status": "firing", "groupKey": "disk", "alerts": [{"labels": {"alertname": "DiskFull", "instance": "db1"}}]}


@pytest.fixture
async def fake_slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def connect(installed, spawn, options):
    """Starts the agent's daemon, and gives a function that runs `wakeline connect`."""
    server, _ = installed

    async def run(*arguments, stdin=""):
        finished = await cli(*arguments, "--json", stdin=stdin, data=options["data"])
        assert finished.status == 0, finished.err
        return json.loads(finished.out)

    await spawn("daemon", "--url", server.url, "--", *AGENT, api_key=(await run("agent", "add", "agent"))["api_key"])

    async def connect(provider, config, *arguments):
        return await run("connect", provider, "--config-file", "-", *arguments, stdin=json.dumps(config))

    return connect


async def link(connect, fake):
    fake.webhook_urls = (await connect(fake.adapter_id, fake.config()))["signal_binding"]["webhook_urls"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("order", [("message", "app_mention"), ("app_mention", "message")], ids="-then-".join)
async def test_slacks_two_events_for_a_mention_give_one_reply(fake_slack, connect, installed, tmp_path, order):
    _, admin = installed
    bodies = [sample("slack", f"{name}.pair.json") for name in order]
    await link(connect, fake_slack)
    assert [await fake_slack.post("events", body) for body in bodies] == [200, 200]
    await admin.outbox(1)
    event = json.loads(bodies[0])["event"]
    assert [(it.channel_id, it.thread_id, it.text) for it in fake_slack.delivered] == [
        (event["channel"], event["ts"], "Report")
    ]
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 1
    assert (tmp_path / "runs").read_text() == "ran\n"


async def test_a_github_mention_gets_a_comment_and_an_alert_a_report_in_slack(fake_slack, connect, installed, tmp_path):
    _, admin = installed
    async with FakeGitHub() as github:
        await link(connect, github)
        await github.say("why does it wobble?")
        await admin.outbox(1)
        assert [comment.text for comment in github.delivered] == ["Report"]

    await link(connect, fake_slack)
    alerts = await connect("webhook", {"auth": "bearer"}, "--deliver-to", f"slack:{slack.CHANNEL}")
    sender = admin.with_key(alerts["generated"]["secret"])
    assert (await sender.call("POST", alerts["signal_binding"]["webhook_urls"]["events"], ALERT)).status < 300
    [report] = await fake_slack.wait_for_delivered(1, timeout_s=60)
    assert (report.channel_id, report.text) == (slack.CHANNEL, "Report")
    prompts = (tmp_path / "prompts").read_text()
    assert "why does it wobble?" in prompts and "DiskFull" in prompts
