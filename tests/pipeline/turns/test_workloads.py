"""A generated workload, with daemons that race, repeat themselves and fail, must reach the predicted state."""

import asyncio
import random
from collections import defaultdict
from contextlib import AsyncExitStack

import pytest

from tests.support.api import direct_message
from tests.support.worker import connect, texts
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server

SESSIONS, MESSAGES = 6, 15


@pytest.fixture
async def urls(server, options, engine):
    """Two instances, where the engine allows that."""
    async with AsyncExitStack() as stack:
        other = await stack.enter_async_context(run_server(Settings(**options))) if engine == "postgres" else server
        yield server.url, other.url


@pytest.mark.settings(turn_backoff_s=0.0001, turn_attempts=100)
@pytest.mark.parametrize("seed", range(2))
async def test_each_message_is_answered_once_and_in_order(admin, agent, urls, seed):
    await admin.bind(session_scope="channel")
    chance, answered, running = random.Random(seed), defaultdict(list), set()

    async def talk(channel):
        for number in range(MESSAGES):
            fact = direct_message(f"{channel}/{number}", channel=channel, thread_id=chance.choice([None, None, "t"]))
            copies = await asyncio.gather(*(admin.at(url).signal(fact) for url in urls))
            assert sorted(it["status"] for it in copies) == ["accepted", "duplicate"]

    async def attempt(worker, offer):
        ids = worker.ids(offer)
        claim = await worker.advance(ids, "running")
        if claim.status == 409:
            return
        assert ids["sessionId"] not in running
        running.add(ids["sessionId"])
        heard = texts(claim.data)
        assert texts((await worker.advance(ids, "running")).data) == heard
        reason = chance.choice([None, None, None, "error", "shutdown"])
        ending = {"status": "interrupted", "interruptedReason": reason} if reason else {"text": " ".join(heard)}
        if not reason:
            answered[heard[0].partition("/")[0]] += heard
        running.remove(ids["sessionId"])
        await asyncio.gather(*(worker.finish({"ids": ids}, **ending) for _ in range(2)))

    async def work(worker):
        while sum(map(len, answered.values())) < SESSIONS * MESSAGES:
            offers = await worker.pending()
            await asyncio.gather(asyncio.sleep(0.005), *(attempt(worker, offer) for offer in offers * 2))

    async with connect(agent.at(urls[0]), "a") as first, connect(agent.at(urls[1]), "b") as second:
        async with asyncio.TaskGroup() as group:
            for job in (work(first), work(second), *(talk(f"c{number}") for number in range(SESSIONS))):
                group.create_task(job)
        assert await first.pending() == await second.pending() == []

    expected = {f"c{session}": [f"c{session}/{number}" for number in range(MESSAGES)] for session in range(SESSIONS)}
    assert answered == expected
    statuses = [turn["status"] for turn in (await admin.get("/api/v1/turns", limit=500))["turns"]]
    assert len(statuses) == SESSIONS * MESSAGES and set(statuses) <= {"ended", "merged"}
    [load] = (await admin.get("/api/v1/agents"))["agents"]
    assert (load["pending_turns"], load["running_turns"]) == (0, 0)

    rows = await admin.outbox(statuses.count("ended"))
    assert {row["tries"] for row in rows} == {1}
    for channel in (await admin.get("/api/v1/channels"))["channels"]:
        entries = (await admin.get(f"/api/v1/channels/{channel['uuid']}/entries"))["entries"][::-1]
        assert " ".join(entry["text"] for entry in entries if entry["own"]).split() == expected[channel["id"]]
