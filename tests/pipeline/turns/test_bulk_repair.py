"""Repairing many turns and deliveries at once, and an admin's pause of an agent."""

import pytest

from tests.fakes.slack import CHANNEL, FakeSlack
from tests.support.api import direct_message, message
from tests.support.backlogs import Backlogs
from tests.support.replies import attach
from tests.support.turns import said, shown
from tests.support.worker import texts
from wakeline.pipeline.turns.bulk_repair import Selection, begin_repair, count_selected

AGENT = "/api/v1/agents/agent"
FAILURE = {"status": "interrupted", "interruptedReason": "error"}


def bulk(admin, target, action, **fields):
    return admin.post(f"/api/v1/{target}/bulk", {"action": action, **fields})


async def test_a_selection_is_counted_first_and_takes_no_later_turn(admin, agent):
    await admin.bind(name="alerts")
    await admin.add_agent("other")
    await admin.bind(agent="other")
    places = ("chat", "agent"), ("alerts", "agent"), ("alerts", "agent"), ("chat", "other")
    queued = [(await admin.signal(message(), *place))["turn_uuid"] for place in places]
    for fields, count in (
        ({}, 4),
        ({"agent": " Agent"}, 3),
        ({"binding": "chat"}, 2),
        ({"agent": "other", "binding": "chat"}, 1),
        ({"since": "2h"}, 4),
        ({"until": "2 H"}, 0),
        ({"since": "2999-01-01T00:00"}, 0),
        ({"status": "Running"}, 0),
    ):
        assert (await bulk(admin, "turns", "cancel", **fields))["count"] == count, fields
    for fields in ({"status": "ended"}, {"binding": "none"}, {"since": "lately"}):
        refused = await admin.call("POST", "/api/v1/turns/bulk", {"action": "cancel", "confirm": True, **fields})
        assert refused.status == 400 and next(iter(fields)) in refused.error["message"]

    counted = await bulk(admin, "turns", "cancel", binding="alerts")
    queued.append((await admin.signal(message(), "alerts"))["turn_uuid"])
    done = await bulk(admin, "turns", "cancel", binding="alerts", through=counted["through"], confirm=True)
    assert (done["count"], done["finished"]) == (2, True)
    statuses = [(await admin.turn(uuid))["status"] for uuid in queued]
    assert statuses == ["pending", "cancelled", "cancelled", "pending", "pending"]


async def test_a_large_repair_goes_in_slices_and_sends_no_old_notice(store):
    backlogs = await Backlogs.start(store)
    binding = await backlogs.add_agent("busy", 350)
    await backlogs.add_rows("outbox", 350, status="failed", sent_ids=[], purpose="reply", binding_id=binding.id)
    for target, action, status, before in (
        ("turns", "cancel", "pending", 350),
        ("turns", "retry", "cancelled", 350),
        ("outbox", "cancel", "pending", 350),
        ("outbox", "retry", "failed", 350),
        ("outbox", "dismiss", "failed", 350),
    ):
        selection = Selection(action=action, status=status, binding="chat")
        counted = await store.read(count_selected, backlogs.caller.workspace_id, target, selection)
        assert counted["count"] == before
        total = await backlogs.count(target, status=status)
        assert await backlogs.write(begin_repair, target, selection)
        assert await backlogs.count(target, status=status) == total - 100 or action == "retry"
        await backlogs.finish()
        assert await backlogs.count(target, status=status) == total - before
    assert await backlogs.count("outbox", status="pending", purpose="reply") == 350
    assert await backlogs.count("agents", pending_turns=350) == 1


@pytest.mark.settings(turn_attempts=1, max_pending_turns=1)
async def test_a_turn_that_dies_again_after_a_bulk_retry_is_not_announced_again(admin, worker):
    turn = (await admin.signal(direct_message()))["turn_uuid"]
    await worker.finish(await worker.claim(), **FAILURE)
    await bulk(admin, "turns", "retry", confirm=True)
    await worker.finish(await worker.claim(), **FAILURE)
    assert len((await admin.turn(turn, "dead"))["outbox"]) == 1

    await admin.signal(direct_message())
    assert (await admin.call("POST", "/api/v1/turns/bulk", {"action": "retry", "confirm": True})).status == 429
    assert (await bulk(admin, "turns", "dismiss", confirm=True))["count"] == 1
    assert (await admin.turn(turn, "cancelled"))["reason"] == "Dismissed by an admin"


@pytest.mark.settings(offline_notice_s=0.05)
async def test_a_paused_agent_keeps_its_turns_and_tells_who_asks(admin, worker):
    await admin.signal(direct_message("First", channel="a"))
    running = await worker.claim()
    assert (await admin.post(f"{AGENT}/pause"))["agent"]["pause"]["reason"] == "admin"
    await worker.finish(running)
    await admin.signal(direct_message("Second", channel="b"))
    assert "An admin has paused me" in (await said(admin, 1))[0]
    assert await worker.pending() == []

    assert (await admin.post(f"{AGENT}/resume"))["agent"]["pause"] is None
    assert texts(await worker.answer()) == ["Second"]


@pytest.mark.sqlite_only
@pytest.mark.settings(offline_notice_s=0.05)
async def test_cancelling_corrects_the_promise_of_an_answer_and_adds_no_message(admin, agent):
    for _ in range(3):
        await admin.signal(direct_message())
    await said(admin, 1)
    await bulk(admin, "turns", "cancel", confirm=True)
    await said(admin, 2)
    [notice] = [entry["text"] for entry in await shown(admin) if entry["own"]]
    assert notice.startswith("An admin cancelled this")


async def test_a_retry_goes_to_the_corrected_channel_and_a_failure_can_be_dismissed(admin, worker):
    async with FakeSlack() as slack:
        await attach(admin, slack)
        await admin.bind(deliver_to={"binding": "provider", "channel_id": "CWRONG"})
        for text in ("Wanted", "Unwanted"):
            await admin.signal(message())
            await worker.answer(text)
        _, unwanted = await admin.outbox(2, "failed")
        assert (await admin.post(f"/api/v1/outbox/{unwanted['uuid']}/dismiss"))["outbox"]["status"] == "dismissed"

        await admin.bind(deliver_to={"binding": "provider", "channel_id": CHANNEL})
        assert (await bulk(admin, "outbox", "retry", agent="agent", binding="chat", confirm=True))["count"] == 1
        assert [sent.text for sent in await slack.wait_for_delivered(1)] == ["Wanted"]
