"""Who goes first at the gateway, and what it says of those who wait."""

import pytest

from tests.faults.support import in_batches
from tests.support.api import alert, direct_message, message
from tests.support.turns import said, travel
from tests.support.worker import texts

__all__ = ["travel"]

AGENT = "/api/v1/agents/agent"


async def storm(admin, name, count):
    binding = await admin.bind(name=name, pace="off")
    await in_batches(admin.signal(alert(name, group=str(number)), name) for number in range(count))
    return binding["uuid"]


async def queue(admin):
    return (await admin.get("/api/v1/agents"))["agents"][0]["queue"]


async def test_a_page_of_offers_has_people_first_and_then_each_binding_in_turn(admin, worker):
    big, small = await storm(admin, "big", 120), await storm(admin, "small", 2)
    await admin.signal(direct_message(channel="bot", author={"id": "b1", "bot": True}))
    await admin.signal(direct_message())
    lanes = [offer["lane"] for offer in await worker.pending()]
    assert lanes[:3] == ["people", big, small] and lanes[4:8] == [big, small, big, big]
    assert (len(lanes), lanes.count("people")) == (100, 1)


@pytest.mark.sqlite_only
async def test_a_crowd_of_people_leaves_machines_a_part_of_the_page(admin, worker):
    await in_batches(admin.signal(direct_message(channel=f"dm{number}")) for number in range(110))
    lane = await storm(admin, "alerts", 20)
    assert [offer["lane"] for offer in await worker.pending()] == ["people"] * 90 + [lane] * 10


async def test_a_daemon_that_claims_in_the_order_of_offers_is_steered_to_the_person(admin, worker):
    await storm(admin, "alerts", 12)
    [oldest, *_] = await worker.pending()
    await admin.signal(direct_message("Help"))
    assert (await worker.advance(worker.ids(oldest), "running")).status == 409
    assert texts(await worker.answer()) == ["Help"]
    assert (await worker.advance(worker.ids(oldest), "running")).status == 200


@pytest.mark.sqlite_only
async def test_a_machines_turn_that_a_budget_releases_stays_behind_people_in_its_session(admin, worker):
    await admin.signal(message(thread_id="t"))
    turn = await worker.claim()
    in_turn = admin.with_key(turn["turnToken"])
    url = (await in_turn.post("/api/v1/turn/callbacks", {"label": "build", "mode": "one_shot"}))["url"]
    await worker.finish(turn)
    await admin.patch(AGENT, {"budget": {"turns_per_day": 1}})
    await admin.call("POST", url, {})
    assert (await worker.advance(worker.ids((await worker.pending())[0]), "running")).status == 409
    await admin.signal(message("Help", thread_id="t"))
    await admin.patch(AGENT, {"budget": None})
    assert texts(await worker.answer()) == ["Help"]


async def test_the_queue_has_a_length_an_age_and_a_reason(admin, worker, travel):
    await travel(0)
    assert await queue(admin) is None
    await storm(admin, "alerts", 3)
    assert (await queue(admin))["state"]["name"] == "queued"
    await worker.claim()
    await travel(65)
    found = await queue(admin)
    assert (found["length"], found["age_s"], found["state"]["name"]) == (2, 65, "no_slot")
    assert found["state"]["tone"] == "busy"

    await admin.signal(direct_message("/status"))
    [status] = await said(admin, 1)
    assert status.endswith("2 waiting, the oldest for 1 min 5 s (It waits for a free slot).")

    await storm(admin, "more", 100)
    assert (await queue(admin))["state"]["tone"] == "warn"
    await worker.heartbeat(peopleOnly=True)
    assert (await queue(admin))["state"]["name"] == "hourly_share"
    await admin.post(f"{AGENT}/pause")
    assert (await queue(admin))["state"]["name"] == "paused"
