"""Opens and reads WebSockets to a provider."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import aiohttp

from wakeline.adapters.api.context import Link
from wakeline.adapters.api.http import address_refusal
from wakeline.adapters.api.outbound import Retryable
from wakeline.common.http_client import failure_cause
from wakeline.errors import Unavailable

T = TypeVar("T")

_CONNECT_TIMEOUT_S = 20
_MAX_FRAME_BYTES = 8 << 20
# About a minute in all, which is within an adapter's usual `silence_limit_s`.
_STORE_PAUSES_S = (0.1, 0.5, 1, 2, *[5] * 11)


@asynccontextmanager
async def open_socket(
    http: aiohttp.ClientSession, url: str, *, close_code: int = 1000, **options: Any
) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    """Connects, and closes with `close_code` on exit. Errors never quote the URL, which may hold a token."""
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            socket = await http.ws_connect(
                url,
                autoping=False,
                max_msg_size=_MAX_FRAME_BYTES,
                timeout=aiohttp.ClientWSTimeout(ws_close=2),
                **options,
            )
        try:
            yield socket
        finally:
            await socket.close(code=close_code)
    except (aiohttp.ClientError, TimeoutError, ConnectionError) as error:
        failure = f"The connection to the provider failed ({failure_cause(error)})"
        raise Retryable(address_refusal(error) or failure) from None


async def stored_patiently(store: Callable[[], Awaitable[T]]) -> T:
    """For an event that the provider never sends again: calls `store` again while the database is away."""
    for pause_s in _STORE_PAUSES_S:
        try:
            return await store()
        except (Unavailable, OSError):
            await asyncio.sleep(pause_s)
    return await store()


async def messages(socket: aiohttp.ClientWebSocketResponse, link: Link) -> AsyncIterator[Any]:
    """Yields each text or binary message until the socket closes. Answers pings, and calls `link.alive`."""
    async for frame in socket:
        if frame.type is aiohttp.WSMsgType.ERROR:
            raise Retryable("The connection to the provider broke")
        link.alive()
        if frame.type is aiohttp.WSMsgType.PING:
            await socket.pong(frame.data)
        elif frame.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            yield frame.data
