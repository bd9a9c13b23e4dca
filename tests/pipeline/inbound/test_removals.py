import pytest

from tests.fakes.slack import FakeSlack
from tests.support.api import about, direct_message, message
from tests.support.worker import texts


def removal(entry_id):
    return about("entry_removed", entry_id)


async def test_a_removal_that_comes_first_drops_its_entry(status, mirrored):
    assert await status(removal("m")) == "recorded"
    assert await status(message(id="m")) == "dropped_tombstoned"
    assert await mirrored() == []


async def test_a_removal_cancels_the_waiting_turn(admin, status, worker, mirrored):
    accepted = await admin.signal(message(id="m"))
    assert await status(removal("m")) == "recorded"
    assert (await admin.turn(accepted["turn_uuid"]))["status"] == "cancelled"
    assert (await worker.pending(), await mirrored()) == ([], [])


async def test_an_agent_that_is_working_on_it_is_stopped_and_then_told_once(admin, status, worker):
    await status(direct_message("my password", id="m"))
    claimed = await worker.claim()
    assert [await status(removal("m")), await status(removal("m"))] == ["accepted", "recorded"]
    assert (await worker.finish(claimed))["status"] == "interrupted"
    told = await worker.answer()
    assert [event["type"] for event in told["events"]] == ["signal.entry.removed"]
    assert "my password" not in str(told)
    assert await worker.pending() == []


@pytest.mark.settings(turn_backoff_s=0.01)
@pytest.mark.parametrize(("removed", "left"), [("a", ["b"]), ("b", ["a"])])
async def test_a_retry_loses_only_the_removed_event(status, worker, removed, left):
    for name in "ab":
        await status(direct_message(name, id=name))
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="crash")
    await status(removal(removed))
    assert texts(await worker.claim()) == left


async def test_a_stranger_cannot_wake_by_deleting(status, worker):
    await status(message(id="root"))
    stranger = {"id": "x", "trusted": False}
    await status(message(id="theirs", thread_id="root", addressed=False, author=stranger))
    await status(message(id="ours", thread_id="root", addressed=False))
    await worker.answer()
    assert await status(removal("theirs")) == "recorded"
    assert await status(removal("ours")) == "accepted"


async def test_a_deleted_issue_takes_its_topic_along(status, worker):
    opened = message("opening", id="m", kind="issue", addressed=False)
    opened["channel"]["topic"] = "my password"
    await status(opened)
    await status(removal("m") | {"channel": {"id": "c1", "topic": ""}})
    await status(message(kind="issue"))
    assert "my password" not in (await worker.claim())["prompt"]


async def test_a_removed_reply_leaves_the_outbox_too(admin, status, worker):
    await status(message())
    await worker.answer("regrettable")
    [sent] = await admin.outbox(1)
    assert await status(removal(sent["sent_entry_ids"][0])) == "recorded"
    assert [row["text"] for row in await admin.outbox(1)] == [""]


@pytest.mark.settings(max_pending_turns=1)
async def test_a_full_queue_does_not_stop_the_erasing(status, worker, mirrored):
    await status(direct_message("secret", id="m"))
    await worker.answer()
    await status(direct_message("waiting"))
    assert await status(removal("m")) == "recorded"
    assert [entry["text"] for entry in await mirrored()] == ["waiting"]


async def test_a_disabled_binding_still_erases_and_wakes_nobody(admin, worker, mirrored):
    async with FakeSlack() as slack:
        slack.webhook_urls = (await admin.bind("slack", "slack", config=slack.config()))["webhook_urls"]
        sent_at = await slack.mention("secret")
        await worker.answer()
        await admin.patch("/api/v1/agents/agent/signal-bindings/slack", {"enabled": False})
        await slack.mention("unheard")
        await slack.remove(sent_at)
    assert (await mirrored(), await worker.pending()) == ([], [])
