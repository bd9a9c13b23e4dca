import asyncio

import msgspec
import pytest

from tests.fakes.webhook import FakeWebhook
from tests.support.api import about, direct_message, message
from tests.support.turns import HeldTurn, said, shown, turns_of
from tests.support.worker import connect
from wakeline.pipeline.turns.claim import AdvanceRequest
from wakeline.pipeline.turns.finish import finish_turns
from wakeline.wire.daemon import TurnAdvance

INVOKED = "signal.action.invoked"
APPROVAL = {"text": "Run it?", "options": ["Allow", "Deny"], "kind": "approval"}


async def ask(turn, **fields):
    return (await turn.post("questions", {"text": "Tea?", "options": ["Yes", "No"], **fields}))["uuid"]


async def state(turn, card):
    found = await turn.get(f"questions/{card}")
    return found["status"], found["answer"]


@pytest.fixture
def press(admin):
    async def post(card, value, actor="u1", trusted=True):
        action = {"id": card, "actor_id": actor, "value": value, "trusted": trusted}
        return (await admin.signal(about("action", "card", action=action)))["status"]

    return post


async def test_an_awaited_answer_goes_straight_to_its_turn_whatever_is_said_meanwhile(admin, turn, press):
    card = await ask(turn)
    waiting = asyncio.create_task(turn.get(f"questions/{card}", wait=30))
    await admin.signal(direct_message("by the way"))
    assert await press(card, "2") == "accepted"
    assert await waiting == {"uuid": card, "status": "answered", "answer": "No", "answered_by": "u1"}
    await turn.finish()
    assert await turns_of(admin, INVOKED) == []
    await admin.outbox(2)
    [mine] = [entry for entry in await shown(admin) if entry["own"]]
    assert (mine["text"], mine["card_uuid"]) == ("Tea?\n\n**No** (u1)", None)


async def test_twice_never_offered_unknown_and_after_a_newer_message(admin, begin, worker, press):
    turn = await begin(message(id="root"))
    card, overtaken = await ask(turn, wait=False), await ask(turn, text="Cake?", wait=False)
    await turn.finish()
    assert [await press(card, "3"), await press("card_0", "1")] == ["stale_action"] * 2
    assert await press(card, "1", "guest", trusted=False) == "ignored"
    assert sorted(await asyncio.gather(press(card, "1"), press(card, "1"))) == ["accepted", "duplicate_action"]
    assert await press(card, "2") == "stale_action"
    await admin.signal(message("never mind", thread_id="root"))
    assert await press(overtaken, "1") == "stale_action"
    assert len(await turns_of(admin, INVOKED)) == 1
    [event] = (await worker.answer("Brewing"))["events"]
    assert (event["data"]["action"]["value"], event["data"]["question"]) == ("Yes", "Tea?")
    assert [row["thread_id"] for row in await admin.outbox(6) if row["text"] == "Brewing"] == ["root"]


@pytest.mark.parametrize("answered", ["before the end", "after the end"])
async def test_an_answer_that_its_turn_never_read_starts_another(turn, worker, press, answered):
    card = await ask(turn)
    steps = [lambda: press(card, "1"), turn.finish]
    for step in steps if answered == "before the end" else steps[::-1]:
        await step()
    assert [event["data"]["action"]["value"] for event in (await worker.answer())["events"]] == ["Yes"]
    assert await worker.pending() == []


async def test_an_unread_answer_does_not_undo_a_stop(admin, turn, press):
    await press(await ask(turn), "1")
    await admin.signal(direct_message("/stop"))
    await turn.finish()
    assert await turns_of(admin, INVOKED) == []


async def test_only_an_approver_or_an_admin_answers_an_approval(admin, agent, turn, press):
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"approvers": ["boss"]})
    first, second = await ask(turn, **APPROVAL), await ask(turn, **APPROVAL)
    assert await press(first, "1") == "ignored"
    assert (await admin.signal(direct_message("allow")))["status"] == "ignored"
    path = f"/api/v1/cards/{second}/answer"
    for client, status in [(turn, 403), (agent, 404), (await admin.add_user(), 404)]:
        assert (await client.call("POST", path, {"value": "Allow"})).status == status
    assert [card["uuid"] for card in (await admin.get("/api/v1/cards"))["cards"]] == [second, first]
    assert await press(first, "1", "boss") == (await admin.post(path, {"value": "Deny"}))["status"] == "accepted"
    assert [await state(turn, card) for card in (first, second)] == [("answered", "Allow"), ("answered", "Deny")]
    assert (await admin.get("/api/v1/cards"))["cards"] == []


async def test_whoever_may_not_allow_is_told_once_who_may(admin, turn, press):
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"approvers": ["boss"]})
    await admin.signal(direct_message("hello", author={"id": "boss", "name": "<@here> `Bo`", "trusted": True}))
    card = await ask(turn, **APPROVAL)
    for actor, trusted in [("u1", True), ("u1", True), ("stranger", False), ("u2", True), ("u3", True), ("u4", True)]:
        assert await press(card, "1", actor, trusted) == "ignored"
    named = "That answer did not count. This request can be answered by `here Bo`, or by an admin in the console."
    unnamed = "That answer did not count: only an approver or an admin can answer this request."
    assert (await said(admin, 4))[1:] == [named, unnamed, named]
    assert await press(card, "1", "boss") == "accepted"


async def test_an_approval_lapses_with_its_time_and_with_its_turn(admin, turn, press, travel):
    brief, long = await ask(turn, **APPROVAL, timeout_s=5), await ask(turn, **APPROVAL)
    await travel(5)
    assert [await state(turn, card) for card in (brief, long)] == [("expired", None), ("open", None)]
    await turn.finish()
    for card in (brief, long):
        assert await press(card, "1", admin.uuid) == "stale_action"


async def test_an_approval_never_shows_in_a_public_place(admin, begin):
    fact = message(kind="issue")
    fact["channel"]["public"] = True
    turn = await begin(fact)
    card = await ask(turn, **APPROVAL)
    await turn.post("progress", {"text": "Using `Bash`"})
    [notice] = (await admin.get("/api/notifications"))["notifications"]
    assert (notice["action"], notice["entityUuid"]) == ("answer_needed", card)
    await admin.post(f"/api/v1/cards/{card}/answer", {"value": 1})
    await turn.finish("Done")
    assert await said(admin, 1) == ["Done"]


@pytest.mark.parametrize(
    ("labels", "typed", "answer"),
    [
        (["Yes", "No"], "@agent ＹＥＳ.", "Yes"),
        (["3", "1"], "1", "1"),
        (["Go", "Go!"], "go!", "Go!"),
        (["Yes", "No"], "1", None),
        (["!", "No"], "...", None),
    ],
)
@pytest.mark.sqlite_only
async def test_a_typed_label_answers_but_a_number_that_was_never_shown_does_not(admin, turn, labels, typed, answer):
    card = await ask(turn, options=labels)
    await admin.signal(direct_message(typed))
    assert (await state(turn, card))[1] == answer


@pytest.mark.sqlite_only
async def test_without_buttons_the_options_are_numbered(admin, begin):
    async with FakeWebhook() as provider:
        await admin.bind("webhook", "hook", config=provider.config())
        turn = await begin(binding="hook")
        card = await ask(turn)
        assert "2. No" in (await provider.wait_for_delivered(1))[0].text
        await admin.signal(direct_message(" 2) "), binding="hook")
        assert await state(turn, card) == ("answered", "No")


@pytest.mark.sqlite_only
async def test_bad_questions_and_other_sessions_are_refused(begin):
    turn, other = await begin(), await begin(direct_message(channel="c2"))
    for bad in [{"options": ["a", "A "]}, {"options": ["x" * 76]}, {"text": " "}, {**APPROVAL, "wait": False}]:
        assert (await turn.call("POST", "questions", {"text": "Tea?", "options": ["Yes"], **bad})).status == 400
    cards = [await ask(turn, text=f"Tea at {hour}?") for hour in range(20)]
    assert (await turn.call("POST", "questions", APPROVAL)).status == 429
    assert (await other.call("GET", f"questions/{cards[0]}")).status == 404


async def test_a_card_and_progress_are_tidied_where_they_are_shown(admin, turn, press):
    await admin.bind(deliver_to={"binding": "chat", "channel_id": "ops"})
    card = await ask(turn)
    await admin.outbox(1)
    await turn.post("progress", {"text": "Thinking"})
    await admin.outbox(2)
    await admin.bind(deliver_to={"binding": "chat", "channel_id": "elsewhere"})
    await press(card, "1")
    await state(turn, card)
    await turn.finish()
    assert len({row["channel_uuid"] for row in await admin.outbox(4)}) == 1
    assert [entry["text"] for entry in await shown(admin) if entry["own"]] == ["Tea?\n\n**Yes** (u1)"]


async def test_an_unread_answer_and_a_mention_in_one_batch_are_both_run(server, admin, agent, worker):
    helper, project = await admin.add_agent("helper"), await admin.post("/api/projects", {"name": "Tea"})
    task = await admin.post(f"/api/projects/{project['uuid']}/tasks", {"title": "Boil"})
    mention = f"@[agent](agent:{agent.uuid})"
    both = f"{mention} @[helper](agent:{helper.uuid})"
    await admin.post("/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": both})
    async with connect(helper) as other:
        asking, mentioning = HeldTurn(worker, await worker.claim()), await other.claim()
        await admin.post(f"/api/v1/cards/{await ask(asking)}/answer", {"value": "Yes"})

    async def finish(owner, claimed, **result):
        request = msgspec.convert({**claimed["ids"], "status": "ended", **result}, TurnAdvance)
        return AdvanceRequest(await server.services.authenticator.bearer(owner.key), request)

    batch = [await finish(agent, asking.claimed), await finish(helper, mentioning, reply={"text": mention})]
    await server.services.store.write(admin.workspace_id, finish_turns, batch)
    first = await worker.answer()
    triggers = [first["events"][0]["type"], *(offer["trigger"] for offer in await worker.pending())]
    assert triggers == ["notification.received", INVOKED]
