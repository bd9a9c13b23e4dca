"""Two senders of one reply, as when an instance freezes, on a store whose clock the test moves."""

from types import SimpleNamespace

import pytest

from tests.support.api import direct_message
from wakeline.adapters.api import Permanent, Retryable, Send, Sent, UnknownOutcome
from wakeline.common.clock import HOUR, MINUTE, to_datetime
from wakeline.pipeline.outbox.claims import claim_due
from wakeline.pipeline.outbox.results import Result, record_results
from wakeline.pipeline.outbox.sent_entries import SentPart
from wakeline.store.store import Store


@pytest.fixture
async def outbox(server, admin, worker, monkeypatch):
    """Holds one reply, which the server's own sender leaves alone."""
    monkeypatch.setattr("wakeline.pipeline.providers.delivery.waiting_lanes", lambda reader: [])
    await admin.signal(direct_message())
    await worker.answer("hello")
    [row] = await admin.outbox(1, "pending")
    real = server.services.store

    async def claim():
        return await store.write(admin.workspace_id, claim_due, row["binding_uuid"], 10)

    async def record(claimed, error=None):
        send = Send(operation="post", key="k", queued_at=to_datetime(0), channel_id="c1", text="hello")
        outcome = error or SentPart(claimed, send, Sent(entry_id="r1"))
        await store.write_batched(admin.workspace_id, record_results, Result(claimed, 0, 0, 1, outcome))
        return (await admin.get("/api/v1/outbox"))["outbox"][0]

    made = SimpleNamespace(now=real.now(), claim=claim, record=record)
    store = Store(real.database, real.settings, lambda: made.now)
    yield made
    await store.close()


async def two_senders(outbox):
    [first] = await outbox.claim()
    assert await outbox.claim() == []
    outbox.now += 2 * MINUTE
    [second] = await outbox.claim()
    assert (first.row.in_doubt, second.row.in_doubt) == (False, True)
    return first, second


async def test_a_late_error_does_not_undo_a_recovered_send(outbox):
    first, second = await two_senders(outbox)
    sent = await outbox.record(second)
    assert sent["status"] == "sent"
    for error in (Permanent("no"), UnknownOutcome("maybe"), Retryable("later"), None):
        assert await outbox.record(first, error) == sent


async def test_a_late_success_counts_and_a_late_error_does_not(outbox):
    first, second = await two_senders(outbox)
    assert (await outbox.record(first, Permanent("no")))["status"] == "sending"
    assert (await outbox.record(first))["status"] == "sent"
    assert (await outbox.record(second, Permanent("no")))["status"] == "sent"


async def test_doubt_lasts_until_the_reply_is_given_up_after_a_day(outbox):
    _, claimed = await two_senders(outbox)
    for _ in range(24):
        assert (await outbox.record(claimed, Retryable("down")))["status"] == "unknown"
        outbox.now += HOUR
        [claimed] = await outbox.claim()
    row = await outbox.record(claimed, Retryable("down"))
    assert (row["status"], row["error"]) == ("failed", "Gave up after 26 tries: down (an earlier try may have arrived)")
