import random
from datetime import datetime

import pytest

from wakeline.common.clock import DAY, MINUTE, from_datetime, iso
from wakeline.errors import BadRequest
from wakeline.pipeline.triggers.timing import parse_timing
from wakeline.wire.turn import NewSchedule

NEW_YORK = "America/New_York"


def at(text):
    return from_datetime(datetime.fromisoformat(text))


def timing(now="2027-01-01T00:00Z", **when):
    return parse_timing(NewSchedule(prompt="go", **when), at(now))


def slots(made, count):
    found = [made.slot]
    while len(found) < count:
        found.append(made.first_after(found[-1]))
    return [iso(slot)[5:16] for slot in found]


@pytest.mark.parametrize(
    ("now", "cron", "zone", "expected"),
    [
        ("2026-10-31T00:00Z", "30 1 * * *", NEW_YORK, ["10-31T05:30", "11-01T05:30", "11-02T06:30"]),
        ("2027-03-13T00:00Z", "30 2 * * *", NEW_YORK, ["03-13T07:30", "03-14T07:00", "03-15T06:30"]),
        ("2027-03-13T00:00Z", "0,30 2 * * *", NEW_YORK, ["03-13T07:00", "03-13T07:30", "03-14T07:00", "03-15T06:00"]),
        ("2026-11-01T04:30Z", "@hourly", NEW_YORK, ["11-01T05:00", "11-01T06:00", "11-01T07:00"]),
        ("2027-03-14T05:30Z", "0 * * * *", NEW_YORK, ["03-14T06:00", "03-14T07:00", "03-14T08:00"]),
        ("2026-09-04T12:00Z", "0 0 * * *", "America/Santiago", ["09-05T04:00", "09-06T04:00", "09-07T03:00"]),
        ("2027-04-02T00:00Z", "45 1 * * *", "Australia/Lord_Howe", ["04-02T14:45", "04-03T14:45", "04-04T15:15"]),
    ],
)
def test_cron_across_daylight_saving(now, cron, zone, expected):
    assert slots(timing(now, cron=cron, timezone=zone), len(expected)) == expected


def test_a_slot_is_not_offered_again_at_any_minute_of_the_repeated_hour():
    daily = timing("2026-11-01T00:00Z", cron="30 1 * * *", timezone=NEW_YORK)
    assert {iso(daily.first_after(daily.slot + n * MINUTE)) for n in range(180)} == {"2026-11-02T06:30:00.000Z"}


def test_an_interval_keeps_its_phase_however_many_slots_are_missed():
    hourly = timing(every_s=3600)
    assert iso(hourly.first_after(at("2027-02-03T04:59Z"))) == "2027-02-03T05:00:00.000Z"


@pytest.mark.parametrize(
    ("when", "slot", "words"),
    [
        ({"in_s": 1200}, "01-01T00:20", "once, at 2027-01-01T00:20:00.000Z"),
        ({"at": " 2027-01-02t09:00 ", "timezone": "asia/tokyo"}, "01-02T00:00", "once"),
        ({"at": "2027-01-02T09:00+01:00", "timezone": "Asia/Tokyo"}, "01-02T08:00", "once"),
        ({"at": "2027-03-14 02:30", "timezone": "America/New York"}, "03-14T07:30", "once"),
        ({"every_s": 5400}, "01-01T01:30", "every 1 h 30 min"),
        ({"cron": " ０  9 * * mon-fri\n"}, "01-01T09:00", "Monday"),
    ],
)
def test_times_as_people_write_them(when, slot, words):
    made = timing(**when)
    assert slots(made, 1) == [slot]
    assert words in made.in_words()


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ({}, "exactly one"),
        ({"in_s": 1, "cron": "@daily"}, "exactly one"),
        ({"in_s": -1}, "in_s"),
        ({"in_s": float("nan")}, "in_s"),
        ({"every_s": 59}, "every_s"),
        ({"at": "tomorrow"}, "ISO 8601"),
        ({"at": "2026-01-01T00:00"}, "it is now"),
        ({"at": "9999-12-31T23:59", "timezone": NEW_YORK}, "ten years"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "minute"),
        ({"cron": "0 0 31 2 *"}, "cron"),
        ({"cron": "@daily", "timezone": "../../etc/passwd"}, "IANA"),
    ],
)
def test_a_bad_time_is_named(when, named):
    with pytest.raises(BadRequest, match=named):
        timing(**when)


def test_any_cron_is_refused_or_can_be_described_and_followed():
    rng, accepted = random.Random(4), 0
    pieces = ("* " * 12 + "0 1 5 7 31 1-5 5-1 */2 */0 1/3 1-5/2 1,2 L LW 5L 1#2 MON JAN ? - , / ٣ ² 1-").split()
    for _ in range(1500):
        try:
            made = timing(cron=" ".join(rng.choices(pieces, k=5)), timezone=NEW_YORK)
        except BadRequest:
            continue
        accepted += 1
        assert NEW_YORK in made.in_words()
        assert made.slot < made.first_after(made.slot) < made.slot + 50 * 366 * DAY
    assert accepted > 100
