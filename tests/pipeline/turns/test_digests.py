"""Storms of machines' events, on a clock that the test moves."""

import json
import uuid

import pytest

from tests.pipeline.turns.world import VAULT
from tests.support.api import about, alert, message
from tests.support.turns import HeldTurn, travel
from tests.support.worker import texts
from wakeline.pipeline.inbound.facts import IncomingFact, read_fact
from wakeline.pipeline.inbound.ingress import ingest
from wakeline.pipeline.turns.claim import AdvanceRequest, claim_turns
from wakeline.pipeline.turns.control import cancel_turn
from wakeline.pipeline.turns.finish import finish_turns
from wakeline.wire.daemon import TurnAdvance
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import put_binding

__all__ = ["travel"]


class Source:
    """A binding with default rules, and a daemon that ends each turn at once."""

    def __init__(self, world, binding):
        self.world, self.binding, self.sizes = world, binding, []

    async def send(self, groups):
        facts = (read_fact(json.dumps(alert(group=str(group))).encode()) for group in groups)
        return await self.world.write(
            ingest, [IncomingFact(it, self.binding.config_id, self.binding.id) for it in facts]
        )

    async def work(self):
        world = self.world
        await world.beat()
        while offers := await world.pending():
            ids = {"session_id": offers[0].session_id, "turn_uuid": offers[0].turn_uuid}
            ids |= {"connection_uuid": world.connection, "admission_uuid": str(uuid.uuid4())}
            claim, finish = (AdvanceRequest(world.agent, TurnAdvance(status=it, **ids)) for it in ("running", "ended"))
            [claimed] = await world.write(claim_turns, [claim])
            await world.write(finish_turns, [finish])
            self.sizes.append(claimed.digest_count or len(claimed.events))

    async def storm(self, count, seconds, groups):
        """Spreads the events evenly, in 300 steps at most, and then waits until all are answered."""
        steps = min(count, 300)
        for step in range(steps):
            await self.send(number % groups for number in range(count * step // steps, count * (step + 1) // steps))
            await self.work()
            await self.world.wait(seconds / steps)
        await self.world.wait(300)
        await self.work()


@pytest.fixture
async def source(world):
    await world.write(put_binding, VAULT, "agent", "web", "alerts", BindingChange())
    return Source(world, await world.write(lambda tx: routing_of(tx).named("agent", "alerts")))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("count", "seconds", "groups", "most"),
    [(300, 10, 1, 10), (10_000, 3600, 1, 30), (300, 10, 300, 15), (3000, 3600, 3000, 30), (3000, 3600, 8, 45)],
)
async def test_a_storm_makes_few_turns_that_cover_every_event(source, count, seconds, groups, most):
    await source.storm(count, seconds, groups)
    assert len(source.sizes) <= most
    assert sum(source.sizes) == count


async def test_a_quiet_source_is_never_delayed_even_after_a_storm_or_beside_one(world, source):
    await source.storm(20, 1, 1)
    for _ in range(20):
        await source.send(["noisy"] * 10)
    await source.work()
    await world.wait(1800)
    for _ in range(12):
        await source.send(["noisy"] * 10)
        [outcome] = await source.send([0])
        assert outcome.turn_uuid in [offer.turn_uuid for offer in await world.pending()]
        await source.work()
        await world.wait(30)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("groups", [1, 1000])
async def test_cancelled_digests_do_not_put_off_the_next(world, source, groups):
    await source.send(number % groups for number in range(10))
    await source.work()
    await world.wait(5)
    await source.work()
    for number in range(10, 30):
        [outcome] = await source.send([number % groups])
        await world.write(cancel_turn, outcome.turn_uuid)
    [outcome] = await source.send([30 % groups])
    await world.wait(10)
    assert [offer.turn_uuid for offer in await world.pending()] == [outcome.turn_uuid]


async def pour(admin, worker, facts):
    """Answers the turns that are due at once, and returns the outcomes of all the facts."""
    outcomes = [await admin.signal(fact) for fact in facts]
    while await worker.pending():
        await worker.answer()
    return outcomes


async def test_a_digest_has_the_counts_the_first_the_latest_and_what_changed_and_reads_the_rest(admin, worker, travel):
    await travel(0)
    levels = ["warning"] * 60 + ["critical"] * 10
    facts = [alert(f"Disk at {n}", data={"level": level, "used": n}) for n, level in enumerate(levels)]
    for fact in facts[::2]:  # The order of a payload's keys means nothing.
        fact["entry"]["data"] = dict(reversed(fact["entry"]["data"].items()))
    waiting = await admin.turn((await pour(admin, worker, facts))[5]["turn_uuid"])
    assert (waiting["state"]["name"], waiting["digest_count"]) == ("gathering", 65)
    await travel(5)
    claimed = await worker.claim()
    prompt = claimed["prompt"]
    assert (claimed["digestCount"], texts(claimed)[0], texts(claimed)[-1]) == (65, "Disk at 5", "Disk at 69")
    assert "this turn has 65 events" in prompt and "55 like the first" in prompt
    assert '10 like this one: level: "warning" → "critical"' in prompt
    assert "Disk at 5\n" in prompt and "Disk at 69\n" in prompt

    turn = HeldTurn(worker, claimed)
    first = await turn.get("digest")
    rest = await turn.get("digest", after=first["next_after"])
    read = [event["text"].splitlines()[0] for event in first["events"] + rest["events"]]
    assert (read, rest["next_after"]) == ([f"Disk at {n}" for n in range(5, 70)], None)

    [channel] = (await admin.get("/api/v1/channels"))["channels"]
    assert len((await admin.get(f"/api/v1/channels/{channel['uuid']}/entries", limit=500))["entries"]) == 70
    assert [it["status"] for it in (await admin.get("/api/v1/trace", limit=500))["facts"]] == ["accepted"] * 70


async def test_a_storm_across_groups_is_counted_by_group(admin, worker, travel):
    await travel(0)
    await pour(admin, worker, [alert(group=f"host{n}") for n in (*range(14), 12, 12)])
    await travel(5)
    prompt = (await worker.claim())["prompt"]
    assert "6 events in 4 groups" in prompt and '3 in "host12"' in prompt


async def test_a_failed_digest_runs_again_whole_without_its_removed_events(admin, worker, travel):
    await travel(0)
    facts = [alert(f"Disk {n}") for n in range(9)]
    await pour(admin, worker, facts)
    await admin.signal(about("entry_removed", facts[5]["entry"]["id"], channel="alerts"))
    await travel(5)
    await worker.finish(await worker.claim(), status="interrupted", interruptedReason="error")
    await admin.signal(alert("Later"))
    await travel(20)
    assert texts(await worker.answer()) == ["Disk 6", "Disk 7", "Disk 8"]
    assert texts(await worker.answer()) == ["Later"]


@pytest.mark.sqlite_only
async def test_with_pace_off_each_event_has_a_turn_at_once(admin, worker):
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"pace": "off"})
    for number in range(12):
        await admin.signal(alert(str(number)))
    assert [texts(await worker.answer()) for _ in range(12)] == [[str(number)] for number in range(12)]


@pytest.mark.sqlite_only
async def test_people_are_never_paced(admin, worker, travel):
    await travel(0)
    for number in range(12):
        await admin.signal(message(str(number), thread_id="t"))
        assert texts(await worker.answer()) == [str(number)]


@pytest.mark.sqlite_only
async def test_a_standing_callbacks_storm_is_a_digest_that_holds_up_no_person(admin, worker, travel):
    await travel(0)
    await admin.signal(message(thread_id="t"))
    turn = HeldTurn(worker, await worker.claim())
    url = (await turn.post("callbacks", {"label": "build", "mode": "standing"}))["url"]
    await turn.finish()
    for number in range(20):
        await admin.call("POST", url, {"step": number})
    await admin.signal(message("What is going on?", thread_id="t"))
    assert texts(await worker.answer()) == ["What is going on?"]
    await pour(admin, worker, [])
    await travel(5)
    digest = await worker.claim()
    assert digest["digestCount"] == 15 and "step: 5 → 19" in digest["prompt"]
