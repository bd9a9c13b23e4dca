import asyncio

import pytest
from sqlalchemy import delete, select

from tests.support.api import message
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.common.clock import DAY, SECOND
from wakeline.errors import Conflict
from wakeline.store.schema.turns import turns
from wakeline.store.schema.usage import daily_usage
from wakeline.workspace.budgets.accounts import budgets_of
from wakeline.workspace.budgets.changes import change_agent_budget

AGENT = "/api/v1/agents/agent"
BINDING = f"{AGENT}/signal-bindings/chat"
ANN, BOB = {"id": "ann", "name": "Ann"}, {"id": "bob", "name": "Bob"}


async def spend(worker, **usage):
    claimed = await worker.claim()
    await worker.finish(claimed, usage=usage)
    return claimed


async def warnings(admin):
    found = (await admin.get("/api/notifications"))["notifications"]
    return [it["message"] for it in found if it["action"] == "budget_warning"]


async def notices(admin, count):
    return [row["text"] for row in await admin.outbox(count)]


def alert(number):
    return message(f"alert {number}", channel=f"alerts{number}", kind="webhook_endpoint", reply_mode="none")


async def test_at_the_limit_a_turn_waits_its_asker_is_told_and_a_higher_budget_releases_it(admin, worker):
    await admin.patch("/api/v1/workspace", {"timezone": "Asia/Tokyo"})
    changed = await admin.patch(AGENT, {"budget": {"tokens_per_day": 100}})
    assert changed["agent"]["budget"] == {"tokens_per_day": 100}
    for tokens, warned in ((79, 0), (1, 1), (20, 1)):
        await admin.signal(message())
        await spend(worker, input_tokens=tokens)
        assert len(await warnings(admin)) == warned
    assert (await warnings(admin))[0].startswith("agent has used 80% of today's budget: 80 of 100 tokens.")

    for text in ("one", "two"):
        late = await admin.signal(message(text, thread_id="t", author={"timezone": "Asia/Kolkata"}))
    assert await worker.pending() == []
    [notice] = await notices(admin, 1)
    assert notice.startswith("I have used my budget for today.")
    assert " 20:30 (Asia/Kolkata)" in notice
    waiting = await admin.turn(late["turn_uuid"])
    assert (waiting["status"], waiting["reason"]) == ("pending", "Waiting: the agent's budget for today is spent")
    assert [it["waiting"] for it in (await admin.get("/api/v1/budgets"))["budgets"]] == ["everyone"]

    await admin.patch(AGENT, {"budget": {"tokens_per_day": 1000}})
    assert texts(await worker.answer()) == ["one", "two"]
    assert len(await warnings(admin)) == 1


async def test_claims_at_once_cannot_pass_the_limit(admin, worker):
    await admin.patch(BINDING, {"budget": {"turns_per_day": 2}})
    for _ in range(5):
        await admin.signal(message())
    answers = await asyncio.gather(*(worker.advance(worker.ids(it), "running") for it in await worker.pending()))
    assert sorted(it.status for it in answers) == [200, 200, 409, 409, 409]
    assert await worker.pending() == []
    assert len(await notices(admin, 3)) == 3
    await admin.patch(BINDING, {"budget": None})

    async def all_offered():
        return len(await worker.pending()) == 3

    await until(all_offered)


@pytest.mark.sqlite_only
async def test_one_senders_limit_holds_up_nobody_else_in_the_same_thread(admin, worker):
    await admin.patch(BINDING, {"sender_budget": {"turns_per_day": 1}})
    assert await admin.patch(f"{AGENT}/senders/chat/bob", {"budget": {"turns_per_day": 9}}) == {
        "budget": {"turns_per_day": 9}
    }
    await admin.bind()  # A PUT that names no budget keeps them.
    await admin.signal(message("ann 1", author=ANN, thread_id="t"))
    running = await worker.claim()
    for text, author in (("bob 1", BOB), ("ann 2", ANN), ("bob 2", BOB)):
        await admin.signal(message(text, author=author, thread_id="t"))
    await worker.finish(running)
    assert texts(await worker.answer()) == ["bob 1", "bob 2"]
    await admin.signal(message("bob 3", author=BOB, thread_id="t"))
    assert texts(await worker.answer()) == ["bob 3"]
    assert await worker.pending() == []
    [notice] = await notices(admin, 1)
    assert notice.startswith("You have used your budget for today.")

    await admin.patch(f"{AGENT}/senders/chat/ann", {"budget": {"turns_per_day": 2}})
    assert texts(await worker.answer()) == ["ann 2"]


@pytest.mark.sqlite_only
async def test_machines_leave_a_share_for_people(admin, worker):
    await admin.patch(AGENT, {"budget": {"usd_per_day": 1}})
    await admin.signal(alert(1))
    await spend(worker, cost_usd=5)
    held = await admin.signal(alert(2))
    assert "kept for people" in (await admin.turn(held["turn_uuid"]))["reason"]
    await admin.signal(message("help"))
    assert texts(await worker.answer()) == ["help"]
    assert await worker.pending() == []


@pytest.mark.sqlite_only
@pytest.mark.settings(turn_backoff_s=0.001)
async def test_failed_attempts_are_charged_and_share_one_cap(admin, worker):
    await admin.patch(AGENT, {"budget": {"tokens_per_turn": 100, "turns_per_day": 1}})
    sent = await admin.signal(message())
    for left in (100, 40):
        claimed = await worker.claim()
        assert claimed["cap"] == {"tokens": left}
        await worker.finish(claimed, status="interrupted", interruptedReason="error", usage={"output_tokens": 60})
    assert (await admin.turn(sent["turn_uuid"], "interrupted"))["reason"] == "It reached the cap for one turn"
    assert "reached the cap" in (await notices(admin, 1))[0]
    total = (await admin.get("/api/v1/usage"))["total"]
    assert (total["turns"], total["tokens"]) == (1, 120)


async def test_what_an_attempt_used_before_it_lost_its_lease_counts_once(world):
    turn_id = await world.say()
    await world.claim("lost")
    await world.wait(91)
    for _ in range(2):
        with pytest.raises(Conflict):
            await world.finish("lost", reason="user", usage={"input_tokens": 60})
    assert [it["usage"] for it in (await world.turn(turn_id))["attempts"]] == [{"input_tokens": 60}]
    totals = await world.store.read(lambda it: it.all(select(*daily_usage.c["turns", "input_tokens"])))
    assert {tuple(row) for row in totals} == {(1, 60)}


async def test_the_new_day_releases_a_turn_that_is_older_than_max_age(world):
    await world.write(change_agent_budget, "agent", {"turns_per_day": 0})
    turn_id = await world.say()
    for _ in range(3):
        await world.wait(DAY / SECOND)
    assert (await world.turn(turn_id))["status"] == "pending"

    await world.write(change_agent_budget, "agent", {"turns_per_day": 1})
    await world.wait(DAY / SECOND)
    await world.beat()
    await world.claim("first")
    await world.finish("first")
    second, midnight = await world.say(), await world.write(lambda tx: budgets_of(tx).tomorrow_at(tx.now))
    await world.wait((midnight - world.now - 1) / SECOND)
    assert await world.pending() == []
    await world.wait(0.001)
    assert [it.turn_uuid for it in await world.pending()] == [second]
    assert await world.column(turns.c.expires_at) == [None, midnight + DAY]


async def test_usage_is_reported_every_way_after_the_turns_are_gone(server, admin, worker, new_workspace):
    for author, channel, cost in ((ANN, "c1", 0.1), (ANN, "c2", 0.2), (BOB, "c2", 0.5)):
        await admin.signal(message(author=author, channel=channel))
        await spend(worker, input_tokens=10, output_tokens=1, cost_usd=cost)
    await admin.signal(alert(1))
    await spend(worker, cost_usd=1)
    workspace_id = (await admin.get("/api/v1/me"))["company_uuid"]
    await server.services.store.write(workspace_id, lambda tx: tx.run(delete(turns)))
    await admin.delete(BINDING)

    async def rows(by, **more):
        found = (await admin.get("/api/v1/usage", by=by, **more))["usage"]
        return [(it["name"], it["turns"], it["tokens"], it["cost_usd"]) for it in found]

    assert await rows("agent") == [("agent", 4, 33, 1.8)]
    assert await rows("binding", agent="Agent") == [("agent/chat", 4, 33, 1.8)]
    assert await rows("channel", limit=2) == [("alerts1", 1, 0, 1), ("c2", 2, 22, 0.7)]
    assert await rows("person") == [("Bob", 1, 11, 0.5), ("Ann", 2, 22, 0.3)]
    yesterday, today = (await admin.get("/api/v1/usage", days=2))["usage"]
    assert (yesterday["turns"], today["turns"], today["machines"]["cost_usd"]) == (0, 4, 1)
    assert (await (await new_workspace()).get("/api/v1/usage", by="agent"))["usage"] == []
    assert (await (await admin.add_user()).call("GET", "/api/v1/usage")).status == 403


@pytest.mark.sqlite_only
async def test_a_bad_budget_is_refused_by_name(admin, agent):
    bad = [{"turns_per_day": -1}, {"turns_per_day": 1.5}, {"usd_per_day": True}, {"usd_per_turn": 0}, {"turns": 1}]
    for path in (AGENT, BINDING, f"{AGENT}/senders/chat/ann"):
        for budget in bad:
            answer = await admin.call("PATCH", path, {"budget": budget})
            assert answer.status in (400, 422)
            assert next(iter(budget)) in answer.text
    assert (await admin.get("/api/v1/budgets"))["budgets"] == []


@pytest.mark.sqlite_only
async def test_usage_and_status_in_the_chat(admin, worker):
    await admin.patch("/api/v1/workspace", {"timezone": "UTC"})
    await admin.patch(BINDING, {"sender_budget": {"turns_per_day": 1}})
    for author in (ANN, BOB):
        await admin.signal(message(author=author))
        await spend(worker, input_tokens=1500, cost_usd=0.25)
    for text in ("more", "!status", "/Usage"):
        await admin.signal(message(text, author=ANN, thread_id="t"))
    _, status, usage = await notices(admin, 3)
    assert " 00:00 (UTC), or until an admin raises it." in status and status.endswith("(It waits for a budget).")
    assert usage.splitlines()[2:] == [
        "- You: 1 of 1 turns, 1,500 tokens, $0.25",
        "- This channel: 2 turns, 3,000 tokens, $0.50",
        "- All my work: 2 turns, 3,000 tokens, $0.50",
    ]
    await admin.patch(BINDING, {"sender_policy": "anyone"})
    await admin.signal(message("/usage", author={"id": "stranger"}))
    assert (await notices(admin, 4))[3].splitlines()[2:] == ["- You: 0 of 1 turns, 0 tokens, $0.00"]
