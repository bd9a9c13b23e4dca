"""Stream loads that the C generator cannot make. The reader is Python, so its own cost is in the figures."""

import asyncio
import time
import uuid

import uvloop

from bench.installation import change

STREAMS = 10_000
_AT_ONCE = 1_000


class _Reader(asyncio.Protocol):
    def __init__(self, request, wanted, done):
        self.request, self.wanted, self.done = request, wanted, done
        self.opened = asyncio.get_running_loop().create_future()
        self._carry = b""

    def connection_made(self, transport):
        transport.write(self.request)

    def data_received(self, data):
        if not self.opened.done():
            self.opened.set_result(None)
        data, self._carry = self._carry + data, data[-4:]
        self.wanted -= data.count(b"data:")
        if self.wanted == 0 and not self.done.done():
            self.done.set_result(None)


async def _run(server, queries, wanted, then):
    """Opens a stream for each query, calls `then`, and returns the seconds for each step."""
    loop, gate, transports, finishing = asyncio.get_running_loop(), asyncio.Semaphore(_AT_ONCE), [], []

    async def open_stream(query):
        request = f"GET /api/events?{query} HTTP/1.1\r\nHost: 127.0.0.1\r\n{server.header}\r\n\r\n".encode()
        reader = _Reader(request, wanted, loop.create_future())
        finishing.append(reader.done)
        async with gate:
            transports.append((await loop.create_connection(lambda: reader, "127.0.0.1", server.port))[0])
            await reader.opened

    async with asyncio.timeout(120):
        started = time.monotonic()
        await asyncio.gather(*map(open_stream, queries))
        opened = time.monotonic()
        await asyncio.to_thread(then)
        await asyncio.gather(*finishing)
    ended = time.monotonic()
    for transport in transports:
        transport.close()
    return opened - started, ended - opened


def resume_s(server, missed=100):
    """Use it on a workspace whose log is empty."""
    for _ in range(missed):
        server.call("POST", "/api/events", change("project"))
    return sum(uvloop.run(_run(server, ["lastEventId=0"] * STREAMS, missed, lambda: None)))


def spread_deliveries_per_s(server, requests, projects=1_000, each=10):
    """`requests` turns change events into `Requests`."""
    ids = [str(uuid.uuid4()) for _ in range(projects)]
    events = requests([change(project) for project in ids * each])
    queries = [f"projectUuid={project}" for project in ids] * (STREAMS // projects)
    return STREAMS * each / uvloop.run(_run(server, queries, each, lambda: events.send(server.port)))[1]
