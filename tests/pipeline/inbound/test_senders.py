import pytest

from tests.support.api import about, direct_message, message
from tests.support.worker import texts


def stranger(text="hello", sender="x", **fields):
    return direct_message(text, author={"id": sender, "name": "Stranger", "trusted": False}, **fields)


async def listed(admin, status="held"):
    return (await admin.get("/api/v1/senders", status=status))["senders"]


async def test_each_sender_policy(admin, status):
    for policy, expected in {
        "trusted": "accepted held",
        "approved": "held held",
        "anyone": "accepted accepted",
    }.items():
        await admin.bind(sender_policy=policy)
        assert [await status(message()), await status(stranger())] == expected.split()


@pytest.mark.parametrize("sender", ["x", " x/1 "])
async def test_approval_releases_what_was_held_in_order(admin, status, worker, sender):
    for name in ("one", "gone", "two"):
        assert await status(stranger(name, sender, id=name)) == "held"
    await status(about("entry_removed", "gone"))
    assert await worker.pending() == []
    assert [it["action"] for it in (await admin.get("/api/notifications"))["notifications"]] == ["sender_held"]
    [held] = await listed(admin)
    assert await admin.post(f"/api/v1/senders/{held['uuid']}/approve") == {"released": 2}
    assert await admin.post(f"/api/v1/senders/{held['uuid']}/approve") == {"released": 0}
    assert texts(await worker.answer()) == ["one", "two"]
    assert await status(stranger(sender=sender)) == "accepted"
    await admin.delete(f"/api/v1/senders/{held['uuid']}")
    assert await status(stranger(sender=sender)) == "held"


async def test_a_blocked_sender_is_ignored_even_in_a_waiting_turn(admin, status, worker):
    await admin.bind(sender_policy="anyone")
    accepted = await admin.signal(message())
    [offer] = await worker.pending()
    await admin.put("/api/v1/agents/agent/senders/chat/u1", {"status": "Blocked"})
    assert await status(message()) == "ignored"
    assert (await worker.advance(worker.ids(offer), "running")).status == 409
    assert (await admin.turn(accepted["turn_uuid"]))["status"] == "cancelled"


@pytest.mark.settings(max_held_senders=2, max_held_messages=2)
async def test_holds_are_bounded(admin, status):
    assert [await status(stranger(sender=it)) for it in "aaabc"] == ["held", "held", "ignored", "held", "ignored"]
    assert {it["id"]: it["held_messages"] for it in await listed(admin)} == {"a": 2, "b": 1}


async def test_a_pairing_code_works_once_and_never_reaches_the_agent(admin, status, worker):
    code = (await admin.post("/api/v1/agents/agent/signal-bindings/chat/pairing-code"))["code"]
    assert await status(stranger("wake-aaaaaaaaaaaa", "guesser")) == "held"
    assert await status(stranger(f" {code.upper()}\n")) == "recorded"
    assert await status(stranger(code, "late")) == "held"
    assert await status(stranger("now work")) == "accepted"
    assert code not in (await worker.claim())["prompt"].lower()
    assert (await admin.get("/api/v1/signal-bindings"))["signal_bindings"][0]["approvers"] == ["x"]
    assert [it["id"] for it in await listed(admin, "approved")] == ["x"]


async def test_an_event_does_not_call_a_stranger_trusted_because_anyone_may_write(admin, status, worker):
    await admin.bind(sender_policy="anyone")
    await admin.put("/api/v1/agents/agent/senders/chat/approved", {"status": "approved"})
    for fact in (stranger(), stranger(sender="approved"), direct_message()):
        assert await status(fact) == "accepted"
    authors = [event["data"]["entry"]["author"] for event in (await worker.claim())["events"]]
    assert {it["id"]: it["trusted"] for it in authors} == {"x": False, "approved": True, "u1": True}
