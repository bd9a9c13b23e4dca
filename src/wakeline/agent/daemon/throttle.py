"""Pauses claiming when the daemon reaches its hourly limit, or while its runner is unavailable."""

import time
from collections import deque
from dataclasses import dataclass

_HOUR_S = 3600


@dataclass(frozen=True)
class Pause:
    reason: str
    until: float
    """On the monotonic clock."""


class Throttle:
    def __init__(self, turns_per_hour: int) -> None:
        self._limit = turns_per_hour
        self._starts: deque[float] = deque(maxlen=turns_per_hour)
        self._pause: Pause | None = None

    def count_start(self) -> None:
        self._starts.append(time.monotonic())

    def pause(self, reason: str, seconds: float) -> None:
        self._pause = Pause(reason, time.monotonic() + seconds)

    def current_pause(self) -> Pause | None:
        now = time.monotonic()
        if self._pause and self._pause.until > now:
            return self._pause
        while self._starts and self._starts[0] + _HOUR_S <= now:
            self._starts.popleft()
        if self._limit and len(self._starts) == self._limit:
            reason = f"It has started {self._limit} turns within an hour. Raise --max-turns-per-hour to allow more."
            return Pause(reason, self._starts[0] + _HOUR_S)
        return None

    def has_room(self, claims_in_flight: int) -> bool:
        """Whether one more claim fits under the limit, even if all that are in flight succeed."""
        return not self._limit or len(self._starts) + claims_in_flight < self._limit
