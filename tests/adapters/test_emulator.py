"""Sends checked against `emulate`, which others wrote, so that our fakes are not the only judge."""

import asyncio
import json
import os
import secrets
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest

from wakeline.adapters.api import Card, Option, Permanent, Send
from wakeline.adapters.github import GitHubAdapter, GitHubConfig
from wakeline.adapters.slack import SlackAdapter, SlackConfig
from wakeline.testing.context import MemoryContext

PROGRAM = os.environ.get("WAKELINE_TEST_EMULATE")
TOKEN = "made-up-token"
TEXT = "Done: **v1.2** 你好 😀"
# The program itself needs Node 24; the library beside it also runs on Node 20.
LAUNCHER = """
const [library, options] = process.argv.slice(1);
const emulator = await (await import(library)).createEmulator(JSON.parse(options));
console.log(new URL(emulator.url).port);
"""

pytestmark = pytest.mark.skipif(not PROGRAM, reason="WAKELINE_TEST_EMULATE does not name the `emulate` program")


@asynccontextmanager
async def emulated(service, seed):
    library = Path(PROGRAM).resolve().with_name("api.js").as_uri()
    options = json.dumps({"service": service, "port": 0, "hostname": "127.0.0.1", "seed": seed})
    node = await asyncio.create_subprocess_exec(
        *("node", "--input-type=module", "-e", LAUNCHER, library, options),
        stdout=asyncio.subprocess.PIPE,
        env={"PATH": os.environ["PATH"]},
    )
    try:
        url = f"http://127.0.0.1:{int(await node.stdout.readline())}"
        async with aiohttp.ClientSession() as http:

            async def ask(method, path, body=None):
                headers = {"Authorization": f"Bearer {TOKEN}"}
                async with http.request(method, url + path, json=body, headers=headers) as response:
                    return await response.json()

            yield url, MemoryContext(http), ask
    finally:
        if node.returncode is None:
            node.kill()
        await node.communicate()


def send(operation, channel_id, **fields):
    key = secrets.token_hex(12)
    return Send(operation=operation, key=key, queued_at=datetime.now(UTC), channel_id=channel_id, **fields)


async def test_slack_sends():
    seed = {"slack": {"users": [{"name": "agent"}], "tokens": [{"token": TOKEN, "user": "agent"}]}}
    async with emulated("slack", seed) as (url, context, ask):
        adapter = SlackAdapter(SlackConfig(api_url=f"{url}/api", bot_token=TOKEN, signing_secret="s"), context)
        channel = (await ask("POST", "/api/conversations.create", {"name": "ops"}))["channel"]["id"]
        root = (await adapter.send(send("post", channel, text="Report"))).entry_id

        async def thread():
            return (await ask("POST", "/api/conversations.replies", {"channel": channel, "ts": root}))["messages"]

        reply = send("reply", channel, thread_id=root, text=TEXT)
        sent = await adapter.send(reply)
        assert await adapter.find_sent(reply) == sent
        assert await adapter.find_sent(replace(reply, key="f" * 24)) is None
        card = Card("card_" + "a" * 32, (Option("yes", "Yes"),))
        await adapter.send(send("card", channel, thread_id=root, text="Deploy?", card=card))
        messages = await thread()
        assert [message["text"] for message in messages] == ["Report", TEXT, "Deploy?"]
        assert messages[2]["blocks"][1]["elements"][0]["value"] == "yes"

        await adapter.send(send("edit", channel, target_entry_id=sent.entry_id, text="Edited"))
        await adapter.send(send("react", channel, target_entry_id=root, reaction="👀"))
        await adapter.send(send("delete", channel, target_entry_id=messages[2]["ts"]))
        first, second = await thread()
        assert (first["reactions"][0]["name"], second["text"]) == ("eyes", "Edited")
        with pytest.raises(Permanent, match="channel_not_found"):
            await adapter.send(send("post", "CMISSING", text="Hello"))


async def test_github_sends():
    seed = {
        "tokens": {TOKEN: {"login": "agent", "scopes": ["repo"]}},
        "github": {"users": [{"login": "agent"}], "repos": [{"owner": "agent", "name": "widgets"}]},
    }
    async with emulated("github", seed) as (url, context, ask):
        adapter = GitHubAdapter(GitHubConfig(api_url=url, token=TOKEN, webhook_secret="s"), context)
        assert (await adapter.check()).name == "@agent"
        number = (await ask("POST", "/repos/agent/widgets/issues", {"title": "Widgets wobble"}))["number"]
        channel = f"agent/widgets#{number}"

        async def comments():
            found = await ask("GET", f"/repos/agent/widgets/issues/{number}/comments")
            return [comment["body"].partition("\n\n")[2] for comment in found]

        reply = send("reply", channel, text=TEXT)
        sent = await adapter.send(reply)
        assert await comments() == [TEXT]
        assert await adapter.find_sent(reply) == sent
        assert await adapter.find_sent(replace(reply, key="f" * 24)) is None
        await adapter.send(send("edit", channel, target_entry_id=sent.entry_id, text="Edited"))
        assert await comments() == ["Edited"]
        await adapter.send(send("delete", channel, target_entry_id=sent.entry_id))
        assert await comments() == []
        with pytest.raises(Permanent, match="404"):
            await adapter.send(send("post", "agent/missing#1", text="Hello"))
