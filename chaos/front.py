"""A load balancer with no sticky sessions, which can also lose traffic."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Self


@dataclass(eq=False)
class _Connection:
    client: asyncio.StreamWriter
    is_stream: bool = False
    black_holed: bool = False


class Front:
    def __init__(self, ports: Sequence[int], chance: random.Random) -> None:
        self._ports, self._chance = ports, chance
        self._connections: dict[_Connection, asyncio.Task] = {}

    async def __aenter__(self) -> Self:
        self._listener = await asyncio.start_server(self._carry, "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        self.cut()
        await asyncio.gather(*self._connections.values())

    def black_hole_streams(self) -> None:
        """The open streams stay open at both ends, and carry nothing more."""
        for connection in self._connections:
            connection.black_holed |= connection.is_stream

    def cut(self) -> None:
        """Ends every connection, so that some requests are carried out and never answered."""
        for connection in self._connections:
            connection.client.transport.abort()

    async def _carry(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        connection = _Connection(to_client)
        self._connections[connection] = asyncio.current_task()
        try:
            with suppress(OSError), closing(to_client):
                from_server, to_server = await self._reach_a_server()
                with closing(to_server):
                    answering = asyncio.create_task(self._answer(connection, from_server))
                    try:
                        while chunk := await from_client.read(1 << 16):
                            connection.is_stream |= chunk.startswith(b"GET /api/events")
                            if not to_server.is_closing():
                                to_server.write(chunk)
                    finally:
                        answering.cancel()
        finally:
            del self._connections[connection]

    async def _answer(self, connection: _Connection, from_server: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while chunk := await from_server.read(1 << 16):
                if not connection.black_holed and not connection.client.is_closing():
                    connection.client.write(chunk)
        if not connection.black_holed:
            connection.client.close()

    async def _reach_a_server(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        for port in self._chance.sample(self._ports, len(self._ports)):
            with suppress(ConnectionRefusedError):
                return await asyncio.open_connection("127.0.0.1", port)
        raise ConnectionRefusedError
