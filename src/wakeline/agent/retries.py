"""Repeats a request that is safe to repeat until the gateway answers it."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from wakeline.agent.client import GatewayError
from wakeline.common.backoff import backoff
from wakeline.common.logs import log

# A request is given up after this many 500s, so that it does not hold a slot and a lease for ever.
_MAX_SERVER_ERRORS = 60


def retry_waits() -> Iterator[float]:
    """Waits between tries, short enough that a restarted gateway is found within seconds."""
    return (backoff(failures, first=0.1, longest=3) for failures in itertools.count(1))


async def until_answered(route: str, request: Callable[[], Awaitable[Any]]) -> Any:
    waits, server_errors = None, 0
    while True:
        try:
            return await request()
        except GatewayError as error:
            server_errors += error.status == 500
            if not error.transient or server_errors > _MAX_SERVER_ERRORS:
                raise
            if not waits:
                log.warning("repeating a request until it is answered", route=route, error=error.message)
                waits = retry_waits()
            await asyncio.sleep(next(waits))
