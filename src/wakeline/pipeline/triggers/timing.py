"""Parses a schedule's timing and computes when it next fires."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Struct

from wakeline.common.clock import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    from_datetime,
    from_wall,
    iso,
    millis,
    to_datetime,
    to_wall,
    wall_iso,
)
from wakeline.common.timezones import in_zone, local_iso, require_zone, zone_label
from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.wire.turn import NewSchedule
from wakeline.workspace.identity.names import fold

# Every fire may be a paid model call, and cron cannot go below a minute either.
_SHORTEST_INTERVAL = MINUTE
_FURTHEST = 3650 * DAY
# An `at` slightly in the past is accepted, because a model computes the time a while before its call arrives.
_PAST_TOLERANCE = MINUTE
_MAX_CRON_LENGTH = 500
# If the wall clock is set back by less than these limits, a cron keeps its next time, so that no time fires twice.
# After a larger step it follows the new time. An hourly cron has the smaller limit, so it does not pause for hours.
_SETBACK_FOR_FIXED_HOURS = 3 * HOUR
_SETBACK_FOR_EVERY_HOUR = 5 * MINUTE
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(Struct, frozen=True):
    slot: int
    timezone: str
    every_ms: int | None = None
    cron: str | None = None
    wall_slot: int | None = None
    """`slot` as wall-clock time, for a cron or an `at`. None for a delay or an interval, which ignore clock jumps."""

    @property
    def recurs(self) -> bool:
        return bool(self.every_ms or self.cron)

    def first_after(self, moment: int) -> int | None:
        """The first slot after `moment`, however many were missed."""
        if self.slot > moment:
            return self.slot
        if self.every_ms:
            return moment + self.every_ms - (moment - self.slot) % self.every_ms
        match = _next_match(self.cron, self.timezone, to_wall(moment)) if self.cron else None
        return None if match is None else from_wall(match)

    def on_wall_clock(self, now: int, last_fired_at: int) -> int | None:
        """Returns `wall_slot`, or a cron's earlier next match if the wall clock has been set far back."""
        if self.cron and self.wall_slot:
            every_hour = self.cron.split()[1] == "*"
            if to_wall(last_fired_at) - to_wall(now) > (
                _SETBACK_FOR_EVERY_HOUR if every_hour else _SETBACK_FOR_FIXED_HOURS
            ):
                return min(self.wall_slot, _next_match(self.cron, self.timezone, to_wall(now)) or self.wall_slot)
        return self.wall_slot

    def slot_in_words(self) -> str:
        return iso(self.slot) if self.wall_slot is None else wall_iso(self.wall_slot)

    def in_words(self) -> str:
        if self.cron:
            words = CronSim(self.cron, to_datetime(0)).explain()
            return f"{words[0].lower()}{words[1:]} ({zone_label(self.timezone)})"
        if self.every_ms:
            return f"every {_duration(self.every_ms)}"
        if self.wall_slot is None and self.timezone == "UTC":
            return f"once, at {self.slot_in_words()}"
        local = in_zone(to_wall(self.slot) if self.wall_slot is None else self.wall_slot, self.timezone)
        time = f"{local:%H:%M:%S}".removesuffix(":00")
        return f"once, on {local:%A %Y-%m-%d} at {time} ({zone_label(self.timezone)})"


def parse_timing(wanted: NewSchedule, now: int, default_zone: str = "UTC") -> Timing:
    if sum(when is not None for when in (wanted.in_s, wanted.at, wanted.every_s, wanted.cron)) != 1:
        raise BadRequest("Give exactly one of `in_s`, `at`, `every_s` and `cron`")
    zone = default_zone if wanted.timezone is None else require_zone(wanted.timezone)
    if wanted.in_s is not None:
        return Timing(now + _span("in_s", wanted.in_s, 0), zone)
    if wanted.every_s is not None:
        every_ms = _span("every_s", wanted.every_s, _SHORTEST_INTERVAL)
        return Timing(now + every_ms, zone, every_ms=every_ms)
    if wanted.at is not None:
        moment = _moment(wanted.at, zone, to_wall(now))
        return Timing(from_wall(moment), zone, wall_slot=moment)
    return _cron_timing(wanted.cron or "", zone, to_wall(now))


def _span(field: str, seconds: float, least: int) -> int:
    if not least <= seconds * SECOND <= _FURTHEST:
        raise BadRequest(
            msg(
                "`{field}` must be between {least} and {furthest} seconds",
                field=field,
                least=least // SECOND,
                furthest=_FURTHEST // SECOND,
            )
        )
    return millis(seconds)


def read_moment(text: str, zone: str) -> int:
    try:
        given = datetime.fromisoformat(fold(text).upper())
    except ValueError:
        raise BadRequest("`at` must be an ISO 8601 time, such as 2030-01-31T09:00") from None
    return from_datetime(given if given.tzinfo else given.replace(tzinfo=ZoneInfo(zone)))


def _moment(text: str, zone: str, now: int) -> int:
    moment = read_moment(text, zone)
    if not now - _PAST_TOLERANCE <= moment <= now + _FURTHEST:
        raise BadRequest(msg("`at` must be within the next ten years; it is now {now}", now=local_iso(now, zone)))
    return moment


def _cron_timing(text: str, zone: str, now: int) -> Timing:
    fields = _NICKNAMES.get(fold(text), fold(text)).upper().split()
    if len(fields) != 5 or len(text) > _MAX_CRON_LENGTH:
        raise BadRequest("`cron` must have five fields (minute, hour, day, month, weekday), as in `0 9 * * MON-FRI`")
    cron = " ".join(fields)
    try:
        slot = _next_match(cron, zone, now)
    except CronSimError as error:
        raise BadRequest(msg("`cron`: {error}", error=error)) from None
    if slot is None:
        raise BadRequest("`cron` matches no date")
    return Timing(from_wall(slot), zone, cron=cron, wall_slot=slot)


def _next_match(cron: str, zone: str, after: int) -> int | None:
    # Returns the first match after `after`. When daylight saving repeats an hour, cronsim may offer earlier times.
    matches = map(from_datetime, CronSim(cron, to_datetime(after).astimezone(ZoneInfo(zone))))
    return next((match for match in matches if match > after), None)


def _duration(span_ms: int) -> str:
    span = timedelta(milliseconds=span_ms)
    hours, seconds = divmod(span.seconds, 3600)
    parts = {"d": span.days, "h": hours, "min": seconds // 60, "s": seconds % 60}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count)
