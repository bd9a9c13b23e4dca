import json
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from tests.support.api import Api
from tests.support.worker import connect
from wakeline.cli.bootstrap import ensure_workspace
from wakeline.common import clock
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server
from wakeline.workspace.identity import credentials


class Site:
    """A server in this process that can be stopped, with `admin`, `agent` and a `worker` that follow it."""

    def __init__(self, options, http, monkeypatch):
        self._options, self._http, self._running, self._ahead_s = options, http, AsyncExitStack(), 0
        self.agent = None
        wall, elapsed = clock.wall, clock.elapsed
        monkeypatch.setattr(clock, "wall", lambda: wall() + self._ahead_s * 1000)
        monkeypatch.setattr(clock, "elapsed", lambda: elapsed() + self._ahead_s * 1000)

    async def start(self):
        server = await self._running.enter_async_context(run_server(Settings(**self._options)))
        self._options["port"] = int(server.url.rpartition(":")[2])
        self.services = server.services
        if self.agent is None:
            member = await ensure_workspace(store := server.services.store)
            key = await store.write(member.workspace_id, credentials.issue, "key", "user", member.user_id)
            self.admin = Api(self._http, server.url, key.token)
            self.agent = await self.admin.add_agent()
        self.worker = await self._running.enter_async_context(connect(self.agent))

    async def stop(self):
        await self._running.aclose()

    @asynccontextmanager
    async def stopped(self, for_s=0):
        await self.stop()
        yield
        self._ahead_s += for_s
        await self.start()

    async def restart(self, after_s=0):
        async with self.stopped(after_s):
            pass

    async def connect(self, fake, config=None, **rules):
        """Starts the fake, which outlives every server of the test, and binds the agent to it."""
        await self.fakes.enter_async_context(fake)
        binding = await self.admin.bind(
            fake.adapter_id, fake.adapter_id, config=fake.config() | (config or {}), **rules
        )
        fake.webhook_urls.update(binding["webhook_urls"])
        return fake

    async def listed(self, name, key=None):
        return (await self.admin.get(f"/api/v1/{name}"))[key or name.replace("-", "_")]

    async def health(self):
        [binding] = await self.listed("signal-bindings")
        return binding["health"] or {}

    async def shown(self):
        """All that an admin can read of the agent's work."""
        paths = ("signal-bindings", "outbox", "turns", "trace")
        answers = [await self.admin.get(f"/api/v1/{path}") for path in paths]
        return json.dumps([*answers, await self.admin.get("/api/notifications")])


@pytest.fixture
async def site(options, http, monkeypatch):
    site = Site(dict(options), http, monkeypatch)
    async with AsyncExitStack() as site.fakes:
        await site.start()
        try:
            yield site
        finally:
            await site.stop()
