import pytest

from tests.support.api import direct_message, message
from tests.support.turns import said
from tests.support.waiting import until
from tests.support.worker import connect
from wakeline.pipeline.triggers import delegations

AGENT = "/api/v1/agents/agent"
ANN = {"id": "ann", "name": "Ann"}
BOARD = {"name": "Made by a delegate"}


@pytest.fixture
async def helper(admin, agent):
    """The daemon of an agent that the first may ask, and that may ask the first."""
    async with connect(await admin.add_agent("helper")) as helper:
        await admin.patch(AGENT, {"may_delegate_to": [" Helper"]})
        await admin.patch("/api/v1/agents/helper", {"may_delegate_to": ["agent"]})
        yield helper


def call(admin, claimed, to="helper", text="Count the widgets"):
    return admin.with_key(claimed["turnToken"]).call("POST", "/api/v1/turn/delegations", {"agent": to, "text": text})


async def hand_on(admin, worker, to="helper", fact=None):
    """Claims the next turn, delegates and ends it."""
    if fact:
        await admin.signal(fact)
    claimed = await worker.claim()
    made = (await call(admin, claimed, to)).data["delegation"]
    await worker.finish(claimed, "Asked")
    return made


def result_of(claimed):
    [event] = claimed["events"]
    assert event["type"] == "delegation.finished"
    return event["data"]["delegation"]["status"], event["data"]["message"]


async def test_the_result_wakes_the_asking_session_once(admin, worker, helper):
    await admin.signal(direct_message("My secret plan", author=ANN))
    first = await worker.claim()
    assert "hand work to: helper" in first["prompt"]
    made = (await call(admin, first)).data
    await worker.finish(first, status="interrupted", interruptedReason="shutdown")
    again = await worker.claim()
    assert (await call(admin, again, "@HELPER", " Count the widgets\n")).data == made
    await worker.finish(again)

    work = await helper.claim()
    assert "Count the widgets" in work["prompt"] and "secret plan" not in work["prompt"]
    await helper.finish(work, long := "There are 7. " * 1000 + "Done")
    result = await worker.claim()
    assert (result["ids"]["sessionId"], result_of(result)) == (first["ids"]["sessionId"], ("done", long))
    await worker.finish(result, "Seven")
    assert await said(admin, 2) == ["I have handed part of this to `helper`, and will answer when it has.", "Seven"]
    assert await helper.pending() == await worker.pending() == []
    chains = [(await admin.turn(it["turn"]["uuid"]))["delegations"] for it in (first, work, result)]
    assert chains == [[made["delegation"] | {"status": "done", "result_turn_uuid": result["turn"]["uuid"]}]] * 3


async def test_the_trace_says_where_each_answer_went(admin, worker, helper):
    await admin.signal(direct_message())
    made = (await call(admin, first := await worker.claim())).data["delegation"]
    await worker.finish(first)
    await helper.answer("Seven")
    states = [(await admin.turn(made[it]))["state"]["name"] for it in ("asking_turn_uuid", "turn_uuid")]
    assert states == ["handed_on", "handed_back"]


async def test_removing_an_agent_in_the_middle_stops_its_part_and_wakes_the_asker(admin, worker, helper):
    await hand_on(admin, worker, fact=direct_message())
    deeper = await hand_on(admin, helper, "agent")
    await admin.delete("/api/v1/agents/helper")
    await admin.turn(deeper["turn_uuid"], "cancelled")
    assert result_of(await worker.claim()) == ("failed", "Its agent was removed")
    assert (await admin.turn(deeper["asking_turn_uuid"]))["state"]["name"] == "called_off"


@pytest.mark.parametrize("path", [AGENT, f"{AGENT}/signal-bindings/chat"])
async def test_it_stops_when_nobody_is_left_to_answer(admin, worker, helper, path):
    made = await hand_on(admin, worker, fact=direct_message())
    await admin.delete(path)
    assert (await admin.turn(made["turn_uuid"], "cancelled"))["delegations"][0]["status"] == "stopped"


async def test_a_dead_turns_result_says_where_to_look_and_not_the_cause(admin, worker, helper):
    made = await hand_on(admin, worker, fact=direct_message())
    await helper.finish(await helper.claim(), status="interrupted", interruptedReason="no_directory", detail="/private")
    status, text = result_of(await worker.claim())
    assert status == "failed" and f"wakeline turns show {made['turn_uuid']}" in text and "/private" not in text


async def test_a_failure_wakes_it_too(admin, worker, helper):
    made = await hand_on(admin, worker, fact=direct_message())
    await admin.post(f"/api/v1/turns/{made['turn_uuid']}/cancel")
    assert result_of(await worker.claim()) == ("failed", "Its turn is cancelled: Cancelled by an admin")


async def test_only_listed_agents_can_be_asked(admin, worker, helper):
    await admin.add_agent("other")
    await admin.signal(direct_message())
    claimed = await worker.claim()
    for uid in ("other", "agent", "absent"):
        assert "only to helper" in (await call(admin, claimed, uid)).text
    assert (await admin.call("PATCH", AGENT, {"may_delegate_to": ["absent"]})).status == 400
    await admin.patch("/api/v1/agents/helper", {"uid": "renamed"})
    assert (await call(admin, claimed, "renamed")).status == 200
    await admin.delete("/api/v1/agents/renamed")
    await admin.add_agent("renamed")
    assert "to no agent" in (await call(admin, claimed, "renamed")).text
    await worker.finish(claimed)
    assert result_of(await worker.claim())[0] == "failed"


async def test_a_chain_has_six_hops_and_each_answers_after_the_next(admin, worker, helper):
    await admin.signal(direct_message())
    daemons = [(worker, "helper"), (helper, "agent")] * 3
    for daemon, to in daemons:
        await hand_on(admin, daemon, to)
    last = await worker.claim()
    assert "handed on 6 times" in (await call(admin, last)).text
    await worker.finish(last, "6")
    for number, (daemon, _) in reversed(list(enumerate(daemons))):
        claimed = await daemon.claim()
        assert result_of(claimed) == ("done", str(number + 1))
        await daemon.finish(claimed, str(number))
    assert (await said(admin, 3))[-1] == "0"


@pytest.mark.sqlite_only
async def test_asking_again_after_each_result_comes_to_an_end(admin, worker, helper, monkeypatch):
    monkeypatch.setattr(delegations, "MAX_IN_CHAIN", 2)
    await admin.signal(direct_message())
    for _ in range(2):
        await hand_on(admin, worker)
        await helper.answer("Again")
    assert (await call(admin, await worker.claim())).status == 429


@pytest.mark.parametrize("way", ["thread", "top level", "block"])
async def test_the_whole_chain_stops_for_its_asker(admin, worker, helper, way):
    ask = direct_message if way == "thread" else lambda text, **more: message(text, kind="im_group", **more)
    await hand_on(admin, worker, fact=ask("Count", author=ANN))
    await hand_on(admin, helper, "agent")
    running = await worker.claim()
    if way == "top level":
        await admin.signal(ask("/stop", author={"id": "bob"}))
        assert (await admin.turn(running["turn"]["uuid"]))["stopping"] is False
    if way == "block":
        await admin.put(f"{AGENT}/senders/chat/ann", {"status": "blocked"})
    else:
        await admin.signal(ask("/stop", author=ANN))
    turn = await admin.turn(running["turn"]["uuid"])
    assert (turn["stopping"], [it["status"] for it in turn["delegations"]]) == (True, ["stopped"] * 2)
    await worker.finish(running, "Too late")
    await admin.signal(direct_message("Other", channel="other"))
    assert (await worker.answer())["events"][0]["type"] == "im.message.addressed"
    assert await worker.pending() == await helper.pending() == []


async def test_it_stops_with_the_asking_turn_and_a_retry_asks_anew(admin, worker, helper):
    await admin.signal(direct_message())
    claimed = await worker.claim()
    made = (await call(admin, claimed)).data["delegation"]
    await admin.post(f"/api/v1/turns/{claimed['turn']['uuid']}/cancel")
    await admin.turn(made["turn_uuid"], "cancelled")
    await worker.finish(claimed, status="interrupted", interruptedReason="user")
    await admin.post(f"/api/v1/turns/{claimed['turn']['uuid']}/retry")
    await hand_on(admin, worker)
    await helper.answer("Seven")
    assert result_of(await worker.claim()) == ("done", "Seven")


async def test_the_asker_pays_and_waits_at_their_budget(admin, worker, helper):
    await admin.patch(f"{AGENT}/signal-bindings/chat", {"sender_budget": {"tokens_per_day": 100}})
    await hand_on(admin, worker, fact=direct_message(author=ANN))
    work = await helper.claim()
    deeper = (await call(admin, work, "agent")).data["delegation"]
    await helper.finish(work, usage={"input_tokens": 100})
    [person] = (await admin.get("/api/v1/usage", by="person"))["usage"]
    assert (person["name"], person["agent_uid"], person["input_tokens"]) == ("Ann", "agent", 100)
    [offer] = await until(worker.pending)
    assert (await worker.advance(worker.ids(offer), "running")).status == 409
    assert "sender's budget" in (await admin.turn(deeper["turn_uuid"]))["reason"]


@pytest.mark.parametrize("board_access", [False, True])
async def test_it_has_no_more_rights_than_the_asker(admin, worker, helper, board_access):
    await admin.patch(f"{AGENT}/signal-bindings/chat", {"board_access": board_access, "approvers": ["ann"]})
    await admin.signal(direct_message("/mode plan", author=ANN))
    await hand_on(admin, worker, fact=direct_message(author=ANN))
    work = await helper.claim()
    turn = admin.with_key(work["turnToken"])
    assert (work["mode"], work["boardAccess"]) == ("plan", board_access)
    assert ((await turn.call("POST", "/api/projects", BOARD)).status == 200) == board_access
    assert (await turn.call("POST", "/api/v1/turn/schedules", {"prompt": "Later", "in_s": 60})).status == 409
    await admin.signal(direct_message("/status"))
    assert "`helper`, and have no result yet" in (await said(admin, 4))[-1]
