"""Repeats a request that is safe to repeat until the gateway answers it."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import structlog

from wakeline.agent.client import GatewayError
from wakeline.common.backoff import backoff

log = structlog.get_logger()

# A request that makes the gateway itself fail for minutes must not hold a slot and a lease for ever.
_MOST_CRASHES = 60


def retry_waits() -> Iterator[float]:
    """Waits between tries, short enough that a restarted gateway is found within seconds."""
    return (backoff(failures, first=0.1, longest=3) for failures in itertools.count(1))


async def until_answered(route: str, request: Callable[[], Awaitable[Any]]) -> Any:
    waits, crashes = None, 0
    while True:
        try:
            return await request()
        except GatewayError as error:
            crashes += error.status == 500
            if not error.transient or crashes > _MOST_CRASHES:
                raise
            if not waits:
                log.warning("repeating a request until it is answered", route=route, error=error.message)
                waits = retry_waits()
            await asyncio.sleep(next(waits))
