"""Grants, modes and reasons as the gateway keeps them, and who may stop what."""

import pytest

from tests.support.api import about, direct_message, message
from tests.support.turns import said

BOSS = {"id": "boss", "name": "Bo"}
TESTS = {"text": "Run the tests?", "needs": ["Bash(npm test a)"], "rules": ["Bash(npm test *)"]}
EDIT = {"text": "Edit?", "purpose": "edit", "needs": ["Edit(./**)"], "rules": ["Edit(./**)"]}


@pytest.fixture(autouse=True)
async def approvers(admin, agent):
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"approvers": ["boss"]})


def request(turn, wanted):
    return turn.post("tools/request_approval", wanted)


async def write(admin, text, author=BOSS):
    return await admin.signal(direct_message(text, author=author))


async def test_a_grant_holds_in_its_session_until_an_approver_revokes_it(admin, turn, begin):
    assert (await request(turn, TESTS))["status"] == "open"
    assert (await write(admin, "allow for this thread", None))["status"] == "ignored"
    assert (await write(admin, "Allow for this thread"))["status"] == "accepted"
    assert (await request(turn, TESTS | {"needs": ["Bash(npm test b)"]}))["answer"] == "Allow"
    for needs in ([], ["Bash(npm test b)", "Bash(rm x)"]):
        assert (await request(turn, TESTS | {"needs": needs}))["status"] == "open"
    assert (await request(await begin(direct_message(channel="other")), TESTS))["status"] == "open"

    await write(admin, "/allowed revoke 1", None)
    await write(admin, "/allowed revoke 1 2")
    assert (await request(turn, TESTS))["answer"] == "Allow"
    assert (await write(admin, "/Allowed  Revoke １"))["reason"] == "Revoked: `Bash(npm test *)`."
    assert (await request(turn, TESTS))["status"] == "open"
    granting, covered, *_ = (await admin.turn(turn.uuid))["decisions"]
    assert (granting["granted"], covered["covered_by"]) == (TESTS["rules"], TESTS["rules"])
    assert granting["answered_by"] == covered["answered_by"] == "Bo"


@pytest.mark.sqlite_only
async def test_only_approvers_set_the_mode_and_the_model(admin, turn, begin):
    for text in ("/mode edits", "/model big"):
        await write(admin, text, None)
    assert await said(admin, 2) == ["Only an approver can change the mode.", "Only an approver can change the model."]
    await write(admin, "/mode EDITS")
    assert (await request(turn, EDIT))["answer"] == "Allow"
    await write(admin, "/mode plan")
    await write(admin, "/model big")
    refused = await request(turn, EDIT)
    assert refused["answer"] == "Deny" and "plan mode" in refused["reason"]
    await turn.finish()
    later = await begin()
    assert (later.claimed["mode"], later.claimed["model"]) == ("plan", "big")
    await request(later, {"text": "My plan", "purpose": "plan"})
    await write(admin, "allow")
    assert (await request(later, EDIT))["status"] == "open"


@pytest.mark.sqlite_only
async def test_a_reason_comes_typed_after_a_button_or_by_rest(admin, turn):
    async def outcome(card):
        found = await turn.get(f"questions/{card['uuid']}")
        return found["answer"], found.get("reason")

    card = await request(turn, TESTS)
    await write(admin, "DENY: too slow")
    assert await outcome(card) == ("Deny", "too slow")

    card = await request(turn, TESTS)
    await admin.signal(about("action", "card", action={"id": card["uuid"], "actor_id": "boss", "value": "4"}))
    await write(admin, "someone else's words", None)
    assert await outcome(card) == (None, None)
    await write(admin, "Use the staging data")
    assert await outcome(card) == ("Deny with a reason", "Use the staging data")

    card = await request(turn, TESTS | {"full_text": "all of it"})
    assert (await admin.get("/api/v1/cards"))["cards"][0]["full_text"] == "all of it"
    path = f"/api/v1/cards/{card['uuid']}/answer"
    assert (await admin.call("POST", path, {"value": 4, "reason": " "})).status == 400
    await admin.post(path, {"value": "Deny", "reason": "Not today"})
    assert await outcome(card) == ("Deny", "Not today")


async def test_a_top_level_stop_is_the_senders_own_and_all_is_for_approvers(admin, worker, begin):
    mine, theirs = await begin(message(id="a")), await begin(message(id="b", author={"id": "u2"}))
    waiting = await admin.signal(message(id="c", author={"id": "u2"}))
    await admin.signal(message("/stop", id="nothing", author={"id": "u3"}))
    await admin.signal(message("/stop all", id="refused"))
    assert (await worker.heartbeat())["stop"] == []
    await admin.signal(message("/stop", id="own"))
    assert (await worker.heartbeat())["stop"] == [mine.uuid]
    await admin.signal(message("/stop ALL", id="all", author=BOSS))
    assert sorted((await worker.heartbeat())["stop"]) == [mine.uuid, theirs.uuid]
    assert (await admin.turn(waiting["turn_uuid"]))["status"] == "cancelled"
    told = {row["thread_id"]: row["text"] for row in await admin.outbox(7)}
    assert [told[it] for it in "abc"] == ["Stopped by `Sam`.", "Stopped by `Bo`.", "Stopped by `Bo`."]
    assert told["nothing"].startswith("Nothing of yours") and told["refused"].startswith("Only an approver")


@pytest.mark.sqlite_only
async def test_a_thread_is_told_once_that_an_admin_stopped_its_turn(admin, turn):
    for _ in range(2):
        await admin.post(f"/api/v1/turns/{turn.uuid}/cancel")
    assert [row["text"] for row in (await admin.get("/api/v1/outbox"))["outbox"]] == ["Stopped by an admin."]
