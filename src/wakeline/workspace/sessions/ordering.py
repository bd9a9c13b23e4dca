"""The order of waiting turns, in a session and among sessions. The functions are pure, and tested as tables."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from msgspec import Struct

from wakeline.wire.daemon import ENTRY_REMOVED, OTHER_LANE, PEOPLE_LANE
from wakeline.workspace.sessions.records import Session, Turn

T = TypeVar("T")

# A continuous burst delays its turn by at most this many settling periods: 10 s in a chat, 5 min if ambient.
_LONGEST_SETTLING = 20
_RANK = 1 << 40
BEHIND = 3 * _RANK
"""Added to the position of a turn that waits for a budget."""
# A full page of people's turns leaves this share to machines, so that a daemon always has some to choose from.
_MACHINE_SHARE_OF_PAGE = 10


class Head(Struct, gc=False):
    """The first of a session's ambient turns, or of its other turns."""

    session_id: str
    id: str
    ambient: bool
    position: int
    not_before: int
    created_at: int
    settle_ms: int
    attempt: int


def position_of(turn: Turn, *, first: bool = False) -> int:
    """A conversation keeps its order, bots and removals included. Machines' events follow, and digests come last.

    A digest that is still gathering therefore holds up nothing.
    """
    if first:
        return turn.seq - _RANK
    if turn.cause != "system" or turn.type == ENTRY_REMOVED:
        return turn.seq
    return turn.seq + (_RANK if turn.digest is None else 2 * _RANK)


def due_time(session: Session, head: Head | Turn) -> int:
    until = session.quiet_until if head.ambient else session.settle_until
    return max(head.not_before, min(until, head.created_at + head.settle_ms * _LONGEST_SETTLING))


def first_in_line(session: Session, heads: Sequence[Head], now: int) -> Head:
    """An ambient turn that settles, a digest that gathers or a wait for a budget does not block the other head."""

    def rank(head: Head) -> tuple[int, int]:
        yields, due_at = head.ambient or head.position > 2 * _RANK, due_time(session, head)
        return due_at if yields and due_at > now else 0, head.position

    return min(heads, key=rank)


def lane_of(session: Session, head: Head | Turn) -> str:
    """A bot's message that a person waits behind is in the people's lane too."""
    in_conversation = (head.position or 0) < _RANK or (head.position or 0) > BEHIND
    return PEOPLE_LANE if session.people_waiting and in_conversation else session.binding_id or OTHER_LANE


def fill_page(lanes: Mapping[str, Sequence[T]], size: int) -> list[T]:
    """People's turns come first, and then one of each other lane in rotation."""
    rounds = zip_longest(*(turns for lane, turns in lanes.items() if lane != PEOPLE_LANE))
    machines = [turn for turn in chain.from_iterable(rounds) if turn is not None]
    for_people = size - min(len(machines), size // _MACHINE_SHARE_OF_PAGE)
    return [*lanes.get(PEOPLE_LANE, ())[:for_people], *machines][:size]
