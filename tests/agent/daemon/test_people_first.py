"""A real daemon behind a backlog of machines' turns."""

import asyncio
from collections import Counter

import pytest

from tests.faults.support import in_batches
from tests.support.api import alert
from tests.support.waiting import until
from wakeline.agent.daemon import shares

pytestmark = pytest.mark.sqlite_only


class Work:
    """A handler whose turns for machines last until the test ends them."""

    def __init__(self):
        self.started, self.may_end = [], asyncio.Semaphore(0)

    async def handle(self, turn):
        self.started.append(turn.text)
        if turn.text.startswith("person"):
            return f"Answered {turn.text}"
        await self.may_end.acquire()
        return None

    async def end(self, count):
        """Ends turns one at a time, and waits until the next has started."""
        for _ in range(count):
            before = len(self.started)
            self.may_end.release()
            await self.has_started(before + 1)

    async def has_started(self, count):
        await until(lambda: len(self.started) >= count)


async def storm(admin, name, count):
    await admin.bind(name=name, pace="off")
    await in_batches(admin.signal(alert(name, group=str(number)), name) for number in range(count))


async def test_a_slot_is_kept_for_people(desk, admin):
    work = Work()
    await storm(admin, "alerts", 150)
    desk.serve(work.handle)
    await work.has_started(3)
    await desk.slack.say("person")
    await desk.hears("Answered person")
    assert work.started == ["alerts"] * 3 + ["person"]


async def test_with_one_slot_a_person_is_next_though_the_daemon_holds_all_the_offers_that_it_can(
    desk, admin, monkeypatch
):
    monkeypatch.setattr("wakeline.agent.daemon.offers.MAX_WAITING", 10)
    work = Work()
    desk.serve(work.handle, concurrency=1)
    await storm(admin, "alerts", 30)
    await work.has_started(1)
    await desk.post_fact("person")
    await work.end(1)
    await work.has_started(3)
    assert work.started == ["alerts", "person", "alerts"]


async def test_bindings_take_turns_however_long_their_queues_are(desk, admin):
    work = Work()
    await storm(admin, "first", 200)
    await storm(admin, "second", 70)
    desk.serve(work.handle, concurrency=2)
    await work.has_started(1)
    await work.end(119)
    assert work.started[:4] == ["first", "second"] * 2
    assert 55 <= Counter(work.started)["second"] <= 60


async def test_a_steady_stream_of_people_does_not_starve_machines(desk, admin, monkeypatch):
    monkeypatch.setattr(shares, "PATIENCE_S", 0)
    started = []
    await storm(admin, "alerts", 2)
    for number in range(10):
        await desk.post_fact(f"p{number}")
    desk.serve(lambda turn: started.append(turn.text[0]), concurrency=1)
    await desk.has_turns("ended", 12)
    assert "".join(started) == "ppppappppapp"


async def test_machines_cannot_use_up_the_hourly_limit(desk, admin):
    await storm(admin, "alerts", 20)
    desk.serve(lambda turn: "Here" if turn.text == "hello" else None, max_turns_per_hour=8)
    await desk.has_turns("ended", 6)
    await desk.slack.say("hello")
    await desk.hears("Here")
    assert len(await desk.turns("pending")) == 14
