"""Receives events over Lark's long connection, a WebSocket. Imported on first use, since it loads protobuf."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from wakeline.adapters.api import BadRequest, Link, Retryable, UnknownOutcome, messages, open_socket, parse_frame
from wakeline.adapters.lark import frames
from wakeline.adapters.lark.history import History
from wakeline.adapters.lark.inbound import Inbound

# Lark asks for a ping every two minutes or so, which would be too seldom to notice a dead connection.
_PING_EVERY_S = 25


class Connection:
    def __init__(self, inbound: Inbound, history: History, link: Link) -> None:
        self._inbound = inbound
        self._history = history
        self._link = link

    async def listen(self, http: aiohttp.ClientSession, url: str) -> None:
        service_id = URL(url).query.get("service_id", "")
        if not service_id.isdecimal():
            raise Retryable("Lark's connection URL has no service_id")
        async with open_socket(http, url) as socket:
            self._link.alive()
            pinging = asyncio.create_task(_ping(socket, int(service_id)))
            try:
                # History is read after connecting, so that no message falls between history and live events.
                await self._sync_history()
                await self._read(socket)
            finally:
                pinging.cancel()

    async def _sync_history(self) -> None:
        # History that cannot be read just now must not hold up events. The next pong tries again.
        with suppress(Retryable, UnknownOutcome):
            await self._history.sync()

    async def _read(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        assembler = frames.Assembler()
        async for data in messages(socket, self._link):
            frame = frames.decode(data)
            if frame is None:
                continue
            frame_type = frames.headers_of(frame).get("type")
            if frame.method == frames.CONTROL and frame_type == "pong":
                await self._sync_history()
            elif frame.method == frames.DATA and (payload := assembler.add(frame)) is not None:
                await self._ingest_and_acknowledge(socket, frame, payload)

    async def _ingest_and_acknowledge(
        self, socket: aiohttp.ClientWebSocketResponse, frame: Any, payload: bytes
    ) -> None:
        started, status = time.monotonic(), 200
        try:
            await self._inbound.ingest(parse_frame(payload))
        except BadRequest:
            pass  # A malformed event is acknowledged, since a redelivery would be malformed too.
        except (Retryable, UnknownOutcome):
            status, self._history.behind = 500, True
        await socket.send_bytes(frames.acknowledgement(frame, status, time.monotonic() - started))


async def _ping(socket: aiohttp.ClientWebSocketResponse, service_id: int) -> None:
    with suppress(ConnectionError, aiohttp.ClientError):  # `_read` also sees the closed socket, and handles it.
        while True:
            await socket.send_bytes(frames.ping(service_id))
            await asyncio.sleep(_PING_EVERY_S)
