from datetime import datetime

import pytest

from wakeline.common.clock import from_datetime, wall_iso
from wakeline.wire.budget import changed_budget
from wakeline.wire.daemon import Cap
from wakeline.workspace.budgets.limits import Spending, Spent, allows_turn, cap_left, day_of, fullest_limit, next_day_at

NOTHING = Spent()


@pytest.mark.parametrize(
    ("budget", "people", "machines", "shared", "person_may", "machine_may"),
    [
        ({}, Spent(9), Spent(9), True, True, True),
        ({"turns_per_day": 0}, NOTHING, NOTHING, False, False, False),
        ({"turns_per_day": 10}, NOTHING, Spent(7), True, True, True),
        ({"turns_per_day": 10}, NOTHING, Spent(8), True, True, False),
        ({"turns_per_day": 10}, Spent(8), NOTHING, True, True, False),
        ({"turns_per_day": 10}, Spent(2), Spent(8), True, False, False),
        ({"turns_per_day": 10}, NOTHING, Spent(9), False, True, True),
        ({"turns_per_day": 3}, NOTHING, Spent(2), True, True, False),
        ({"turns_per_day": 3}, Spent(1), Spent(2), True, False, False),
        ({"turns_per_day": 1}, NOTHING, NOTHING, True, True, False),
        ({"tokens_per_day": 100}, Spent(1, 60, 39), NOTHING, True, True, False),
        ({"tokens_per_day": 100}, Spent(1, 60, 40), NOTHING, True, False, False),
        ({"tokens_per_day": 100}, Spent(1, 19), Spent(1, 5000), True, True, False),
        ({"tokens_per_day": 100}, Spent(1, 20), Spent(1, 5000), True, False, False),
        ({"usd_per_day": 1}, Spent(cost_usd=0.9999999999999999), NOTHING, True, False, False),
        ({"usd_per_day": 1, "turns_per_day": 99}, Spent(1, cost_usd=2), NOTHING, False, False, False),
        ({"usd_per_turn": 1}, Spent(1, cost_usd=2), NOTHING, True, True, True),
    ],
)
def test_who_may_start_a_turn(budget, people, machines, shared, person_may, machine_may):
    decided = [allows_turn(budget, Spending(people, machines), machine=it, shared=shared) for it in (False, True)]
    assert decided == [person_may, machine_may]


def test_a_counted_turn_needs_tokens_but_no_more_turns():
    spending = Spending(Spent(1, 50))
    assert allows_turn({"turns_per_day": 1}, spending, machine=False, shared=True, counted=True)
    assert not allows_turn({"tokens_per_day": 50}, spending, machine=False, shared=True, counted=True)


@pytest.mark.parametrize(
    ("now", "zone", "day", "ends"),
    [
        ("2027-01-04T14:59:59Z", "Asia/Tokyo", "2027-01-04", "2027-01-04T15:00"),
        ("2027-01-04T15:00:00Z", "Asia/Tokyo", "2027-01-05", "2027-01-05T15:00"),
        ("2027-03-14T05:00:00Z", "America/New_York", "2027-03-14", "2027-03-15T04:00"),
        ("2026-09-05T20:00:00Z", "America/Santiago", "2026-09-05", "2026-09-06T04:00"),  # Midnight is skipped.
    ],
)
def test_a_day_ends_at_midnight_in_the_zone(now, zone, day, ends):
    moment = from_datetime(datetime.fromisoformat(now))
    assert (day_of(moment, zone), wall_iso(next_day_at(moment, zone))[:16]) == (day, ends)
    assert day_of(next_day_at(moment, zone), zone) > day


@pytest.mark.parametrize(
    ("usage", "spent"),
    [
        (None, NOTHING),
        ({"input_tokens": 3.0, "output_tokens": 4, "cost_usd": 0.5, "other": 1}, Spent(0, 3, 4, 0.5)),
        ({"input_tokens": "3", "output_tokens": True, "cost_usd": -1}, NOTHING),
        ({"input_tokens": 10**30, "output_tokens": [1], "cost_usd": float("nan")}, Spent(0, 10**12)),
    ],
)
def test_only_positive_numbers_are_spending(usage, spent):
    assert Spent.reported(usage) == spent


def test_the_fullest_limit_and_the_tightest_cap_count():
    assert fullest_limit({"turns_per_day": 10, "usd_per_day": 1}, Spent(2, cost_usd=0.1 * 7 + 0.1)) == (
        "usd_per_day",
        0.8,
    )
    caps = [{"tokens_per_turn": 100, "usd_per_turn": 2}, {"tokens_per_turn": 50}]
    assert cap_left(caps, Spent(0, 10, 10, 0.5)) == Cap(tokens=30, usd=1.5)
    assert cap_left([{"turns_per_day": 1}], NOTHING) is None


def test_a_change_touches_only_the_limits_that_it_names():
    budget = {"turns_per_day": 1, "usd_per_day": 2}
    assert changed_budget(budget, {"turns_per_day": None, "tokens_per_day": 0}) == {
        "usd_per_day": 2,
        "tokens_per_day": 0,
    }
    assert changed_budget(budget, dict.fromkeys(budget)) is changed_budget(budget, None) is None
