"""How people and machines share a daemon's slots. The functions are pure, so they can be tested as tables."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wakeline.wire.daemon import MAX_OVERTAKES, PEOPLE_LANE

_PATIENCE_S = 10


class Overtakes(NamedTuple):
    """People's turns that went ahead of waiting machines since a machine's turn last started."""

    turns: int = 0
    since: float = 0


def machine_slots(slots: int) -> int:
    return max(slots - 1, 1)


def machine_turns_per_hour(limit: int) -> int:
    """A quarter of the hourly limit is kept for people. As there, 0 means no limit."""
    return limit - max(limit // 4, 1) if limit > 1 else limit


def order_lanes(
    lanes: Iterable[str], running: Mapping[str, int], served_at: Mapping[str, int], overtakes: Overtakes, now: float
) -> list[str]:
    """People come first, unless machines are starving. Among machines, the lane with the fewest slots comes first.

    A tie goes to the lane that was served longest ago.
    """
    starving = overtakes.turns >= MAX_OVERTAKES and now - overtakes.since >= _PATIENCE_S
    return sorted(lanes, key=lambda it: ((it == PEOPLE_LANE) == starving, running.get(it, 0), served_at.get(it, 0)))
