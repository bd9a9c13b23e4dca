"""Finds time zones by the names that people type, and writes times in them."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from wakeline.common.clock import to_datetime
from wakeline.errors import BadRequest

_LONGEST_NAME = 64
_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])_?(\d\d?)(?::?00)?")
_REGIONS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
# Abbreviations with several meanings, such as IST and CST, are left out. People who write EST in July mean New York.
_COMMON_NAMES = {
    "America/New_York": ("et", "est", "edt", "eastern", "eastern_time"),
    "America/Chicago": ("central_time",),
    "America/Denver": ("mdt", "mountain_time"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific", "pacific_time"),
    "Asia/Seoul": ("kst",),
    "Asia/Tokyo": ("jst",),
    "CET": ("cest",),
    "UTC": ("z", "etc/utc"),
}


def find_zone(typed: str | None) -> str | None:
    """The IANA name for `Asia/Tokyo`, `new york`, `JST`, `UTC+9` and the like, or None."""
    if not typed or len(typed) > _LONGEST_NAME:
        return None
    key = _key(typed)
    if offset := _OFFSET.fullmatch(key):
        # The signs in IANA's names for fixed offsets are reversed.
        key = f"etc/gmt{'-' if offset[1] == '+' else '+'}{int(offset[2])}" if int(offset[2]) else "utc"
    return _zones().get(key)


def require_zone(typed: str) -> str:
    if zone := find_zone(typed):
        return zone
    raise BadRequest("`timezone` must be an IANA zone, such as Europe/Berlin or UTC")


@cache
def machine_zone() -> str:
    """UTC if the machine's zone has no IANA name."""
    import tzlocal

    with suppress(LookupError, OSError, ValueError):
        return find_zone(tzlocal.get_localzone_name()) or "UTC"
    return "UTC"


def zone_label(zone: str) -> str:
    """The zone's name, except that `Etc/GMT-9` is written as people know it: `UTC+9`."""
    return f"UTC{-int(zone[7:]):+}" if zone.startswith(("Etc/GMT+", "Etc/GMT-")) else zone


def in_zone(on_wall: int, zone: str) -> datetime:
    moment = to_datetime(on_wall)
    with suppress(OverflowError):  # A provider's time may be at the very end of the calendar.
        return moment.astimezone(ZoneInfo(zone))
    return moment


@lru_cache(maxsize=4096)  # A conversation's earlier messages are written again at each claim.
def local_iso(on_wall: int, zone: str) -> str:
    return in_zone(on_wall, zone).isoformat(timespec="seconds")


def _key(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).replace("\N{MINUS SIGN}", "-")
    plain = "".join(char for char in letters if unicodedata.category(char) not in ("Mn", "Cf"))
    return "/".join("_".join(part.split()) for part in plain.casefold().split("/"))


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones() - {"localtime"})
    cities = {_key(name.rpartition("/")[2]): name for name in names if name.startswith(_REGIONS)}
    common = {key: name for name, keys in _COMMON_NAMES.items() for key in keys}
    return cities | {_key(name): name for name in names} | common
