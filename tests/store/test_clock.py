"""Jumps of the wall clock: shifted in this process, and with libfaketime under a real server."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.api import Api, direct_message
from tests.support.needs import require
from tests.support.processes import cli
from tests.support.worker import connect, texts
from wakeline.common import clock
from wakeline.common.clock import DAY, HOUR, MINUTE, SECOND
from wakeline.pipeline.triggers.jobs import trigger_jobs
from wakeline.server.ops.retention.sweeps import Cutoffs
from wakeline.store import timekeeping

YEAR = 365 * DAY


@pytest.fixture
def machine(monkeypatch):
    """Clocks that move only when the test moves them. It starts on 1 March 2030 at 08:00 UTC."""
    start = clock.from_datetime(datetime(2030, 3, 1, 8, tzinfo=UTC))
    made = SimpleNamespace(wall=start, elapsed=HOUR, boot_id="first")

    def wait(span):
        made.wall += span
        made.elapsed += span

    made.wait = wait
    readings = {"time_ns": lambda: made.wall * 10**6, "clock_gettime_ns": lambda _: made.elapsed * 10**6}
    monkeypatch.setattr(clock, "time", SimpleNamespace(**readings))
    monkeypatch.setattr(clock, "_timeline", clock.Timeline(start - HOUR))
    monkeypatch.setattr(timekeeping, "_boot_id", lambda: made.boot_id)
    return made


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
def test_a_jump_changes_what_is_shown_from_then_on_and_no_duration(machine, jump):
    before = clock.now()
    machine.wait(SECOND)
    machine.wall += jump
    assert clock.now() == before + SECOND
    assert clock.iso(before) == "2030-03-01T08:00:00.000Z"
    assert clock.iso(clock.now()) == f"{2031 if jump > 0 else 2029}-03-01T08:00:01.000Z"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("reboots", "jump", "counted"),
    [(False, YEAR, HOUR), (False, -YEAR, HOUR), (True, 0, HOUR), (True, -YEAR, MINUTE), (True, YEAR, YEAR + HOUR)],
)
async def test_the_clock_goes_on_after_a_stop_of_an_hour(machine, store, reboots, jump, counted):
    stopped_at = clock.now()
    await timekeeping.Timekeeper(store.database).run_once(stopped_at)
    machine.wait(HOUR)
    machine.wall += jump
    if reboots:
        machine.boot_id, machine.elapsed = "second", SECOND
    timekeeping.resume_clock(store.database)
    assert clock.now() - stopped_at == counted
    assert clock.to_wall(clock.now()) == machine.wall
    assert Cutoffs.at(clock.now(), store.settings).events < stopped_at


@pytest.mark.postgres_only
async def test_an_instance_on_a_machine_with_a_wrong_clock_joins_the_time_of_the_others(machine, store):
    theirs = clock.now()
    await timekeeping.Timekeeper(store.database).run_once(theirs)
    machine.boot_id, machine.elapsed, machine.wall = "another", SECOND, machine.wall + YEAR
    timekeeping.resume_clock(store.database)
    assert 0 <= clock.now() - theirs < HOUR


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("when", "steps", "fired_for"),
    [
        ({"in_s": 300}, [("jump", YEAR), ("wait", 299 * SECOND)], []),
        ({"in_s": 300}, [("jump", -DAY), ("wait", 300 * SECOND)], ["02-28T08:05"]),
        (
            {"every_s": 3600},
            [("jump", DAY), ("wait", HOUR), ("jump", -DAY), ("wait", HOUR)],
            ["03-02T09:00", "03-01T10:00"],
        ),
        ({"at": "2030-03-01T09:00"}, [("jump", HOUR)], ["03-01T09:00"]),
        ({"at": "2030-03-01T09:00"}, [("jump", -HOUR), ("wait", HOUR)], []),
        ({"cron": "* * * * *"}, [("jump", YEAR), ("wait", SECOND)], ["03-01T08:01"]),
        ({"cron": "* * * * *"}, [("wait", MINUTE), ("jump", -MINUTE), ("wait", MINUTE)], ["03-01T08:01"]),
        ({"cron": "* * * * *"}, [("jump", -HOUR), ("wait", MINUTE)], ["03-01T07:01"]),
        ({"cron": "0 9 * * *"}, [("wait", HOUR), ("jump", -HOUR), ("wait", HOUR)], ["03-01T09:00"]),
        ({"cron": "0 7 * * *"}, [("jump", YEAR), ("jump", -YEAR), ("wait", 2 * DAY)], ["03-02T07:00"] * 2),
    ],
)
async def test_schedules_across_jumps(machine, server, admin, worker, when, steps, fired_for):
    await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Report", **when})
    fired = []
    for step, span in steps:
        machine.wait(1 if step == "jump" else span)
        machine.wall += span if step == "jump" else 0
        for work in trigger_jobs(server.services.store):
            await work.run_once(clock.now())
        while await worker.pending():
            fired.append((await worker.answer())["events"][0]["data"]["scheduled_for"][5:16])
    assert fired == fired_for


@pytest.mark.sqlite_only
@pytest.mark.parametrize("days", [400, -400])
async def test_a_real_server_whose_clock_jumps_while_it_runs_and_while_it_is_down(
    spawn_server, options, http, tmp_path, days
):
    library = require(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None), "libfaketime")
    offset = tmp_path / "offset"

    def jump(to_days):
        (draft := tmp_path / "draft").write_text(f"{to_days:+}d")
        draft.replace(offset)

    jump(0)
    faked = {"FAKETIME_TIMESTAMP_FILE": offset, "FAKETIME_NO_CACHE": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1}
    # On ARM, libfaketime ends each timed wait for the GIL at once, and the threads then starve each other.
    faked["FAKETIME_WAIT_MS"] = 5
    process = await spawn_server(LD_PRELOAD=library, retention_interval_s=0.2, **faked)
    made = await cli("workspace", "create", "Test", "--json", **options)
    admin = Api(http, process.url, json.loads(made.out)["apiKey"])
    agent = await admin.add_agent()
    await admin.bind(max_age=3600, settle_ms=200)

    async def turns():
        return (await admin.get("/api/v1/turns"))["turns"][::-1]

    async def shows_days_ahead(expected):
        shown = datetime.fromisoformat((await turns())[-1]["created_at"]).timestamp()
        assert round((shown - time.time()) / 86400) == expected

    async with connect(agent) as worker:
        await admin.signal(direct_message("done", channel="a"))
        await worker.answer("An answer")
        await admin.signal(direct_message("running", channel="b"))
        running = await worker.claim()
        await admin.signal(direct_message("waiting", channel="b"))
        await admin.signal(direct_message("settling", channel="c"))
        jump(days)
        assert texts(await worker.answer()) == ["settling"]
        await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Soon", "in_s": 1})
        await worker.answer()
        await shows_days_ahead(days)
    await process.kill()
    jump(2 * days)
    await process.restart()
    async with connect(agent) as worker:
        await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Soon", "in_s": 1})
        await worker.answer()
        await shows_days_ahead(2 * days)
        assert [turn["status"] for turn in await turns()] == ["ended", "running", "pending", "ended", "ended", "ended"]
        assert (await admin.with_key(running["turnToken"]).call("GET", "/api/v1/turn/schedules")).status == 200
        await worker.finish(running)
        assert texts(await worker.answer()) == ["waiting"]
