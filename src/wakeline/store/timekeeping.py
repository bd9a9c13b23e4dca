"""Stores the monotonic clock in the database, so that it continues across restarts and agrees between instances."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from sqlalchemy import Connection, select, text
from sqlalchemy.exc import DBAPIError

from wakeline.common import clock
from wakeline.common.clock import DAY, MINUTE, SECOND, Timeline
from wakeline.store.dialects import Database
from wakeline.store.schema.identity import installation

_NAME = "clock"
_STORED = select(installation.c.value).where(installation.c.name == _NAME)
_SAVE = text("INSERT INTO installation VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = :value")
_DATABASE_TIME = text("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint")
_LONG_STOP = DAY
_MOST_STOPS = 100


class _Reading(msgspec.Struct):
    timeline: Timeline
    boot_id: str | None
    now: int
    wall: int


def resume_clock(database: Database) -> None:
    """Continues the clock from its last stored reading. Call it before the first read or write."""
    with database.engine.connect() as connection:
        last = _last_reading(connection)
        if last is None:
            clock.follow(Timeline(clock.wall() - clock.elapsed()))
            return
        base = last.timeline.base
        if not _is_this_boot(last) or base + clock.elapsed() < last.now:
            # After a reboot only the wall clock shows the time passed. If it went back, one saving period is assumed.
            passed = _shared_wall(database, connection) - last.wall
            base = last.now + (passed if passed >= 0 else _period(database)) - clock.elapsed()
    stops, now = last.timeline.stops, base + clock.elapsed()
    if now - last.now > _LONG_STOP:
        stops = (*stops, (last.now, now))[-_MOST_STOPS:]
    clock.follow(Timeline(base, last.timeline.jumps, stops))


class Timekeeper:
    """The background job that stores a clock reading at intervals, and after the wall clock jumps."""

    name = "clock"

    def __init__(self, database: Database) -> None:
        self._database = database
        self._saved: Timeline | None = None
        self._due = 0

    async def run_once(self, now: int) -> int:
        if now >= self._due or clock.timeline() != self._saved:
            # A database outage is ignored here, since the other jobs report it.
            with suppress(DBAPIError):
                self._saved = await asyncio.to_thread(self._save)
                self._due = now + _period(self._database)
        return now + SECOND

    def _save(self) -> Timeline:
        # Stores a reading outside the writer's transactions, so that a frozen instance cannot keep the row locked.
        with self._database.engine.connect() as connection:
            last = _last_reading(connection)
            # A suspended virtual machine's clock stops, so it is moved forward to match the other instances.
            if last and not _is_this_boot(last) and (behind := last.now - clock.now()) > 0:
                clock.follow(last.timeline._replace(base=clock.timeline().base + behind))
            timeline = clock.timeline()
            reading = _Reading(timeline, _boot_id(), clock.now(), _shared_wall(self._database, connection))
            connection.execute(_SAVE, {"name": _NAME, "value": msgspec.json.encode(reading).decode()})
        return timeline


def _period(database: Database) -> int:
    return 10 * SECOND if database.shared else MINUTE


def _last_reading(connection: Connection) -> _Reading | None:
    stored = connection.scalar(_STORED)
    return msgspec.json.decode(stored, type=_Reading) if stored else None


def _shared_wall(database: Database, connection: Connection) -> int:
    """Returns the wall time. A shared database's clock is used, because the instances' clocks may differ."""
    return int(connection.execute(_DATABASE_TIME).scalar_one()) if database.shared else clock.wall()


def _is_this_boot(reading: _Reading) -> bool:
    return reading.boot_id is not None and reading.boot_id == _boot_id()


@cache
def _boot_id() -> str | None:
    """Returns the Linux boot id, or None elsewhere. Processes with the same boot id share `clock.elapsed`."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None
