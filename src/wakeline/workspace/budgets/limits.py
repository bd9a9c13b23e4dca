"""The decisions about budgets. They are pure: what was spent, and the time, are arguments."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from wakeline.common.clock import from_datetime
from wakeline.common.timezones import in_zone
from wakeline.wire.budget import Budget
from wakeline.wire.daemon import Cap

WARNING_SHARE = 0.8
MACHINES_SHARE = 0.8
"""The rest of a budget that people also draw on is kept for them."""

# Sums of dollars are compared at this many places, so that eight times 0.1 makes 0.8.
USD_PLACES = 8
# A report is bounded, so that no number of them overflows a total.
_LARGEST_REPORT = 10**12


class Spent(NamedTuple):
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0

    @classmethod
    def reported(cls, usage: Mapping[str, Any] | None, turns: int = 0) -> "Spent":
        """Reads an attempt's usage. A daemon may report any JSON, so only positive numbers count."""
        given = [(usage or {}).get(name) for name in cls._fields[1:]]
        read, written, cost = (
            min(it, _LARGEST_REPORT) if type(it) in (int, float) and it and it > 0 else 0 for it in given
        )
        return cls(turns, int(read), int(written), cost)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Spent") -> "Spent":
        return Spent(self[0] + other[0], self[1] + other[1], self[2] + other[2], self[3] + other[3])

    def by_limit(self) -> dict[str, float]:
        return {"turns_per_day": self.turns, "tokens_per_day": self.tokens, "usd_per_day": self.cost_usd}


class Spending(NamedTuple):
    """What has been spent today of one budget."""

    people: Spent = Spent()
    machines: Spent = Spent()

    @property
    def total(self) -> Spent:
        return self.people.plus(self.machines)

    def plus(self, spent: Spent, *, machine: bool) -> "Spending":
        if machine:
            return Spending(self.people, self.machines.plus(spent))
        return Spending(self.people.plus(spent), self.machines)


def day_of(on_wall: int, zone: str) -> str:
    return in_zone(on_wall, zone).date().isoformat()


def next_day_at(on_wall: int, zone: str) -> int:
    tomorrow = in_zone(on_wall, zone).date() + timedelta(days=1)
    return from_datetime(datetime.combine(tomorrow, time(), ZoneInfo(zone)))


def daily_limits(budget: Budget) -> dict[str, float]:
    limits: Mapping[str, Any] = budget
    return {name: limits[name] for name in Spent().by_limit() if limits.get(name) is not None}


def allows_turn(budget: Budget, spending: Spending, *, machine: bool, shared: bool, counted: bool = False) -> bool:
    """Whether a turn may start. `shared` says that people and machines both draw on the budget.

    A turn that is `counted` has had an attempt, so it needs no more room in `turns_per_day`.
    """
    by_people, by_machines = spending.people.by_limit(), spending.machines.by_limit()
    for name, limit in daily_limits(budget).items():
        share = round(limit * MACHINES_SHARE, USD_PLACES) if shared else limit
        if name == "turns_per_day":
            if counted:
                continue
            share = int(share)
        # A turn's cost is known only at its end. What machines overspent that way is not taken from people.
        spent = by_people[name] + (by_machines[name] if machine else min(by_machines[name], share))
        if round(spent, USD_PLACES) >= (share if machine else limit):
            return False
    return True


def fullest_limit(budget: Budget, spent: Spent) -> tuple[str, float] | None:
    """The daily limit of which the largest share is spent, and that share."""
    amounts = spent.by_limit()
    shares = {name: amounts[name] / limit if limit else 1 for name, limit in daily_limits(budget).items()}
    return max(((name, round(it, USD_PLACES)) for name, it in shares.items()), key=lambda it: it[1], default=None)


def cap_left(budgets: Sequence[Budget], spent: Spent) -> Cap | None:
    """What a turn may still spend under the tightest caps, after its earlier attempts have `spent` some."""
    tokens = min((most for it in budgets if (most := it.get("tokens_per_turn"))), default=None)
    usd = min((dollars for it in budgets if (dollars := it.get("usd_per_turn"))), default=None)
    if tokens is None and usd is None:
        return None
    return Cap(tokens=tokens and tokens - spent.tokens, usd=usd and round(usd - spent.cost_usd, USD_PLACES))
