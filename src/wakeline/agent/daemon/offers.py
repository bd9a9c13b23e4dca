"""The queue of offered turns that wait for a free slot. It also keeps a turn from being claimed twice."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import FIFOCache

MAX_WAITING = 1000
"""An offer beyond this limit is dropped. Its turn stays pending at the gateway, where a sweep finds it."""
MAX_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Offer:
    """Two offers are equal when they name the same turn and attempt."""

    turn_uuid: str
    attempt: int
    session_id: str = field(compare=False)
    cwd: str | None = field(default=None, compare=False)


class Offers:
    def __init__(self) -> None:
        self.more_at_gateway = False
        self._waiting: OrderedDict[Offer, None] = OrderedDict()
        # The offers that were taken. The value is True if the turn has been offered again since.
        self._taken: FIFOCache[Offer, bool] = FIFOCache(MAX_REMEMBERED)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, offer: Offer) -> bool:
        """Returns whether the offer was new and found room."""
        if offer in self._taken:
            self._taken[offer] = True
        elif len(self._waiting) >= MAX_WAITING:
            self.more_at_gateway = True
        elif offer not in self._waiting:
            self._waiting[offer] = None
            return True
        return False

    def take(self, can_start: Callable[[Offer], bool]) -> Offer | None:
        """Removes and returns the oldest offer that can start."""
        offer = next(filter(can_start, self._waiting), None)
        if offer:
            del self._waiting[offer]
            self._taken[offer] = False
        return offer

    def release(self, offer: Offer) -> None:
        """Lets the turn be taken again, and requeues it if it was offered again while it was taken."""
        if self._taken.pop(offer, False):
            self.add(offer)
