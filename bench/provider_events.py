"""Signed Slack and GitHub events per second. Each mentions the agent, in one of many channels or issues."""

import asyncio
import json
import random
from urllib.parse import urlsplit

from bench import measures, work
from bench.load import Requests, request
from tests.fakes import github, slack


def slack_per_s(server):
    def mention(fake):
        channel = f"C{random.randrange(measures.CHANNELS):08}"
        event = fake.record(f"<@{slack.BOT}> {work.words()}", channel=channel)
        body = json.dumps(slack.callback(event | {"channel": channel, "channel_type": "channel"})).encode()
        return body, slack.signed(body)

    return asyncio.run(_per_s(server, "slack", slack.FakeSlack(), mention))


def github_per_s(server):
    def mention(fake):
        event = fake.comment(f"@{github.LOGIN} {work.words()}", number=1 + random.randrange(measures.CHANNELS))
        body = json.dumps(event | {"repository": fake.repository}).encode()
        return body, github.signed(body, "issue_comment")

    return asyncio.run(_per_s(server, "github", github.FakeGitHub(), mention))


async def _per_s(server, adapter, fake, make_event):
    def measure():
        agent = server.add_agent(adapter, config=fake.config(), filters={"cel": work.FILTER})
        door = urlsplit(agent.binding["webhook_urls"]["events"]).path
        for count in (measures.WARM_UP, measures.FACTS):
            rate = Requests(request(door, *make_event(fake)) for _ in range(count)).send(server.port)["per_s"]
        assert agent.state()["pending_turns"] == measures.WARM_UP + measures.FACTS
        return rate

    # The server calls the fake, which needs this event loop to be free.
    async with fake:
        return await asyncio.to_thread(measure)
