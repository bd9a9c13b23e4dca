"""How people and machines share a daemon's slots and its hourly limit."""

import time
from collections import Counter
from collections.abc import Collection, Iterable

from wakeline.agent.daemon.throttle import Throttle
from wakeline.wire.daemon import MAX_OVERTAKES, PEOPLE_LANE

PATIENCE_S = 10
"""How long people may keep machines from every slot."""


class Shares:
    def __init__(self, slots: int, turns_per_hour: int) -> None:
        self._machine_slots = max(slots - 1, 1)
        # A quarter of the hourly limit is kept for people. A limit of 1 cannot be shared, and 0 is no limit.
        kept = max(turns_per_hour // 4, 1) if turns_per_hour > 1 else 0
        self._machine_throttle = Throttle(turns_per_hour - kept)
        self._served_at: dict[str, float] = {}
        self._machines_are_ready = False
        self._overtakes = 0
        """People's turns that went ahead of ready machines since a machine's turn last started."""
        self._overtaken_since = 0.0

    @property
    def people_only(self) -> bool:
        """Whether machines have used their share of the hourly limit."""
        return self._machine_throttle.current_pause() is not None

    def order(self, waiting: Collection[str], running: Iterable[str], claims_in_flight: int) -> list[str]:
        """Returns the `waiting` lanes that may have a slot, best first. `running` has the lane of each taken slot.

        People come first, unless machines are starving. Among machines, the lane with the fewest slots comes first, and
        then the one that was served longest ago.
        """
        slots = Counter(running)
        people = [PEOPLE_LANE] if PEOPLE_LANE in waiting else []
        machines = []
        if slots.total() - slots[PEOPLE_LANE] < self._machine_slots and self._has_hourly_room(claims_in_flight):
            machines = [lane for lane in waiting if lane != PEOPLE_LANE]
            machines.sort(key=lambda lane: (slots[lane], self._served_at.get(lane, 0)))
        self._machines_are_ready = bool(machines)
        starving = self._overtakes >= MAX_OVERTAKES and time.monotonic() - self._overtaken_since >= PATIENCE_S
        return machines + people if starving else people + machines

    def count_start(self, lane: str) -> None:
        now = self._served_at[lane] = time.monotonic()
        if lane != PEOPLE_LANE:
            self._machine_throttle.count_start()
        if lane != PEOPLE_LANE or not self._machines_are_ready:
            self._overtakes = 0
            return
        if not self._overtakes:
            self._overtaken_since = now
        self._overtakes += 1

    def _has_hourly_room(self, claims_in_flight: int) -> bool:
        return not self.people_only and self._machine_throttle.has_room(claims_in_flight)
