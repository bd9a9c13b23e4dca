import json

import pytest

from tests.support.api import direct_message, message
from tests.support.processes import cli
from tests.support.turns import HeldTurn, said, shown, turns_of
from tests.support.waiting import until
from wakeline.pipeline.triggers.schedules import fire_schedules

CRON_FIRE = "cron.fire"


@pytest.fixture
def add(admin, agent):
    async def post(**fields):
        return (await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Report", **fields}))["schedule"]

    return post


async def current(admin, schedule):
    return (await admin.get(f"/api/v1/schedules/{schedule['uuid']}"))["schedule"]


async def drop_pending(admin):
    for turn in (await admin.get("/api/v1/turns", status="pending"))["turns"]:
        await admin.post(f"/api/v1/turns/{turn['uuid']}/cancel")


async def test_checking_back_wakes_the_same_session_and_answers_in_its_thread(admin, worker, begin):
    turn = await begin(message(id="root"))
    made = (await turn.post("schedules", {"prompt": "Is it green?", "in_s": 0.05}))["schedule"]
    await turn.finish()
    woken = await worker.answer("Green")
    [event] = woken["events"]
    assert (event["type"], event["data"]["prompt"]) == ("check_back_later.wakeup", "Is it green?")
    assert woken["ids"]["sessionId"] == turn.claimed["ids"]["sessionId"]
    assert [(row["text"], row["thread_id"]) for row in await admin.outbox(1)] == [("Green", "root")]
    assert (await current(admin, made))["status"] == "done"


async def test_a_recurring_one_that_an_agent_makes_is_announced(admin, turn):
    made = await turn.post("schedules", {"prompt": "Stand-up", "cron": "0 9 * * *", "timezone": "Asia/Tokyo"})
    [text] = await said(admin, 1)
    assert all(part in text for part in ("Stand-up", "09:00", "Asia/Tokyo", made["schedule"]["uuid"]))


@pytest.mark.parametrize(
    ("cron", "day", "fired_at"), [("30 1 * * *", "2026-11-01", "05:30"), ("30 2 * * *", "2027-03-14", "07:00")]
)
async def test_a_daily_job_fires_once_on_the_day_that_the_clocks_change(admin, add, travel, cron, day, fired_at):
    await travel(f"{day}T04:00Z")
    await add(cron=cron, timezone="America/New_York")
    for _ in range(10):
        await travel(1800)
        await drop_pending(admin)
    assert [turn["created_at"][:16] for turn in await turns_of(admin, CRON_FIRE)] == [f"{day}T{fired_at}"]


async def test_five_missed_slots_fire_once_even_if_two_instances_see_them(admin, server, add, travel):
    await travel("2030-01-01T00:30Z")
    made = await add(cron="@hourly")
    await travel("2030-01-01T05:30Z")
    await drop_pending(admin)
    await server.services.store.write(admin.workspace_id, fire_schedules, [made["uuid"]])
    after = await current(admin, made)
    assert (after["fires"], after["next_fire_at"]) == (1, "2030-01-01T06:00:00.000Z")
    assert len(await turns_of(admin, CRON_FIRE)) == 1


async def test_it_keeps_one_pending_turn_and_cancelling_takes_that_along(admin, add, travel):
    made = await add(every_s=60)
    for _ in range(3):
        await travel(61)
    assert [turn["status"] for turn in await turns_of(admin, CRON_FIRE)] == ["pending"]
    await admin.delete(f"/api/v1/schedules/{made['uuid']}")
    await travel(61)
    assert [turn["status"] for turn in await turns_of(admin, CRON_FIRE)] == ["cancelled"]
    assert (await admin.call("POST", f"/api/v1/schedules/{made['uuid']}/resume")).status == 409


async def test_a_pause_skips_slots_but_only_delays_a_single_one(admin, add, travel):
    both = [await add(every_s=60), await add(in_s=60)]
    for change in ("pause", "resume"):
        for made in both:
            await admin.post(f"/api/v1/schedules/{made['uuid']}/{change}")
        await travel(630 if change == "pause" else 0)
        assert [(await current(admin, made))["fires"] for made in both] == [0, int(change == "resume")]
    await travel(60)
    assert (await current(admin, both[0]))["fires"] == 1


@pytest.mark.settings(max_pending_turns=1)
async def test_a_full_queue_delays_a_fire_and_does_not_lose_it(admin, add, travel):
    await admin.signal(direct_message())
    made = await add(in_s=60)
    await travel(61)
    assert (await current(admin, made))["status"] == "active"
    await drop_pending(admin)
    await travel(61)
    assert (await current(admin, made))["fires"] == 1


async def test_an_admins_result_goes_to_its_channel_and_an_answer_there_continues_it(admin, worker, add):
    await add(in_s=0, deliver_to={"binding": "chat", "channel_id": "reports"})
    turn = HeldTurn(worker, await worker.claim())
    assert (await turn.get("schedules"))["schedules"] == []
    await turn.finish("All quiet")
    await admin.outbox(1)
    [posted] = await shown(admin)
    await admin.signal(message("Sure?", channel="reports", thread_id=posted["id"], addressed=False))
    answer = await worker.claim()
    assert answer["ids"]["sessionId"] == turn.claimed["ids"]["sessionId"]
    assert "All quiet" in answer["prompt"]


async def test_without_a_channel_the_result_is_in_the_trace(admin, worker, add):
    await add(in_s=0)
    turn = HeldTurn(worker, await worker.claim())
    assert "deliver_to" in (await turn.call("POST", "messages", {"text": "hi"})).error["message"]
    await turn.finish("All quiet")
    assert (await admin.turn(turn.uuid))["attempts"][0]["detail"] == "All quiet"


async def test_it_rests_while_its_binding_is_disabled_and_keeps_it_from_deletion(admin, add, travel):
    made = await add(every_s=60, deliver_to={"binding": "chat", "channel_id": "reports"})
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"enabled": False})
    await travel(61)
    assert [(await current(admin, made))[name] for name in ("status", "fires")] == ["active", 0]
    refused = await admin.call("DELETE", "/api/v1/agents/agent/signal-bindings/chat")
    assert (refused.status, f"schedule {made['uuid']}" in refused.error["message"]) == (409, True)
    await admin.delete(f"/api/v1/schedules/{made['uuid']}")
    await admin.delete("/api/v1/agents/agent/signal-bindings/chat")


@pytest.mark.settings(max_triggers_per_session=2)
async def test_a_session_has_a_limit_and_reaches_only_its_own(begin):
    mine, other = await begin(), await begin(direct_message(channel="c2"))
    wanted = {"prompt": "go", "in_s": 600}
    callback, made = await mine.post("callbacks", {"label": "CI"}), (await mine.post("schedules", wanted))["schedule"]
    full = await mine.call("POST", "schedules", wanted)
    assert (full.status, "WAKELINE_MAX_TRIGGERS_PER_SESSION" in full.text) == (429, True)
    assert (await other.get("schedules"), await other.get("callbacks")) == ({"schedules": []}, {"callbacks": []})
    for path in (f"schedules/{made['uuid']}", f"callbacks/{callback['uuid']}"):
        assert (await other.call("DELETE", path)).status == 404
    await mine.delete(f"callbacks/{callback['uuid']}")
    await mine.post("schedules", wanted)


@pytest.mark.sqlite_only
async def test_it_survives_a_killed_server(installed):
    server, admin = installed
    await admin.add_agent()
    made = (await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "go", "in_s": 1}))["schedule"]
    await server.kill()
    await server.restart()
    await admin.turn(await until(lambda: fired_turn(admin, made)), "pending")


async def fired_turn(admin, schedule):
    return (await current(admin, schedule))["last_turn_uuid"]


@pytest.mark.sqlite_only
async def test_the_schedule_command(admin, agent):
    def run(*arguments):
        return cli("schedule", *arguments, url=admin.url, api_key=admin.key)

    when = ("--cron", "0 9 * * mon", "--timezone", "europe/berlin")
    made = json.loads((await run("add", "Agent", "週報", *when, "--deliver-to", "chat:C1", "--json")).out)
    assert (made["timezone"], made["deliver_to"]) == ("Europe/Berlin", {"binding": "chat", "channel_id": "C1"})
    assert "is paused" in (await run("pause", made["uuid"])).out
    assert "週報" in (await run("list", "--status", "Paused")).out
    assert "next at" in (await run("resume", made["uuid"].upper())).out
    await run("cancel", made["uuid"])
    assert "cancelled" in (await run("show", made["uuid"])).out
    refused = await run("add", "agent", "go", *when, "--deliver-to", "nowhere:C1")
    assert (refused.status, "deliver_to.binding" in refused.err) == (1, True)
