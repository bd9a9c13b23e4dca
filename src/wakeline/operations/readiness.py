"""Probes must get an answer even from an instance whose database hangs."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from wakeline.errors import Unavailable

T = TypeVar("T")

_PATIENCE_S = 4


async def promptly(reading: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(reading, _PATIENCE_S)
    except TimeoutError:
        raise Unavailable(f"The database did not answer within {_PATIENCE_S} s") from None
