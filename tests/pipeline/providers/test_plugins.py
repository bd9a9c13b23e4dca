"""A broken adapter or handler harms only its own bindings."""

from importlib.metadata import EntryPoint
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.fakes.slack import GUEST, FakeSlack
from tests.fakes.webhook import SECRET, FakeWebhook, signed
from tests.support.api import message
from tests.support.replies import attach, binding_when, reply
from tests.support.waiting import until
from wakeline.adapters.webhook import WebhookAdapter
from wakeline.adapters.webhook.inbound import Inbound
from wakeline.pipeline.providers import typing_indicators
from wakeline.workspace.bindings import plugins

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def hook(admin, agent):
    async with FakeWebhook() as fake:
        await attach(admin, fake)
        yield fake


async def trace(admin):
    return [(it["status"], it["reason"]) for it in (await admin.get("/api/v1/trace"))["facts"]]


async def test_a_plugin_that_cannot_load_is_left_out(admin, agent, monkeypatch):
    declared = plugins.declared(plugins.ADAPTERS)
    monkeypatch.setitem(declared, "broken", EntryPoint("broken", "no_such_package:Adapter", plugins.ADAPTERS))
    listed = (await admin.get("/api/v1/signal-adapters"))["signal_adapters"]
    assert {it["adapter_id"] for it in listed} == set(declared) - {"broken"}
    refused = await admin.call("PUT", "/api/v1/agents/agent/signal-bindings/broken/x", {})
    assert (refused.status, "cannot load" in refused.error["message"]) == (409, True)


async def test_a_binding_whose_adapter_cannot_start_says_so_and_refuses_facts(admin, worker, hook, monkeypatch):
    await admin.signal(message(), "provider")
    with monkeypatch.context() as patched:
        patched.setattr(WebhookAdapter, "__init__", lambda *_: 1 / 0)
        await attach(admin, hook)
        assert "ZeroDivisionError" in (await binding_when(admin, lambda it: True))["unavailable_reason"]
        assert (await admin.call("POST", "/api/v1/agents/agent/signals/provider", message())).status == 409
        assert await hook.post(b"{}", "d1") == 503
        await worker.answer("kept")
        await reply(admin, worker, "elsewhere", "chat")
        assert [row["text"] for row in await admin.outbox(1)] == ["elsewhere"]
    await attach(admin, hook)
    assert (await hook.wait_for_delivered(1))[0].text == "kept"


async def test_a_handler_that_fails_gives_a_generic_500(admin, hook, monkeypatch):
    def crash(adapter, request):
        raise RuntimeError(f"{SECRET} {request.body}")

    monkeypatch.setattr(Inbound, "fact", crash)
    body = b'{"text": "private"}'
    answer = await admin.call("POST", hook.webhook_urls["events"], data=body, headers=signed(body, "d1"))
    assert (answer.status, answer.text) == (500, "Internal error")
    assert await trace(admin) == [("refused", "500: The handler failed")]


async def test_an_invalid_fact_is_traced_and_not_asked_for_again(admin, hook, monkeypatch):
    make = Inbound.fact

    async def without_an_id(*given):
        return replace(await make(*given), source_event_id="")

    monkeypatch.setattr(Inbound, "fact", without_an_id)
    assert await hook.post(b"{}", "d1") == 200
    [(status, reason)] = await trace(admin)
    assert status == "refused" and "source_event_id" in reason


async def test_a_receipt_is_shown_only_for_a_message_that_wakes(admin, agent):
    async with FakeSlack() as slack:
        await attach(admin, slack)
        await slack.write("chatter")
        await slack.mention("a stranger", user=GUEST)
        asked = await slack.mention("a member")
        assert await until(lambda: slack.reactions) == [(asked, "eyes")]


async def test_a_flood_gets_few_receipts_and_the_next_message_gets_its_own(admin, agent, monkeypatch):
    now = SimpleNamespace(monotonic=lambda: 1)
    monkeypatch.setattr(typing_indicators, "time", now)
    async with FakeSlack() as slack:
        await attach(admin, slack)
        flood = [await slack.mention("flood") for _ in range(30)]
        now.monotonic = lambda: 2
        later = await slack.mention("later")
        await until(lambda: (later, "eyes") in slack.reactions and len(slack.reactions) > 20)
        assert {asked for asked, _ in slack.reactions} == {*flood[:20], later}
