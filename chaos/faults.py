"""The faults, and a seeded order for them."""

import asyncio
import random
import signal
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from chaos.cluster import Cluster, Member
from chaos.front import Front
from chaos.history import History
from chaos.provider import Provider
from tests.support.waiting import until

_AT_ONCE = 2
_LONGEST_OUTAGE_S = 2


class Fault(NamedTuple):
    kind: str
    target: str
    strike: Callable[[], Awaitable[None]]
    """Returns once it has healed."""


class Faults:
    def __init__(self, cluster: Cluster, front: Front, provider: Provider, history: History, lease_s: float) -> None:
        self._cluster, self._front, self._provider, self._history = cluster, front, provider, history
        self._lease_s = lease_s
        self._targets: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._database_up_since = 0.0

    async def inflict(self, count: int, progress: Callable[[], float], chance: random.Random) -> None:
        """Spreads them over the load, whose `progress` goes from 0 to 1, however fast this machine is."""
        room = asyncio.Semaphore(_AT_ONCE)

        async def strike(fault: Fault) -> None:
            async with self._targets[fault.target]:
                with (self._cluster.folder / "faults.log").open("a") as log:
                    print(time.strftime("%T", time.gmtime()), fault.kind, fault.target, file=log)
                began = time.monotonic()
                await fault.strike()
            if fault.kind.endswith("server"):
                self._history.server_faults.append((began, time.monotonic()))
            self._history.faults.append(fault.kind)
            room.release()

        async with asyncio.TaskGroup() as striking:
            for number, fault in enumerate(islice(self._plan(chance), count)):
                due = (number + chance.random()) / count
                await until(lambda due=due: progress() >= due, timeout_s=None)
                await room.acquire()
                striking.create_task(strike(fault))

    def _plan(self, chance: random.Random) -> Iterator[Fault]:
        """Every kind once, shuffled, and so again. Even a short run has them all."""
        cluster = self._cluster

        def outage_s() -> float:
            return chance.uniform(0, _LONGEST_OUTAGE_S)

        while True:
            # Most freezes outlast a lease, so that the process wakes to find its work taken.
            freeze_s = [chance.uniform(0.5, 2) * self._lease_s for _ in range(3)]
            faults = [
                Fault("black-hole streams", "front", partial(self._at_once, self._front.black_hole_streams)),
                Fault("cut connections", "front", partial(self._at_once, self._front.cut)),
                Fault("provider down", "provider", partial(self._provider_down, outage_s())),
            ]
            for role, members in (("server", cluster.servers), ("daemon", cluster.daemons)):
                killed, drained, frozen = chance.choices(members, k=3)
                faults += [
                    Fault(f"SIGKILL {role}", killed.name, partial(self._restart, killed, signal.SIGKILL, outage_s())),
                    Fault(f"SIGTERM {role}", drained.name, partial(self._restart, drained, signal.SIGTERM, 0)),
                    Fault(f"SIGSTOP {role}", frozen.name, partial(self._freeze, frozen.send_signal, freeze_s.pop())),
                ]
            if cluster.postgres:
                faults += [
                    Fault("crash PostgreSQL", "postgres", partial(self._crash_postgres, outage_s())),
                    Fault("SIGKILL Redis", "redis", partial(self._kill_redis, outage_s())),
                    Fault("SIGSTOP Redis", "redis", partial(self._freeze, self._signal_redis, freeze_s.pop())),
                ]
            chance.shuffle(faults)
            yield from faults

    async def _at_once(self, act: Callable[[], None]) -> None:
        act()

    async def _provider_down(self, outage_s: float) -> None:
        self._provider.down = True
        await asyncio.sleep(outage_s)
        self._provider.down = False

    async def _restart(self, member: Member, number: signal.Signals, outage_s: float) -> None:
        status = await member.stop(number)
        if status != (0 if number == signal.SIGTERM else -number):
            self._history.surprises.append(f"{member.name} had status {status} after {number.name}")
        await asyncio.sleep(outage_s)
        while True:
            tried_at = time.monotonic()
            if await member.come_up():
                return
            # A server that finds no database at its start says so and exits. A service manager would try again.
            if member not in self._cluster.servers or tried_at > self._database_up_since:
                raise RuntimeError(f"{member.name} did not start again:\n{member.log}")

    async def _freeze(self, send_signal: Callable[[int], None], freeze_s: float) -> None:
        send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(freeze_s)
        finally:
            send_signal(signal.SIGCONT)

    async def _crash_postgres(self, outage_s: float) -> None:
        self._database_up_since = float("inf")
        await _restart_service(self._cluster.postgres, outage_s)
        self._database_up_since = time.monotonic()

    async def _kill_redis(self, outage_s: float) -> None:
        await _restart_service(self._cluster.redis, outage_s)

    def _signal_redis(self, number: int) -> None:
        self._cluster.redis.process.send_signal(number)


async def _restart_service(service, outage_s: float) -> None:
    def restart() -> None:
        service.stop()
        time.sleep(outage_s)
        service.start()

    restarting = asyncio.ensure_future(asyncio.to_thread(restart))
    try:
        await asyncio.shield(restarting)
    finally:
        # Even a run that is cut short waits for it, or the service would come up after the clean-up.
        await restarting
