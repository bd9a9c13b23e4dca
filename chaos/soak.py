"""Many events and streams that come and go, while the servers' memory is watched."""

import asyncio
import itertools
import json
import random
import statistics
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from yarl import URL

from bench.processes import resident_mib
from chaos.clients import change_body
from chaos.cluster import Cluster
from tests.support.api import Api
from tests.support.waiting import until

_PUBLISHERS = 64
_VISITORS = 40
_PROJECTS = 50
_SAMPLES = 100
_SETTINGS = {"heartbeat_s": 1}
# Over the last 400,000 of a million events, this is 21 bytes for each.
_FLAT_WITHIN_MIB = 8


@dataclass
class Soaked:
    events: int = 0
    streams: int = 0
    followed: int = 0
    """The events that a reader who stayed throughout got."""
    memory: dict[str, list[float]] = field(default_factory=dict)
    """Each server's resident MiB, at every hundredth of the events."""
    surprises: list[str] = field(default_factory=list)

    def fifths(self, server: str) -> list[float]:
        samples = self.memory[server]
        return [statistics.median(samples[at : at + _SAMPLES // 5]) for at in range(0, _SAMPLES, _SAMPLES // 5)]

    def growth(self, server: str) -> float:
        """From the middle fifth to the last. Before that, caches of bounded size are still filling."""
        return self.fifths(server)[-1] - self.fifths(server)[2]

    def problems(self) -> list[str]:
        found = [f"{it} grew by {self.growth(it):.1f} MiB" for it in self.memory if self.growth(it) > _FLAT_WITHIN_MIB]
        if self.followed != self.events:
            found.append(f"the steady reader got {self.followed:,} of {self.events:,} events")
        return found + self.surprises

    def describe(self) -> str:
        lines = [f"{self.events:,} events, {self.streams:,} streams; median resident MiB in each fifth of the run:"]
        for server, samples in self.memory.items():
            fifths = "".join(f"{mib:8.1f}" for mib in self.fifths(server))
            lines.append(f"{server}{fifths}   peak {max(samples):.1f}")
        return "\n".join([*lines, *(f"BROKEN  {it}" for it in self.problems())] + ["flat"] * (not self.problems()))


async def soak(engine: str, seed: int, events: int, folder: Path) -> Soaked:
    connector = aiohttp.TCPConnector(limit=0)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
        Cluster(folder, engine, _SETTINGS) as cluster,
    ):
        await cluster.start()
        key = await cluster.add_workspace("Soak")
        admins = [Api(http, f"http://127.0.0.1:{port}", key) for port in cluster.ports]
        soaking = _Soaking(cluster, admins, events, random.Random(seed))
        await soaking.run()
        soaking.result.surprises += cluster.trouble()
    return soaking.result


class _Soaking:
    def __init__(self, cluster: Cluster, admins: list[Api], events: int, chance: random.Random) -> None:
        self.result = Soaked(memory={server.name: [] for server in cluster.servers})
        self._cluster, self._admins, self._events, self._chance = cluster, admins, events, chance
        self._numbers = iter(range(events))
        self._samples = 0

    async def run(self) -> None:
        result = self.result
        async with asyncio.TaskGroup() as tasks:
            readers = [tasks.create_task(self._visit()) for _ in range(_VISITORS)]
            readers.append(tasks.create_task(self._follow()))
            admins = itertools.islice(itertools.cycle(self._admins), _PUBLISHERS)
            await asyncio.gather(*map(self._publish, admins))
            with suppress(TimeoutError):
                await until(lambda: result.followed >= result.events, timeout_s=60)
            for reader in readers:
                reader.cancel()

    async def _publish(self, admin: Api) -> None:
        """Speaks HTTP itself: a million calls through a client library would cost more than serving them."""
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(admin.url).port)
        head = f"POST /api/events HTTP/1.1\r\nHost: soak\r\nAuthorization: Bearer {admin.key}\r\nContent-Length: "
        with closing(writer):
            for number in self._numbers:
                body = json.dumps(change_body(f"task{number}") | {"projectUuid": self._project(number)})
                writer.write(f"{head}{len(body)}\r\n\r\n{body}".encode())
                answer = await reader.readuntil(b"}}")
                if not answer.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(answer.decode())
                self.result.events += 1
                self._sample()

    def _sample(self) -> None:
        while self._samples < self.result.events * _SAMPLES // self._events:
            self._samples += 1
            for server in self._cluster.servers:
                self.result.memory[server.name].append(resident_mib(server.process.pid))

    def _project(self, number: int) -> str:
        """Projects keep changing, so that whatever is kept for each would add up."""
        return f"project{number // 1000 + self._chance.randrange(_PROJECTS)}"

    async def _follow(self) -> None:
        async with self._admins[0].stream("/api/events", lastEventId=0) as stream:
            unfinished = b""
            async for chunk in stream.response.content.iter_any():
                whole, _, unfinished = (unfinished + chunk).rpartition(b"\n\n")
                self.result.followed += whole.count(b"\ndata: ")

    async def _visit(self) -> None:
        """Opens stream after stream: live or from far back, for one project or all, read or left unread."""
        chance = self._chance
        while True:
            events, query = self.result.events, {}
            if chance.random() < 0.9:
                query["projectUuid"] = self._project(events)
            if chance.random() < 0.3:
                query["lastEventId"] = max(events - int(10 ** chance.uniform(0, 4)), 0)
            if chance.random() < 0.3:
                query["include"] = "notifications,activity"
            async with chance.choice(self._admins).stream("/api/events", **query) as stream:
                self.result.streams += 1
                with suppress(TimeoutError, aiohttp.ClientPayloadError):
                    async with asyncio.timeout(chance.uniform(0, 3)):
                        if chance.random() < 0.1:
                            await asyncio.Future()
                        async for _ in stream.response.content.iter_any():
                            pass
