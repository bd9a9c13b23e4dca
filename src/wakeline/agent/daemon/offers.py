"""The offered turns that wait for a free slot, in a queue for each lane. No turn is claimed twice."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from cachetools import FIFOCache

from wakeline.wire.daemon import PEOPLE_LANE, Control, PendingTurn
from wakeline.wire.workplace import Workplace

MAX_WAITING = 1000
"""In one lane. An offer beyond this limit is dropped. Its turn stays pending at the gateway, where a sweep finds it."""
MAX_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Offer:
    """Two offers are equal when they name the same turn and attempt."""

    turn_uuid: str
    attempt: int
    session_id: str = field(compare=False)
    workplace: Workplace = field(default=Workplace(), compare=False)
    lane: str = field(default=PEOPLE_LANE, compare=False)

    @classmethod
    def of(cls, turn: Control | PendingTurn) -> "Offer":
        assert turn.attempt is not None and turn.session_id is not None
        workplace = (turn.workplace if isinstance(turn, PendingTurn) else None) or Workplace()
        return cls(turn.turn_uuid, turn.attempt, turn.session_id, workplace, turn.lane or PEOPLE_LANE)


class Offers:
    def __init__(self) -> None:
        self._lanes: dict[str, OrderedDict[Offer, None]] = {}
        self._lane_of: dict[Offer, str] = {}
        self._cut_short: set[str] = set()
        """The lanes that may have more turns at the gateway."""
        # The offers that were taken. The value is the newest offer of the same turn since, if there was one.
        self._taken: FIFOCache[Offer, Offer | None] = FIFOCache(MAX_REMEMBERED)

    def __len__(self) -> int:
        return len(self._lane_of)

    @property
    def lanes(self) -> Collection[str]:
        """The lanes in which offers wait."""
        return self._lanes.keys()

    def add(self, offer: Offer) -> bool:
        """Returns whether the offer was new to its lane and found room."""
        if offer in self._taken:
            self._taken[offer] = offer
        elif len(self._lanes.get(offer.lane, ())) >= MAX_WAITING:
            self._cut_short.add(offer.lane)
        elif self._lane_of.get(offer) != offer.lane:
            if offer in self._lane_of:  # A bot's turn moves to the people's lane when a person waits behind it.
                self._remove(offer)
            self._lanes.setdefault(offer.lane, OrderedDict())[offer] = None
            self._lane_of[offer] = offer.lane
            return True
        return False

    def take(self, lanes: Iterable[str], can_start: Callable[[Offer], bool]) -> Offer | None:
        """Removes and returns the oldest offer that can start, from the first of `lanes` that has one."""
        offer = next((it for lane in lanes for it in self._lanes.get(lane, ()) if can_start(it)), None)
        if offer:
            self._remove(offer)
            self._taken[offer] = None
        return offer

    def release(self, offer: Offer) -> None:
        """Lets the turn be taken again, and requeues it if it was offered again while it was taken."""
        if again := self._taken.pop(offer, None):
            self.add(again)

    def expect_more(self) -> None:
        """Notes that the gateway has more turns than it listed, which may be in any of the waiting lanes."""
        self._cut_short.update(self._lanes)

    def ran_dry(self) -> bool:
        """True once for a lane that has emptied here and may have more turns at the gateway."""
        dry = self._cut_short - self._lanes.keys()
        self._cut_short -= dry
        return bool(dry)

    def _remove(self, offer: Offer) -> None:
        lane = self._lane_of.pop(offer)
        del self._lanes[lane][offer]
        if not self._lanes[lane]:
            del self._lanes[lane]
