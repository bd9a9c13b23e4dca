"""A broken agent, poisoned turns and dead daemons, on a store whose clock the test moves."""

import json
import uuid

import pytest

from tests.pipeline.turns.world import VAULT
from wakeline.errors import Conflict, NotFound
from wakeline.pipeline.inbound.chat import ChatMessage, send_message
from wakeline.pipeline.turns import control
from wakeline.pipeline.turns.claim import AdvanceRequest, claim_turns
from wakeline.pipeline.turns.finish import finish_turns
from wakeline.pipeline.turns.leases import release_dead_daemon
from wakeline.pipeline.turns.views import list_agents
from wakeline.store.paging import Paging
from wakeline.store.schema.notifications import notifications
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import turns
from wakeline.wire.daemon import TurnAdvance
from wakeline.workspace.sessions.connections import Client, register


class Agent:
    """Plays a daemon that fails the turns in `poisoned`, or all of them while it is `broken`."""

    def __init__(self, world):
        self.world, self.broken, self.poisoned, self.runs, self.wakes = world, False, set(), [], []
        world.store.listen(self._hear)

    def _hear(self, commit):
        frames = [json.loads(event.data) for event in commit.events if "deliver_turn" in event.data]
        self.wakes += [(frame["targetConnectionUuid"], frame["turnUuid"]) for frame in frames]

    async def ask(self, count, poisoned=False):
        """Each in a session of its own."""
        world, made = self.world, []
        for _ in range(count):
            world.now += 1
            message = ChatMessage("hello", conversation=uuid.uuid4().hex)
            made.append((await world.write(send_message, VAULT, world.person, "agent", message)).turn_uuid)
        self.poisoned.update(made if poisoned else ())
        return made

    def advance(self, operation, offer, admission, **fields):
        world = self.world
        ids = {"session_id": offer.session_id, "turn_uuid": offer.turn_uuid, "admission_uuid": admission}
        request = TurnAdvance(connection_uuid=world.connection, **ids, **fields)
        return world.store.write_batched(world.workspace_id, operation, AdvanceRequest(world.agent, request))

    async def claim(self, offer):
        admission = uuid.uuid4().hex
        await self.advance(claim_turns, offer, admission, status="running")
        return admission

    async def work(self, seconds, step=1):
        for _ in range(seconds // step):
            await self.world.beat()
            while offers := await self.world.pending():
                admission = await self.claim(offers[0])
                self.runs.append(offers[0].turn_uuid)
                fails = self.broken or offers[0].turn_uuid in self.poisoned
                result = {"status": "interrupted", "detail": "No login"} if fails else {"status": "ended"}
                await self.advance(finish_turns, offers[0], admission, **result)
            await self.world.wait(step)

    async def restart(self):
        """Returns the connection that was left behind."""
        world, client = self.world, Client("test", "here", "/", uuid.uuid4().hex)
        await world.write(register, world.agent.id, client)
        old, world.connection = world.connection, client.connection_id(world.agent.id)
        return old

    async def pause(self):
        return (await self.world.store.read(list_agents, self.world.workspace_id, Paging())).items[0]["pause"]

    def statuses(self):
        return self.world.column(turns.c.status)


@pytest.fixture
def agent(world):
    return Agent(world)


async def test_an_outage_keeps_the_turns_tells_everyone_once_and_ends_unaided(agent):
    world, agent.broken = agent.world, True
    asked = await agent.ask(8)
    await agent.work(400, step=5)
    assert await agent.statuses() == ["pending"] * 8
    assert 20 <= len(agent.runs) <= 30
    pause = await agent.pause()
    assert (pause["reason"], pause["detail"]) == ("failing", "No login")
    assert await world.column(notifications.c.action) == ["daemon_paused"]
    assert ["cannot work right now" in text for text in await world.column(outbox.c.text)] == [True] * 8

    agent.broken, agent.poisoned = False, {asked[0]}
    await agent.work(60, step=5)
    assert (await agent.statuses(), await agent.pause()) == (["dead", *["ended"] * 7], None)


async def test_a_pause_refuses_claims_and_its_end_pushes_every_turn(agent):
    world, agent.broken = agent.world, True
    asked = await agent.ask(7)
    offers = await world.pending()
    await agent.work(1)
    [probe] = await world.pending()
    admission = await agent.claim(probe)
    with pytest.raises(Conflict, match="paused"):
        await agent.claim(offers[0])
    agent.wakes.clear()
    await agent.advance(finish_turns, probe, admission, status="ended")
    await world.wait(0)
    assert {turn for _, turn in agent.wakes} == set(asked) - {probe.turn_uuid}


@pytest.mark.sqlite_only
async def test_attempts_spent_before_the_pause_are_given_back(agent):
    agent.broken = True
    [first] = await agent.ask(1, poisoned=True)
    await agent.work(3)
    await agent.ask(5)
    await agent.work(1)
    agent.broken = False
    await agent.work(30, step=2)
    assert agent.runs.count(first) == 2 + 3


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("poisoned", "healthy"), [(1, 0), (4, 0), (4, 6)])
async def test_a_few_poisoned_turns_die_alone_after_three_attempts(agent, poisoned, healthy):
    await agent.ask(poisoned, poisoned=True)
    await agent.ask(healthy)
    await agent.work(16, step=2)
    assert await agent.statuses() == ["dead"] * poisoned + ["ended"] * healthy
    assert len(agent.runs) == 3 * poisoned + healthy
    assert "daemon_paused" not in await agent.world.column(notifications.c.action)


@pytest.mark.sqlite_only
@pytest.mark.settings(turn_attempts=1)
@pytest.mark.parametrize(("conversations", "dead"), [("aaaaaa", 6), ("ababab", 4)])
async def test_failures_pause_the_agent_only_when_they_cross_sessions(agent, conversations, dead):
    world, agent.broken = agent.world, True
    for name in conversations:
        await world.write(send_message, VAULT, world.person, "agent", ChatMessage("hello", conversation=name))
        await agent.work(1)
    assert (await agent.statuses()).count("dead") == dead


@pytest.mark.sqlite_only
async def test_many_poisoned_turns_do_not_hold_up_a_new_one_and_then_die(agent):
    await agent.ask(8, poisoned=True)
    await agent.work(35)
    assert await agent.pause()
    await agent.ask(1)
    await agent.work(3)
    assert ((await agent.statuses())[-1], await agent.pause()) == ("ended", None)
    await agent.work(16, step=2)
    assert await agent.statuses() == ["dead"] * 8 + ["ended"]


@pytest.mark.sqlite_only
async def test_a_restarted_daemon_is_probed_at_once_and_a_pause_without_turns_ends(agent):
    world, agent.broken = agent.world, True
    asked = await agent.ask(6)
    await agent.work(35)
    assert await world.pending() == []
    await world.write(release_dead_daemon, world.agent.id, await agent.restart())
    await world.wait(0)
    assert len(await world.pending()) == 1
    for turn in asked:
        await world.write(control.cancel_turn, turn)
    await world.wait(20)
    assert await agent.pause() is None


async def test_a_dead_daemons_turns_and_idle_sessions_are_pushed_at_once_and_pause_nothing(agent):
    world = agent.world
    await world.say()
    await agent.work(1)
    asked = await agent.ask(6)
    for offer in await world.pending():
        await agent.claim(offer)
    asked.append(await world.say())
    dead = await agent.restart()
    await world.write(release_dead_daemon, str(uuid.uuid4()), dead)
    assert await world.pending() == []
    agent.wakes.clear()
    await world.write(release_dead_daemon, world.agent.id, dead)
    await world.wait(0)
    assert set(agent.wakes) == {(world.connection, turn) for turn in asked}
    offer, world.connection = (await world.pending())[0], dead
    with pytest.raises(NotFound):
        await agent.claim(offer)


async def test_a_daemon_that_every_turn_kills_is_an_outage(agent):
    world = agent.world
    await agent.ask(6)
    for offer in (await world.pending())[:5]:
        await agent.claim(offer)
        await world.write(release_dead_daemon, world.agent.id, await agent.restart())
    assert (await agent.pause())["detail"] == "Its daemon died"


async def test_the_sessions_of_a_daemon_that_fell_silent_are_pushed(agent):
    world = agent.world
    await world.say()
    await agent.work(1)
    turn = await world.say()
    await world.wait(60)
    await agent.restart()
    await world.wait(20)
    assert (world.connection, turn) not in agent.wakes
    await world.wait(10)
    await world.wait(0)
    assert (world.connection, turn) in agent.wakes
