"""Long connections: one holder, backoff and health."""

import time

import psycopg
import pytest

from tests.fakes.slack import FakeSlack
from tests.support.replies import alerts, attach, binding_when
from tests.support.waiting import until
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server

BINDING = "/api/v1/agents/agent/signal-bindings/provider"


class CountingSlack(FakeSlack):
    def __init__(self):
        super().__init__("socket")
        self.opened = self.open = self.most_open = 0

    async def _socket(self, request):
        self.opened += 1
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            return await super()._socket(request)
        finally:
            self.open -= 1


@pytest.fixture
async def slack():
    async with CountingSlack() as fake:
        yield fake


def health(admin, state):
    return binding_when(admin, lambda it: it["health"] and it["health"]["state"] == state)


async def test_a_connection_follows_its_binding(slack, admin, worker):
    await attach(admin, slack)
    await health(admin, "connected")
    await admin.patch(BINDING, {"settle_ms": 1})
    await slack.say("over the first socket")
    assert slack.opened == 1

    await admin.patch(BINDING, {"config": slack.config()})
    await until(lambda: (slack.opened, slack.open) == (2, 1))
    await health(admin, "connected")
    assert (await admin.patch(BINDING, {"enabled": False}))["signal_binding"]["health"] is None
    await until(lambda: slack.open == 0)
    await admin.patch(BINDING, {"enabled": True})
    await until(lambda: slack.open == 1)
    await admin.delete(BINDING)
    await until(lambda: slack.open == 0)
    assert slack.opened == 3


async def test_agents_that_share_an_account_share_its_connection(slack, admin, agent):
    await admin.add_agent("helper")
    await admin.bind("slack", "provider", "helper", config_ref=(await attach(admin, slack))["config_ref"])
    await slack.connected()
    await admin.delete(BINDING)
    await slack.say("hello")
    assert [turn["agent_uid"] for turn in (await admin.get("/api/v1/turns"))["turns"]] == ["helper"]
    assert slack.opened == 1


@pytest.mark.sqlite_only
async def test_a_failing_connection_heeds_the_providers_wait(slack, admin, agent):
    slack.retry_after_s = 2
    slack.errors["apps.connections.open"] = ["ratelimited"]
    started = time.monotonic()
    await attach(admin, slack)
    await slack.connected()
    assert time.monotonic() - started >= slack.retry_after_s
    assert slack.calls.count("apps.connections.open") == 2


async def test_refused_credentials_stop_the_connection_until_the_config_is_mended(slack, admin, agent):
    await admin.bind("slack", "provider", config=slack.config() | {"app_token": "xapp-wrong"})
    await binding_when(admin, lambda it: "invalid_auth" in (it["unavailable_reason"] or ""))
    assert (await alerts(admin), slack.calls.count("apps.connections.open")) == (["binding_unavailable"], 1)
    await admin.patch(BINDING, {"config": slack.config()})
    assert (await health(admin, "connected"))["unavailable_reason"] is None


@pytest.mark.postgres_only
@pytest.mark.settings(link_lease_s=600)
async def test_one_instance_holds_it_and_hands_it_over_when_it_stops(slack, installed, options):
    first, admin = installed
    await admin.add_agent()
    await attach(admin, slack)
    await slack.connected()
    async with run_server(Settings(**options)) as second:
        await slack.say("to the first")
        await first.stop()
        await slack.say("to the second")
        assert len((await admin.at(second.url).get("/api/v1/turns"))["turns"]) == 2
    assert (slack.opened, slack.most_open) == (2, 1)


@pytest.mark.postgres_only
@pytest.mark.settings(link_lease_s=3)
async def test_another_instance_takes_over_from_one_that_was_killed(slack, installed, spawn_server):
    first, admin = installed
    await admin.add_agent()
    await attach(admin, slack)
    await slack.connected()
    admin = admin.at((await spawn_server()).url)
    await first.kill()
    await until(lambda: slack.opened > 1)
    await slack.say("hello")
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 1


@pytest.mark.postgres_only
@pytest.mark.settings(link_lease_s=2)
async def test_a_holder_that_cannot_renew_lets_go(slack, admin, agent, options):
    await attach(admin, slack)
    await slack.connected()
    async with await psycopg.AsyncConnection.connect(options["database_url"]) as blocker:
        await blocker.execute("SELECT 1 FROM workspaces FOR UPDATE")
        await until(lambda: slack.open == 0)
    await slack.say("hello")
    assert slack.most_open == 1
