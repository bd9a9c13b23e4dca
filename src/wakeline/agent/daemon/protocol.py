"""The daemon's requests, and how patiently each is repeated."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import aiohttp
import msgspec
import structlog

from wakeline.agent.client import Client, GatewayError
from wakeline.common.backoff import backoff
from wakeline.wire.daemon import Claimed, DeadConnection, Heartbeat, HeartbeatReply, Paused, PendingTurn, TurnAdvance

log = structlog.get_logger()

# These requests are answered in milliseconds and are safe to repeat, so a long silence means a dead connection.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=15)
# A request that makes the gateway itself fail for minutes must not hold a slot and a lease for ever.
_MOST_CRASHES = 60


def retry_waits() -> Iterator[float]:
    """Waits between tries, short enough that a restarted gateway is found within seconds."""
    return (backoff(failures, first=0.1, longest=3) for failures in itertools.count(1))


async def pending_turns(client: Client, connection_uuid: str, turn_uuid: str | None = None) -> list[PendingTurn]:
    params = {"connectionUuid": connection_uuid, "turnUuid": turn_uuid}
    data = await client.request("GET", "/api/daemon/pending-turns", params=params, timeout=_TIMEOUT)
    return msgspec.convert(data["turns"], list[PendingTurn])


async def claim(client: Client, advance: TurnAdvance) -> Claimed:
    return msgspec.convert(await _post(client, "turn-advance", advance), Claimed)


async def finish(client: Client, advance: TurnAdvance) -> None:
    await _post(client, "turn-advance", advance)


async def report_pause(client: Client, paused: Paused) -> None:
    await _post(client, "paused", paused)


async def report_death(client: Client, dead: DeadConnection) -> None:
    await _post(client, "dead-connection", dead)


async def heartbeat(client: Client, beat: Heartbeat, timeout_s: float) -> HeartbeatReply:
    timeout = aiohttp.ClientTimeout(total=timeout_s)
    data = await client.request("POST", "/api/daemon/connection-heartbeat", json=beat, timeout=timeout)
    return msgspec.convert(data, HeartbeatReply)


def _post(client: Client, route: str, body: msgspec.Struct) -> Awaitable[Any]:
    return until_answered(route, partial(client.request, "POST", f"/api/daemon/{route}", json=body, timeout=_TIMEOUT))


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
