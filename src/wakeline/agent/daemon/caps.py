"""Watches a running turn's usage, for the cap on what one turn may spend."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from wakeline.agent.turn import Turn

# A runner changes `turn.usage` in place, perhaps from another thread, so it is looked at rather than awaited.
_LOOK_EVERY_S = 0.05


@contextlib.contextmanager
def watching_cap(turn: Turn, on_reached: Callable[[], None]) -> Iterator[None]:
    async def watch() -> None:
        while not _has_reached_cap(turn):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_EVERY_S)
        on_reached()

    watcher = asyncio.create_task(watch()) if turn.cap else None
    try:
        yield
    finally:
        if watcher:
            watcher.cancel()


def _has_reached_cap(turn: Turn) -> bool:
    reported = (turn.usage.get(name) for name in ("input_tokens", "output_tokens", "cost_usd"))
    read, written, cost = (it if isinstance(it, int | float) else 0 for it in reported)
    return turn.cap is not None and turn.cap.is_reached(read + written, cost)
