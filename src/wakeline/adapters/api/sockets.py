"""Opens and reads WebSockets to a provider."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from wakeline.adapters.api.context import Link
from wakeline.adapters.api.http import address_refusal
from wakeline.adapters.api.outbound import Retryable
from wakeline.common.http_client import failure_cause

_CONNECT_TIMEOUT_S = 20
_MAX_FRAME_BYTES = 8 << 20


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
