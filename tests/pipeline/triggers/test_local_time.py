"""Prompts and schedules are in the sender's time zone, else the binding's, else the workspace's."""

import pytest

from tests.support.api import direct_message
from tests.support.processes import cli
from tests.support.turns import HeldTurn, said
from wakeline.common.timezones import find_zone


def written_in(zone, text="hello"):
    return direct_message(text, author={"id": "u1", "name": "Ann", "trusted": True, "timezone": zone})


@pytest.mark.parametrize(
    ("typed", "zone"),
    [
        (" america / new york\r\n", "America/New_York"),
        ("\ufeffＴｏｋｙｏ", "Asia/Tokyo"),
        ("São Paulo", "America/Sao_Paulo"),
        ("GMT+9", "Etc/GMT-9"),
        ("utc -05:00", "Etc/GMT+5"),
        ("Etc/GMT+5", "Etc/GMT+5"),
        ("EST", "America/New_York"),
        *((unknown, None) for unknown in ("IST", "UTC+5:30", "UTC+15", "../etc/passwd", "localtime", "")),
    ],
)
def test_a_zone_is_found_by_the_name_that_people_type(typed, zone):
    assert find_zone(typed) == zone


async def test_tomorrow_at_nine_is_the_senders_even_across_daylight_saving(admin, worker, begin, travel):
    await travel("2030-03-09T03:00:00Z")
    await (await begin(written_in("America/New_York", "earlier"))).finish()
    turn = await begin(written_in("America/New_York"))
    prompt = turn.claimed["prompt"]
    assert "It is now Friday, 2030-03-08T22:00:00-05:00, in the time zone America/New_York." in prompt
    assert prompt.count('time="2030-03-08T22:00:00-05:00"') == 2
    for at, fires, when in (
        ("2030-03-09T09:00", "2030-03-09T14:00", "Saturday 2030-03-09 at 09:00"),
        ("2030-03-10T09:00", "2030-03-10T13:00", "Sunday 2030-03-10 at 09:00"),
        ("2030-03-10T02:30", "2030-03-10T07:30", "Sunday 2030-03-10 at 03:30"),
        ("2030-11-03T01:30", "2030-11-03T05:30", "Sunday 2030-11-03 at 01:30"),
    ):
        made = (await turn.post("schedules", {"prompt": "go", "at": at}))["schedule"]
        assert (made["next_fire_at"][:16], made["when"]) == (fires, f"once, on {when} (America/New_York)")
    await turn.post("schedules", {"prompt": "stand-up", "cron": "0 10 * * *"})
    assert "at 10:00 every day (America/New_York)" in (await said(admin, 1))[0]


async def test_the_sender_outranks_the_binding_which_outranks_the_workspace(admin, begin):
    async def zones(sender):
        turn = await begin(written_in(sender))
        made = (await turn.post("schedules", {"prompt": "go", "in_s": 9000}))["schedule"]
        await turn.finish()
        return turn.claimed["prompt"].partition("in the time zone ")[2].partition(".")[0], made["timezone"]

    assert (await admin.patch("/api/v1/workspace", {"timezone": "utc+9"}))["workspace"]["timezone"] == "Etc/GMT-9"
    assert await zones(None) == ("UTC+9", "Etc/GMT-9")
    await admin.bind(timezone="berlin")
    assert await zones("Asia/Kolkata") == ("Asia/Kolkata",) * 2
    assert await zones("Nowhere/Land") == ("Europe/Berlin",) * 2
    refused = await admin.call("PATCH", "/api/v1/workspace", {"timezone": "Nowhere/Land"})
    assert refused.status == 400 and "IANA" in refused.text


@pytest.mark.sqlite_only
async def test_an_admins_schedule_keeps_the_zone_that_it_was_made_in(admin, worker):
    await admin.patch("/api/v1/workspace", {"timezone": "Tokyo"})
    wanted = {"agent_uid": "agent", "prompt": "go"}
    daily = (await admin.post("/api/v1/schedules", wanted | {"cron": "0 9 * * *"}))["schedule"]
    assert daily["next_fire_at"].endswith("T00:00:00.000Z")
    await admin.post("/api/v1/schedules", wanted | {"in_s": 0})
    await admin.patch("/api/v1/workspace", {"timezone": "London"})
    assert "in the time zone Asia/Tokyo." in HeldTurn(worker, await worker.claim()).claimed["prompt"]
    assert (await admin.get(f"/api/v1/schedules/{daily['uuid']}"))["schedule"] == daily


@pytest.mark.sqlite_only
async def test_the_machines_zones_are_the_defaults_on_the_command_line(spawn, options, monkeypatch):
    monkeypatch.setenv("TZ", "Australia/Sydney")
    up = await spawn("up", "--no-containment", "--", "cat", **options)
    await up.wait_for("sign-in")
    data = {"data": options["data"]}
    assert (await cli("workspace", "timezone", **data)).out.strip() == "Australia/Sydney"
    assert (await cli("workspace", "timezone", "new york", **data)).out.strip() == "America/New_York"
    for machine, expected in (("Asia/Tokyo", "Asia/Tokyo"), ("UTC", "America/New_York")):
        monkeypatch.setenv("TZ", machine)
        assert f"in the time zone {expected}." in (await cli("send", "agent", "hi", **data)).out
