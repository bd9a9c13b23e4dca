"""Gathers a storm's events into digests as they arrive.

A digest is one pending turn. Each later event is stored as a turn that is already merged into it, so a storm does not
lengthen the queue. The meters and the running tally are kept on the session's row, which intake writes anyway.
"""

import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from wakeline.common.clipping import shorten
from wakeline.wire import json
from wakeline.workspace.sessions.pacing import (
    FREE_EVENTS,
    Groups,
    Meter,
    admit_group,
    book_turn,
    count_event,
    holds_more_than,
)
from wakeline.workspace.sessions.records import Place, Session, Turn, Wake

_MAX_GROUPS = 20
_MAX_GROUP_NAME = 100
_MAX_VARIANTS = 12
_HEX_DIGITS = b"0123456789abcdefABCDEF"
_PUNCTUATION_TO_SPACES = bytes.maketrans(b'{}[]",\\', b" " * 7)
_COMPARED_BYTES = 16 << 10


class Variant(Struct, array_like=True):
    """Events that differ only in their numbers, times and ids."""

    first_turn_id: str
    count: int = 0


class Tally(Struct):
    count: int = 0
    latest_at: int = 0
    resolved: int = 0
    """How many of the events are of incidents that have been resolved since."""
    group_count: int = 0
    """How many groups a storm across groups has touched."""
    groups: dict[str, int] = {}
    """The number of events in each of the first groups."""
    variants: dict[str, Variant] = {}
    """The first variants, in the order in which they appeared."""


class OpenDigest(Struct):
    turn_id: str
    due_at: int
    tally: Tally = field(default_factory=Tally)


class Pace(Struct, omit_defaults=True):
    meter: Meter = Meter()
    groups: Groups | None = None
    """Set in a channel's top-level session, which holds the digests of storms across the channel's groups."""
    digest: OpenDigest | None = None
    summed_up_in: str | None = None
    """The latest such digest that has an event of this session's group."""


class Gathering(Struct):
    """Says that an event goes into a digest of `session`: the open one, or else a new one that is due at `due_at`."""

    session: Session
    due_at: int
    group: Session | None = None
    """The event's own session, if the digest sums up several groups."""


def variant_of(content: Any) -> int:
    """Hashes the words in any order, since many senders shuffle a payload's keys."""
    words = json.encode(content)[:_COMPARED_BYTES].translate(_PUNCTUATION_TO_SPACES, _HEX_DIGITS).split()
    return sum(map(zlib.crc32, words))


def pace_of(session: Session) -> Pace:
    if not isinstance(session.pace, Pace):
        session.pace = msgspec.convert(session.pace or {}, Pace)
    pace: Pace = session.pace
    return pace


def open_digest(session: Session) -> OpenDigest | None:
    return pace_of(session).digest if session.pace else None


def tally_of(session: Session, turn: Turn) -> Tally | None:
    """Returns None unless the turn is a digest of more than one event."""
    if turn.digest is None:
        return None
    digest = open_digest(session)
    tally = digest.tally if digest and digest.turn_id == turn.id else msgspec.convert(turn.digest, Tally)
    return tally if tally.count > 1 else None


def storm_place(place: Place | Session, wake: Wake) -> Place | None:
    """Returns where a storm across groups would be summed up, or None if the event is in no group."""
    if wake.variant is None or not (wake.entry_id and place.thread_id and place.binding_id and place.channel_id):
        return None
    return Place.conversation(place.agent_id, place.binding_id, place.channel_id, None)


def pace_event(session: Session, wake: Wake, now: int, open_session: Callable[[Place], Session]) -> Gathering | None:
    """Counts the event. Returns None if it has a turn of its own at once."""
    pace = pace_of(session)
    is_new = pace.meter.drained_at <= now
    pace.meter = count_event(pace.meter, now)
    busy = holds_more_than(pace.meter, FREE_EVENTS, now)
    if pace.digest and (busy or pace.digest.due_at <= now):
        return Gathering(session, pace.digest.due_at)
    if place := storm_place(session, wake):
        channel = open_session(place)
        if (due_at := _storm_due_at(pace_of(channel), now, is_new=is_new)) is not None:
            return Gathering(channel, due_at, session)
    pace.meter = book_turn(pace.meter, now, busy=busy)
    return Gathering(session, pace.meter.last_turn_at) if busy else None


def _storm_due_at(channel: Pace, now: int, *, is_new: bool) -> int | None:
    channel.groups, admitted = admit_group(channel.groups or Groups(), now, is_new=is_new)
    if admitted:
        return None
    if channel.digest:
        return channel.digest.due_at
    storm = book_turn(channel.groups.storm, now, busy=True)
    channel.groups = replace(channel.groups, storm=storm)
    return storm.last_turn_at if storm.last_turn_at > now else None


def gather(gathering: Gathering, turn: Turn, wake: Wake) -> None:
    """Merges a new turn into the open digest, or makes it the first of a new one."""
    pace = pace_of(gathering.session)
    if pace.digest:
        turn.status, turn.merged_into, turn.gathered = "merged", pace.digest.turn_id, True
    else:
        turn.digest, turn.not_before = Tally(), max(turn.not_before, gathering.due_at)
        pace.digest = OpenDigest(turn.id, turn.not_before)
    tally = pace.digest.tally
    tally.count += 1
    tally.latest_at = turn.created_at
    if str(wake.variant) in tally.variants or len(tally.variants) < _MAX_VARIANTS:
        tally.variants.setdefault(str(wake.variant), Variant(turn.id)).count += 1
    if wake.entry_id and wake.thread_id and gathering.session.thread_id is None:
        turn.thread_id = None  # The digest spans groups, so it belongs to none of their threads.
        _count_group(pace.digest, shorten(wake.thread_id, _MAX_GROUP_NAME), gathering.group)


def _count_group(digest: OpenDigest, name: str, group: Session | None) -> None:
    tally = digest.tally
    if group and pace_of(group).summed_up_in != digest.turn_id:
        pace_of(group).summed_up_in = digest.turn_id
        tally.group_count += 1
    if name in tally.groups or len(tally.groups) < _MAX_GROUPS:
        tally.groups[name] = tally.groups.get(name, 0) + 1


def close_digest(session: Session, turn: Turn) -> None:
    """Ends the turn's gathering, if it is the session's open digest. The next event then opens another."""
    digest = open_digest(session)
    if digest and digest.turn_id == turn.id:
        turn.digest = digest.tally if digest.tally.count > 1 else None
        pace_of(session).digest = None
