"""Whoever is busy, stuck or dead, the others are served. Each test counts what goes first, not how long it takes."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.fakes.webhook import FakeWebhook
from tests.faults.support import in_batches
from tests.support.api import direct_message
from tests.support.waiting import until
from tests.support.worker import connect, texts
from wakeline.errors import Unavailable
from wakeline.workspace.identity.workspaces import new_workspace_id

FACTS = "/api/v1/agents/agent/signals/chat"


@pytest.mark.sqlite_only
async def test_a_write_does_not_wait_behind_another_workspaces_backlog(store):
    busy, quiet, done = new_workspace_id(), new_workspace_id(), []
    writes = [store.write(busy, lambda _, number=number: done.append(number)) for number in range(10_000)]
    writes.append(store.write(quiet, lambda _: done.append("quiet")))
    await asyncio.gather(*writes)
    assert done.index("quiet") <= 512
    done.remove("quiet")
    assert done == list(range(10_000))


@pytest.mark.sqlite_only
async def test_with_more_workspaces_than_a_batch_holds_each_has_its_go(store):
    workspaces, done = [new_workspace_id() for _ in range(700)], []
    await asyncio.gather(*(store.write(it, lambda tx: done.append(tx.workspace_id)) for it in workspaces * 3))
    assert set(done[:700]) == set(workspaces)


@pytest.mark.sqlite_only
@pytest.mark.settings(max_waiting_writes=100)
async def test_only_the_workspace_that_floods_is_refused(store):
    busy = new_workspace_id()
    writes = [store.write(busy, lambda _: None) for _ in range(100)]
    with pytest.raises(Unavailable, match="WAKELINE_MAX_WAITING_WRITES"):
        store.write(busy, lambda _: None)
    assert await store.write(new_workspace_id(), lambda _: "served") == "served"
    await asyncio.gather(*writes)


@pytest.mark.settings(max_pending_turns=500)
async def test_an_agent_at_its_limit_holds_up_no_other(admin, agent):
    await in_batches(admin.signal(direct_message(channel=f"dm{number}")) for number in range(500))
    assert (await admin.call("POST", FACTS, direct_message())).status == 429

    other = await admin.add_agent("other")
    await admin.bind(agent="other")
    async with connect(other) as worker:
        await admin.signal(direct_message("Anyone there?"), agent="other")
        assert texts(await worker.answer("Yes")) == ["Anyone there?"]
    assert [row["text"] for row in await admin.outbox(1)] == ["Yes"]


@pytest.mark.settings(max_pending_turns=1)
async def test_an_agent_at_its_limit_holds_up_no_other_on_its_account(admin, agent):
    async with FakeWebhook() as provider:
        full = await admin.bind(
            "webhook", "hook", config=provider.config(), filters={"cel": "signal.entry.text == 'a'"}
        )
        provider.webhook_urls = full["webhook_urls"]
        await admin.add_agent("other")
        await admin.bind("webhook", "hook", "other", config_ref=full["config_ref"])
        assert [await provider.post(text.encode(), f"id{n}") for n, text in enumerate("aab")] == [200, 429, 200]
    assert len((await admin.get("/api/v1/turns", agent="other"))["turns"]) == 1


async def test_a_session_with_a_backlog_takes_one_place_among_the_offers(admin, worker):
    await in_batches(admin.signal(direct_message(channel="busy")) for _ in range(300))
    await admin.signal(direct_message("quiet", channel="quiet"))
    assert len(await worker.pending()) == 2
    await worker.claim()
    assert texts(await worker.answer()) == ["quiet"]


async def test_a_provider_that_never_answers_holds_up_no_other(admin, worker):
    hanging, revived = [], asyncio.Event()

    async def hang(request):
        hanging.append((await request.json())["data"]["text"])
        await revived.wait()
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/", hang)])
    async with TestServer(app) as dead, FakeWebhook() as healthy:
        await admin.bind("webhook", "dead", config=healthy.config() | {"reply_url": str(dead.make_url("/"))})
        await admin.bind("webhook", "healthy", config=healthy.config())
        await in_batches(admin.signal(direct_message(channel=f"dm{number}"), "dead") for number in range(150))
        for number in range(150):
            await worker.answer(f"stuck {number}")
        await until(lambda: len(hanging) >= 64)

        await admin.signal(direct_message(), "healthy")
        await worker.answer("through")
        assert [row["text"] for row in await admin.outbox(1)] == ["through"]

        revived.set()
        await admin.outbox(151)
        assert len(set(hanging)) == 150
