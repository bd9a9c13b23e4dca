"""A steady clock that never jumps. Times are whole milliseconds everywhere but on the wire.

`now` starts at the wall clock's time and then counts the time that really passes. Every stored time and deadline is
on this steady clock. The wall clock's jumps are recorded beside it, and apply only where a time is shown or given.
"""

import threading
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, overload

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# A zone's offset can put a valid local time outside the years that `datetime` has.
_EARLIEST, _LATEST = -62_135_596_800_000, 253_402_300_799_999

# Both clocks keep counting while the machine sleeps: CLOCK_BOOTTIME on Linux, CLOCK_MONOTONIC on macOS.
_ELAPSED_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_MIN_JUMP = SECOND
_MAX_JUMPS = 500


class Timeline(NamedTuple):
    base: int
    """The steady time at which `elapsed` was 0."""
    jumps: tuple[tuple[int, int], ...] = ()
    """For each jump, oldest first: when it was noticed, and how far the wall clock was then ahead."""
    stops: tuple[tuple[int, int], ...] = ()
    """The start and end of each long period in which no server ran, oldest first."""

    @property
    def skew(self) -> int:
        """How far the wall clock is ahead of the steady one."""
        return self.jumps[-1][1] if self.jumps else 0


def elapsed() -> int:
    """Milliseconds since boot. Unlike `time.monotonic`, it counts the time that the machine was asleep."""
    return time.clock_gettime_ns(_ELAPSED_CLOCK) // 1_000_000


def elapsed_text(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def wall() -> int:
    return time.time_ns() // 1_000_000


_timeline = Timeline(wall() - elapsed())
_timeline_lock = threading.Lock()


def now() -> int:
    moment = elapsed() + _timeline.base
    if abs(wall() - moment - _timeline.skew) >= _MIN_JUMP:
        _record_jump(moment)
    return moment


def _record_jump(moment: int) -> None:
    global _timeline
    with _timeline_lock:
        before, on_wall, after = elapsed(), wall(), elapsed()
        skew = on_wall - after - _timeline.base
        # A pause of the process between the readings would look like a jump, so slow readings are ignored.
        if after - before < _MIN_JUMP // 10 and abs(skew - _timeline.skew) >= _MIN_JUMP:
            _timeline = _timeline._replace(jumps=(*_timeline.jumps, (moment, skew))[-_MAX_JUMPS:])


def timeline() -> Timeline:
    """The current timeline, with every jump of the wall clock up to now."""
    now()
    return _timeline


def follow(stored: Timeline) -> None:
    """Makes this process continue an installation's timeline."""
    global _timeline
    with _timeline_lock:
        _timeline = stored
    now()


def to_wall(moment: int) -> int:
    """What the wall clock showed at a past moment, or is expected to show at a future one."""
    for noticed_at, skew in reversed(_timeline.jumps):
        if noticed_at <= moment:
            return moment + skew
    return moment


def from_wall(on_wall: int) -> int:
    """The steady time at which the wall clock, as it is set now, shows `on_wall`."""
    return on_wall - _timeline.skew


def running_time_before(moment: int, span: int) -> int:
    """The time `span` before `moment`, skipping long downtimes, whose length a wrong wall clock may inflate."""
    earlier = moment - span
    for start, end in reversed(_timeline.stops):
        if earlier < end <= moment:
            earlier -= end - start
    return earlier


def millis(seconds: float) -> int:
    return round(seconds * SECOND)


def from_datetime(moment: datetime) -> int:
    """Converts to wall clock milliseconds, not steady ones. `to_datetime` and `wall_iso` take wall time too."""
    return min(max((moment - _EPOCH) // _MILLISECOND, _EARLIEST), _LATEST)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MILLISECOND


@overload
def iso(moment: int) -> str: ...
@overload
def iso(moment: int | None) -> str | None: ...
def iso(moment: int | None) -> str | None:
    return None if moment is None else wall_iso(to_wall(moment))


def wall_iso(on_wall: int) -> str:
    return f"{_iso_second(on_wall // SECOND)}.{on_wall % SECOND:03}Z"


@lru_cache(maxsize=4096)
def _iso_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat().removesuffix("+00:00")
