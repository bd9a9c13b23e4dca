"""Every adapter, over each of its transports, through the real server."""

import json
import re

import pytest

from tests.fakes.providers import FAKES
from tests.fakes.slack import FakeSlack
from tests.support.api import Api
from tests.support.processes import cli
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.workspace.bindings.plugins import ADAPTERS, declared

WAYS_IN = [(fake, transport) for fake in FAKES for transport in fake.transports]
SDKS = {"claude_agent_sdk", "openai_codex", "acp", "psycopg", "redis", "telegramify_markdown", "google"}


@pytest.fixture(params=WAYS_IN, ids=[f"{fake.adapter_id}-{transport}" for fake, transport in WAYS_IN])
async def fake(request):
    """Asked for before the server, so that it outlives the server's connections."""
    kind, transport = request.param
    async with kind(transport) as started:
        yield started


def test_no_adapter_is_left_out():
    assert {fake.adapter_id for fake in FAKES} == set(declared(ADAPTERS)) - {"web"}


async def test_a_message_comes_in_once_and_its_reply_goes_out(fake, admin, worker):
    path = "/api/v1/agents/agent/signal-bindings/provider"
    draft = (await admin.post(f"{path}/check", {"adapter": fake.adapter_id, "config": fake.config()}))["check"]
    assert draft["error"] is None
    fake.webhook_urls.update((await admin.bind(fake.adapter_id, "provider", config=fake.config()))["webhook_urls"])
    assert (await admin.post(f"{path}/check"))["check"]["account"] == draft["account"] != ""
    if (fake.adapter_id, fake.transport) == ("telegram", "webhook"):
        await until(lambda: fake.webhook)

    paired = int(fake.adapter_id != "webhook")
    if paired:
        await fake.say((await admin.post(f"{path}/pairing-code"))["code"])
        assert "Paired" in (await fake.wait_for_delivered(1))[0].text

    say_again = await fake.say("Is 東京 up? 😀")
    [heard] = texts(await worker.answer("Yes, 東京 is up 😀"))
    assert heard.endswith("Is 東京 up? 😀")
    assert "Yes, 東京 is up 😀" in (await fake.wait_for_delivered(paired + 1))[paired].text

    await say_again()
    await fake.say("Thanks")
    [heard] = texts(await worker.answer())
    assert heard.endswith("Thanks")
    assert [fact["status"] for fact in (await admin.get("/api/v1/trace"))["facts"]].count("accepted") == 2
    assert len(await admin.outbox(paired + 1)) == len(fake.delivered) == paired + 1


@pytest.mark.sqlite_only
async def test_the_server_imports_only_the_adapters_in_use(spawn_server, options, http):
    def imported():
        modules = re.findall(r"^import '([\w.]+)'", process.log, re.MULTILINE)
        adapters = {name.split(".")[2] for name in modules if name.startswith("wakeline.adapters.")}
        return adapters - {"api"}, SDKS & {name.partition(".")[0] for name in modules}

    process = await spawn_server(PYTHONVERBOSE=1)
    admin = Api(
        http, process.url, json.loads((await cli("workspace", "create", "T", "--json", **options)).out)["apiKey"]
    )
    await admin.add_agent()
    assert imported() == (set(), set())
    async with FakeSlack() as slack:
        slack.webhook_urls = (await admin.bind("slack", config=slack.config()))["webhook_urls"]
        await slack.say("hello")
    assert imported() == ({"slack"}, set())
