"""Time is whole milliseconds since the epoch everywhere but on the wire."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import overload

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# A zone's offset can put a valid local time outside the years that `datetime` has.
_EARLIEST, _LATEST = -62_135_596_800_000, 253_402_300_799_999


def now() -> int:
    return time.time_ns() // 1_000_000


def millis(seconds: float) -> int:
    return round(seconds * SECOND)


def from_datetime(moment: datetime) -> int:
    return min(max((moment - _EPOCH) // _MILLISECOND, _EARLIEST), _LATEST)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MILLISECOND


@overload
def iso(moment: int) -> str: ...
@overload
def iso(moment: int | None) -> str | None: ...
def iso(moment: int | None) -> str | None:
    return None if moment is None else f"{_iso_second(moment // SECOND)}.{moment % SECOND:03}Z"


@lru_cache(maxsize=4096)
def _iso_second(second: int) -> str:
    return to_datetime(second * SECOND).isoformat().removesuffix("+00:00")
