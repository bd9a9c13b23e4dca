"""Cursor pagination that stops when a provider's pages repeat or never end."""

import asyncio
import logging

SHORTEST_PAUSE_S = 0.25
"""The least to wait before asking again, even where the provider says that no wait is needed."""

_MAX_PAGES = 10_000
_MAX_EMPTY_PAGES = 100

log = logging.getLogger(__name__)


class Pager:
    """Follows the cursors of one listing."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._empty_in_a_row = 0

    async def goes_on(self, cursor: object, *, empty: bool) -> bool:
        """Whether to fetch the next page, at `cursor`. If the previous page was `empty`, it pauses first."""
        if not cursor:
            return False
        self._empty_in_a_row = self._empty_in_a_row + 1 if empty else 0
        digest = hash(str(cursor))
        if digest in self._seen or len(self._seen) >= _MAX_PAGES or self._empty_in_a_row > _MAX_EMPTY_PAGES:
            log.warning("Stopped reading a provider's list, whose pages repeat or do not end")
            return False
        self._seen.add(digest)
        if empty:
            await asyncio.sleep(SHORTEST_PAUSE_S)
        return True
