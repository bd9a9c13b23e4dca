"""Leases, retries and notices, on a store whose clock the test moves."""

import asyncio
from unittest.mock import patch

import pytest

from wakeline.common import clock
from wakeline.errors import Conflict, Unavailable
from wakeline.pipeline.turns import control
from wakeline.store.schema.notifications import notifications
from wakeline.store.schema.outbox import outbox

DAY_S = 86_400


async def test_a_renewed_lease_outlasts_three_leases(world):
    await world.say()
    await world.claim("a")
    await world.say()
    for _ in range(10):
        await world.wait(30)
        assert (await world.beat(), await world.pending()) == ([], [])
    assert (await world.finish("a")).status == "ended"


async def test_a_lost_lease_requeues_all_its_events_and_fences_the_old_owner(world):
    turn, _ = await world.say("one"), await world.say("two")
    await world.claim("old")
    await world.wait(60)
    await world.beat("another admission")
    await world.wait(31)
    assert await world.pending() == []
    assert await world.beat("old") == [turn]
    await world.wait(2)
    with pytest.raises(Conflict):
        await world.claim("old")
    claimed = await world.claim("new")
    assert (claimed.turn.attempt, len(claimed.events)) == (2, 2)
    assert "An earlier attempt was interrupted" in claimed.prompt
    with pytest.raises(Conflict):
        await world.finish("old", "stale")
    await world.finish("new", "fresh")
    assert await world.column(outbox.c.text) == ["fresh"]


@pytest.mark.parametrize(("renews", "status"), [(True, "running"), (False, "pending")])
async def test_a_lease_that_ran_out_in_a_database_outage_can_still_be_renewed(world, renews, status):
    turn = await world.say()
    await world.claim("a")
    await world.wait(50)
    with patch.object(world.store, "read", side_effect=Unavailable("down")):
        for _ in range(10):
            world.now += clock.millis(30)
            await asyncio.gather(*(work.run_once(world.now) for work in world.passes), return_exceptions=True)
    await world.wait(1)
    await world.wait(40)
    if renews:
        assert await world.beat("a") == []
    await world.wait(10)
    assert (await world.turn(turn))["status"] == status


@pytest.mark.settings(turn_timeout_s=100)
async def test_heartbeats_do_not_outlast_the_timeout(world):
    turn = await world.say()
    await world.claim("a")
    await world.wait(80)
    await world.beat()
    await world.wait(21)
    assert (await world.turn(turn))["reason"] == "timed_out"


async def test_after_three_attempts_it_is_dead_people_are_told_and_the_session_goes_on(world):
    turn = await world.say()
    for attempt in "abc":
        await world.wait(10)
        await world.claim(attempt)
        ended = await world.finish(attempt, "half an answer", "crash")
    assert ended.status == "dead"
    assert await world.column(outbox.c.purpose) == ["notice"]
    assert await world.column(notifications.c.action) == ["turn_dead"]
    await world.say()
    await world.claim("next")
    await world.finish("next")
    await world.write(control.retry_turn, turn)
    assert (await world.claim("again")).turn.uuid == turn
    assert (await world.finish("again", reason="crash")).status == "pending"


async def test_shutdown_spends_no_attempt_and_user_is_final(world):
    await world.say()
    for admission in "abcde":
        assert (await world.claim(admission)).turn.attempt == 1
        await world.finish(admission, reason="shutdown")
    await world.claim("last")
    assert (await world.finish("last", reason="user")).status == "interrupted"
    assert await world.pending() == []


async def test_a_cancelled_running_turn_keeps_its_session_until_it_ends(world):
    turn = await world.say()
    await world.claim("a")
    await world.say()
    await world.write(control.cancel_turn, turn)
    assert (await world.beat(), await world.pending()) == ([turn], [])
    assert (await world.finish("a", "too late")).status == "interrupted"
    assert (len(await world.pending()), await world.column(outbox.c.text)) == (1, ["Stopped by an admin."])


async def test_a_waiting_person_is_told_once_and_only_while_no_daemon_is_online(world):
    await world.say()
    await world.wait(80)
    assert await world.column(outbox.c.text) == []
    for _ in range(3):
        await world.say()
        await world.wait(80)
    [notice] = await world.column(outbox.c.text)
    assert "offline" in notice


async def test_stale_messages_are_cancelled_with_one_notice_that_offers_a_retry(world):
    turns = [await world.say(), await world.say()]
    await world.wait(DAY_S)
    assert [(await world.turn(it))["status"] for it in turns] == ["cancelled"] * 2
    [notice] = await world.column(outbox.c.text)
    assert "!retry" in notice
    await world.say("!retry")
    await world.wait(1)
    assert (await world.claim("a")).turn.uuid == turns[0]


async def test_a_turn_whose_daemon_died_for_good_is_reported_and_grows_stale_too(world):
    turn = await world.say()
    await world.claim("a")
    await world.wait(91)
    await world.wait(61)
    assert ["offline" in text for text in await world.column(outbox.c.text)] == [True]
    await world.wait(DAY_S)
    assert (await world.turn(turn))["status"] == "cancelled"


async def test_max_age_does_not_stop_a_running_turn(world):
    await world.say()
    await world.wait(DAY_S - 10)
    await world.claim("a")
    await world.wait(20)
    assert (await world.finish("a")).status == "ended"
