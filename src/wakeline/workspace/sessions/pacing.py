"""Decides when a machine's events may have a turn. The functions are pure, so they can be tested as tables.

A source's meter is a leaky bucket: each event adds to it, and it drains at a steady rate. While it holds no more than a
few events, each wakes at once. Beyond that, turns are spaced by intervals that double, and the events between gather.
"""

from msgspec import Struct

from wakeline.common.backoff import backoff
from wakeline.common.clock import MINUTE, SECOND

FREE_EVENTS = 5
"""How many of a session's events in quick succession wake at once."""
FREE_GROUPS = 10
"""How many new groups of one channel in quick succession have turns of their own."""
FREE_REPEATS = 15
"""How many further turns those groups may have between them."""

DRAIN = 30 * SECOND
"""How long one event stays in a meter. A source that sends no faster than this is never delayed."""
# A full meter takes this long to drain, so bursts with pauses between them cannot each start afresh.
_MEMORY = 30 * MINUTE
_FIRST_INTERVAL = 5 * SECOND
_LONGEST_INTERVAL = 5 * MINUTE


class Meter(Struct, frozen=True, array_like=True):
    drained_at: int = 0
    last_turn_at: int = 0
    """When the source's latest turn was due, or will be."""
    spaced_turns: int = 0
    """How many turns have been spaced since the meter was last empty."""


def count_event(meter: Meter, now: int) -> Meter:
    if meter.drained_at <= now:
        return Meter(now + DRAIN, meter.last_turn_at)
    return Meter(min(meter.drained_at + DRAIN, now + _MEMORY), meter.last_turn_at, meter.spaced_turns)


def holds_more_than(meter: Meter, events: int, now: int) -> bool:
    return meter.drained_at - now > events * DRAIN


def book_turn(meter: Meter, now: int, *, busy: bool) -> Meter:
    """Returns the meter with a new turn, which is due at its `last_turn_at`."""
    if not busy:
        return Meter(meter.drained_at, now, meter.spaced_turns)
    if meter.last_turn_at > now:  # That turn was cancelled before its time, so the new one takes its place.
        return meter
    spaced = meter.spaced_turns + 1
    interval = round(backoff(spaced, first=_FIRST_INTERVAL, longest=_LONGEST_INTERVAL, jitter=0))
    return Meter(meter.drained_at, max(now, meter.last_turn_at + interval), spaced)


class Groups(Struct, frozen=True, array_like=True):
    """The meters of all the groups (threads) of one channel together."""

    new: Meter = Meter()
    repeats: Meter = Meter()
    storm: Meter = Meter()
    """Counts the events that were denied a turn in their own group, and spaces the digests that sum them up."""


def admit_group(groups: Groups, now: int, *, is_new: bool) -> tuple[Groups, bool]:
    """Counts a group's wish for a turn, and returns whether it may have one of its own.

    A new group is refused only in a storm of new groups, so a few noisy groups cannot delay a quiet one.
    """
    new = count_event(groups.new, now) if is_new else groups.new
    repeats = groups.repeats if is_new else count_event(groups.repeats, now)
    stormy = holds_more_than(new, FREE_GROUPS, now) or (not is_new and holds_more_than(repeats, FREE_REPEATS, now))
    if stormy:
        return Groups(new, repeats, count_event(groups.storm, now)), False
    # The storm's first interval counts from the last turn that a group had to itself.
    storm = groups.storm if groups.storm.drained_at > now else book_turn(groups.storm, now, busy=False)
    return Groups(new, repeats, storm), True
