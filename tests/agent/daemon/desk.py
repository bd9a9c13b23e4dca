"""A real gateway with one agent, a fake Slack to talk to it in, and the daemons that a test starts."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.agent.daemon.proxy import Proxy
from tests.agent.daemon.support import WAKELINE
from tests.fakes.slack import MEMBER, FakeSlack
from tests.support.waiting import until
from wakeline.agent import Settings, serve
from wakeline.agent.client import Client


@dataclass
class Program:
    """Starts with an empty environment and an empty HOME, so that no agent program finds a real login."""

    process: asyncio.subprocess.Process
    log_file: Path

    @classmethod
    async def start(cls, command, home, env):
        log_file = home / f"{len(list(home.glob('*.log')))}.log"
        env = {"HOME": str(home), "TMPDIR": str(home), "PATH": os.defpath, "HF_HUB_OFFLINE": "1", **env}
        with log_file.open("wb") as log:
            process = await asyncio.create_subprocess_exec(*command, cwd=home, env=env, stdout=log, stderr=log)
        return cls(process, log_file)

    @property
    def log(self):
        return self.log_file.read_text()

    async def kill(self):
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()
        print(self.log)


class Desk:
    def __init__(self, home, gateway, admin, slack):
        self.home, self.gateway, self.url, self.admin, self.slack = home, gateway, gateway.url, admin, slack
        self._programs, self._served = [], []

    async def add_agent(self):
        made = await self.admin.request("POST", "/api/v1/agents", json={"uid": "agent"})
        self.key, self.agent_uuid = made["api_key"], made["agent"]["uuid"]
        binding = {"config": self.slack.config(), "settle_ms": 0, "approvers": [MEMBER]}
        made = await self.admin.request("PUT", "/api/v1/agents/agent/signal-bindings/slack/chat", json=binding)
        self.slack.webhook_urls = made["signal_binding"]["webhook_urls"]

    def serve(self, handler, url=None, **settings):
        """Runs a daemon in the test's own event loop."""
        serving = serve(handler, url=url or self.url, key=self.key, settings=Settings(**settings))
        self._served.append(asyncio.create_task(serving))
        return self._served[-1]

    async def start(self, *arguments, url=None, env=None):
        return await self.start_program(WAKELINE, "daemon", "--url", url or self.url, *arguments, env=env)

    async def start_program(self, *command, env=None):
        env = {"WAKELINE_URL": self.url, "WAKELINE_API_KEY": self.key, **(env or {})}
        self._programs.append(await Program.start(command, self.home, env))
        return self._programs[-1]

    async def stop_daemons(self):
        while self._programs:
            await self._programs.pop().kill()
        while self._served:
            (task := self._served.pop()).cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    async def post_fact(self, text):
        """A message in a session of its own, whose reply goes nowhere."""
        channel = {"id": f"channel-{text}", "kind": "im_dm", "reply_mode": "none"}
        entry = {"id": text, "text": text, "addressed": True, "author": {"id": MEMBER, "trusted": True}}
        fact = {"kind": "entry", "source_event_id": text, "channel": channel, "entry": entry}
        await self.admin.request("POST", "/api/v1/agents/agent/signals/chat", json=fact)

    @property
    def heard(self):
        return [message.text for message in self.slack.delivered]

    async def hears(self, text):
        """Waits for a message that the outbox has sent. A draft can show the same text before its turn has ended."""

        async def sent():
            for message in [it for it in self.slack.delivered if it.text == text]:
                # Slack does not tell the outbox the id of a file's message, which is never a draft.
                if "files" in (self.slack.find(message.channel_id, message.id) or ()):
                    return message
                rows = (await self.admin.request("GET", "/api/v1/outbox", params={"limit": 500}))["outbox"]
                if any(message.id in row["sent_entry_ids"] for row in rows):
                    return message
            return None

        return await until(sent)

    async def message(self, part):
        """The id of the message that holds `part`."""
        return await until(lambda: next((message.id for message in self.slack.delivered if part in message.text), None))

    async def card(self, part):
        """The id of the open card that holds `part`. A progress message may hold it too, but has only Stop."""

        def is_it(message):
            return part in message.text and set(self.slack.buttons(message.channel_id, message.id)) - {"Stop"}

        return (await until(lambda: next(filter(is_it, self.slack.delivered), None))).id

    async def turns(self, status):
        return (await self.admin.request("GET", "/api/v1/turns", params={"status": status, "limit": 500}))["turns"]

    async def has_turns(self, status, count):
        async def found():
            turns = await self.turns(status)
            return len(turns) == count and turns

        return await until(found)

    async def notices(self):
        return [
            notice["message"] for notice in (await self.admin.request("GET", "/api/notifications"))["notifications"]
        ]

    async def revoke_key(self):
        [key] = [
            key for key in (await self.admin.request("GET", "/api/v1/keys"))["keys"] if self.agent_uuid in str(key)
        ]
        await self.admin.request("DELETE", f"/api/v1/keys/{key['uuid']}")


@contextlib.asynccontextmanager
async def _desk(home, gateway, admin):
    async with Client(gateway.url, admin.key) as client, FakeSlack() as slack:
        desk = Desk(home, gateway, client, slack)
        await desk.add_agent()
        yield desk
        await desk.stop_daemons()


@pytest.fixture
async def desk(tmp_path, server, admin):
    async with _desk(tmp_path, server, admin) as desk:
        yield desk


@pytest.fixture
async def remote_desk(tmp_path, installed):
    """Its gateway is a process that can be killed and restarted."""
    async with _desk(tmp_path, *installed) as desk:
        yield desk


@pytest.fixture
async def proxy(desk):
    async with Proxy(desk.url) as proxy:
        yield proxy
        await desk.stop_daemons()
