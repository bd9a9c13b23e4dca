"""Chatter that the agent may join, and bots that answer each other."""

import asyncio

import pytest

from tests.support.api import direct_message, message
from tests.support.turns import said, turns_of
from tests.support.worker import texts
from wakeline.agent import serve
from wakeline.common import clock
from wakeline.pipeline.turns.deadlines import turn_jobs

AMBIENT = "im.message.may_intervene"


@pytest.fixture
async def chatter(admin, agent, travel):
    await travel(0)
    await admin.bind(group_message_policy="may_intervene", standing_orders={"c1": "Speak up about outages"})

    async def post(text, **fields):
        return (await admin.signal(message(text, addressed=False, **fields)))["status"]

    return post


@pytest.fixture
def wait(server, travel):
    async def move(seconds):
        await travel(seconds)
        await turn_jobs(server.services.store)[0].run_once(clock.now())

    return move


async def test_a_burst_settles_into_one_turn_under_the_channels_orders(admin, worker, chatter, wait):
    for text in ("one", "two", "three"):
        await chatter(text)
        assert await chatter("buy now", author={"id": "x", "trusted": False}) == "recorded"
        await wait(14)
        assert await worker.pending() == []
    await wait(1)
    claimed = await worker.answer("NO_REPLY")
    assert (texts(claimed), {event["type"] for event in claimed["events"]}) == (["one", "two", "three"], {AMBIENT})
    assert "Silence is the default" in claimed["prompt"] and "Speak up about outages" in claimed["prompt"]
    assert "buy now" not in claimed["prompt"]
    assert (await admin.get("/api/v1/outbox"))["outbox"] == []


async def test_chatter_that_never_pauses_is_looked_at_after_five_minutes(worker, chatter, wait):
    for _ in range(30):
        await worker.heartbeat()
        assert await worker.pending() == []
        await chatter("and another thing")
        await wait(10)
    assert len(texts(await worker.claim())) == 29


async def test_a_word_goes_under_the_newest_message_and_other_channels_have_no_orders(admin, worker, chatter, wait):
    for name in "ab":
        await chatter(name, id=name, channel="c2")
    await wait(15)
    assert "outages" not in (await worker.answer("A word"))["prompt"]
    assert [row["thread_id"] for row in await admin.outbox(1)] == ["b"]


async def test_strangers_and_commands_in_chatter_do_nothing(admin, worker, begin, chatter):
    await chatter("anyone?", author={"id": "x", "trusted": False})
    assert await turns_of(admin, AMBIENT) == []
    await begin(message())
    await chatter("/stop")
    assert (await worker.heartbeat())["stop"] == []


async def test_two_echo_agents_stop_at_the_limit_with_one_notice(admin, agent):
    other = await admin.add_agent("other")
    await admin.bind(agent="other")
    daemons = [asyncio.create_task(serve(lambda turn: turn.text, url=it.url, key=it.key)) for it in (agent, other)]
    try:
        await admin.signal(direct_message("ping"))
        # The test plays the provider, which shows each agent's message to the other.
        for hop in range(100):
            row = (await admin.outbox(hop + 1))[hop]
            fact = direct_message(row["text"], author={"id": "bot", "bot": True})
            if (await admin.signal(fact, agent=("other", "agent")[hop % 2]))["status"] != "accepted":
                break
    finally:
        for daemon in daemons:
            daemon.cancel()
        await asyncio.wait(daemons)
    assert (await admin.signal(direct_message(author={"id": "bot", "bot": True}), agent="other"))[
        "status"
    ] == "recorded"
    *echoes, notice = await said(admin, 22)
    assert echoes == ["ping"] * 21
    assert "10 turns in a row" in notice
