"""One run: set up, load and faults, then quiet until all work has ended."""

import asyncio
import random
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from yarl import URL

from chaos.checker import orphans
from chaos.clients import ROUTES, UNREACHABLE, Clients, Workspace
from chaos.cluster import Cluster
from chaos.faults import Faults
from chaos.front import Front
from chaos.history import History, Reading, Run, Visit, run_in
from chaos.journal import read_journals
from chaos.provider import Provider
from chaos.team import Team, set_up_team
from tests.support.api import Api

_WORKSPACES = ("north", "south")
_DAEMONS_EACH = 2
_READERS_EACH = 3
_LEASE_S = 4
_SILENCE_S = 4
# Minutes shrink to seconds, so that leases run out and others take over many times in one run.
_SERVER_SETTINGS = {
    "lease_s": _LEASE_S,
    "outbox_lease_s": _LEASE_S,
    "link_lease_s": _LEASE_S,
    "heartbeat_s": 1,
    "turn_backoff_s": 0.02,
    "outbox_backoff_s": 0.1,
    # Enough that no turn dies of the faults. The checker counts a dead turn as a lost reply.
    "turn_attempts": 10,
    # The fake provider is on loopback, and every workspace replies to it.
    "private_networks": "127.0.0.1",
}
_RUNNER = ["--handler", "chaos.agent:handle"]
_DAEMON_SETTINGS = {"concurrency": 64, "sweep_s": 2, "silence_s": _SILENCE_S, "max_turns_per_hour": 0}
# Telegram is sent at most one reply a second in a chat, so each conversation must be slower than that.
_MESSAGE_GAP_S = 1.5
_STUCK_S = 120


@dataclass(frozen=True)
class Plan:
    engine: str
    seed: int
    facts: int
    faults: int
    rate: float
    """Messages a second while nothing is down."""

    def chance(self, *purpose: object) -> random.Random:
        """One generator for each actor, so that its choices do not depend on how the actors interleave."""
        return random.Random(repr((self.seed, *purpose)))


async def run(plan: Plan, folder: Path) -> History:
    history = History()
    async with AsyncExitStack() as stack:
        provider = await stack.enter_async_context(Provider(history, plan.chance("provider")))
        cluster = Cluster(folder, plan.engine, _SERVER_SETTINGS)
        front = await stack.enter_async_context(Front(cluster.ports, plan.chance("front")))
        http = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        await stack.enter_async_context(cluster)
        await cluster.start()
        nobody = Api(http, front.url)
        workspaces = await asyncio.gather(*(_set_up(name, nobody, cluster, provider, plan) for name in _WORKSPACES))
        team_admin = await set_up_team(nobody, cluster, **_DAEMON_SETTINGS)
        trial = _Trial(plan, history, provider, workspaces, team_admin)
        await trial.run(Faults(cluster, front, provider, history, _LEASE_S))
        history.surprises += cluster.trouble()
    latest = {it.id: it for it in read_journals(folder, Run)}
    history.runs = sorted(latest.values(), key=lambda it: it.started)
    history.visits = sorted(read_journals(folder, Visit), key=lambda it: it.at)
    return history


async def _set_up(name: str, nobody: Api, cluster: Cluster, provider: Provider, plan: Plan) -> Workspace:
    admin, secret = nobody.with_key(await cluster.add_workspace(name)), secrets.token_hex(16)
    agent = await admin.add_agent()
    account = f"{provider.url}/{name}"
    keys = {"id": "body.id", "thread": "body.thread"}
    config = {"auth": "bearer", "secret": secret, "reply_url": f"{account}/replies", **keys}
    hook = await admin.bind("webhook", "hook", config=config, pace="off")
    config = {"api_url": account, "bot_token": f"1:{secret}"}
    await admin.bind("telegram", "chat", config=config, sender_policy="anyone", session_scope="channel")
    settings = {"url": admin.url, "api_key": agent.key, "CHAOS_WORKSPACE": name, "CHAOS_SEED": plan.seed}
    names = (f"daemon-{name}{number}" for number in range(_DAEMONS_EACH))
    await asyncio.gather(*(cluster.add_daemon(name, _RUNNER, **settings, **_DAEMON_SETTINGS) for name in names))
    return Workspace(name, admin, URL(hook["webhook_urls"]["events"]).path, secret)


class _Trial:
    def __init__(
        self, plan: Plan, history: History, provider: Provider, workspaces: list[Workspace], team_admin: Api
    ) -> None:
        self._plan, self._history, self._provider, self._workspaces = plan, history, provider, workspaces
        self._clients = {it.name: Clients(it, provider, history, self._going) for it in workspaces}
        self._team = Team(team_admin, history, self._going)
        self._reading: list[asyncio.Task[None]] = []

    async def run(self, faults: Faults) -> None:
        plan = self._plan
        async with asyncio.TaskGroup() as self._tasks:
            load = [task for name in self._clients for task in self._start_load(name)]
            load += map(self._tasks.create_task, self._team.load(plan.chance))
            await faults.inflict(plan.faults, self._progress, plan.chance("faults"))
            await self._wait("the senders", lambda: all(task.done() for task in load))
            await self._wait("the queues", self._idle)
            await self._wait("the drafts", lambda: not orphans(self._history))
            for workspace in self._workspaces:
                await self._take_stock(workspace)
            for task in (*load, *self._reading):
                task.cancel()

    def _going(self) -> bool:
        return self._progress() < 1 or len(self._history.faults) < self._plan.faults

    def _progress(self) -> float:
        return sum(clients.sent for clients in self._clients.values()) / self._plan.facts

    def _start_load(self, name: str) -> list[asyncio.Task[None]]:
        plan, clients = self._plan, self._clients[name]
        places = max(round(plan.rate * _MESSAGE_GAP_S / len(ROUTES) / len(self._clients)), 1)
        work = [clients.be_a_stranger(0.5, plan.chance(name, "stranger")), clients.publish(0.2, plan.chance(name))]
        for route in ROUTES:
            work += [clients.converse(route, it, _MESSAGE_GAP_S, plan.chance(name, route, it)) for it in range(places)]
        restless = plan.chance(name, "reader")
        for number in range(_READERS_EACH):
            self._start_reader(name, self._history.readings, lambda n=number: n == 0 and restless.random() < 0.05)
        return [self._tasks.create_task(it) for it in work]

    def _start_reader(self, name: str, among: list[Reading], hangs_up: Callable[[], bool]) -> None:
        among.append(reading := Reading(name))
        self._reading.append(self._tasks.create_task(self._clients[name].read(reading, _SILENCE_S, hangs_up)))

    async def _idle(self) -> bool:
        if self._provider.unconfirmed:
            return False
        for admin in (self._team.admin, *(it.admin for it in self._workspaces)):
            agents = (await admin.get("/api/v1/agents"))["agents"]
            if any(agent["pending_turns"] or agent["running_turns"] for agent in agents):
                return False
            for status in ("pending", "sending", "unknown"):
                if (await admin.get("/api/v1/outbox", status=status, limit=1))["outbox"]:
                    return False
        return True

    async def _take_stock(self, workspace: Workspace) -> None:
        history, name = self._history, workspace.name

        async def list_failures() -> bool:
            page = {}
            while True:
                listed = await workspace.admin.get("/api/v1/outbox", status="failed", limit=500, **page)
                history.failed.update(filter(None, (run_in(row["text"]) for row in listed["outbox"])))
                if not listed["next_cursor"]:
                    return True
                page = {"cursor": listed["next_cursor"]}

        await self._wait("the list of failures", list_failures)
        await self._wait("the last event", self._clients[name].publish_burst)
        last = history.changes[-1].name
        self._start_reader(name, history.replays, lambda: False)
        readings = [it for it in (*history.readings, *history.replays) if it.workspace == name]
        await self._wait("the readers", lambda: all(it.frames and it.frames[-1].name == last for it in readings))

    async def _wait(self, what: str, done: Callable[[], bool | Awaitable[bool]]) -> None:
        """Waits for as long as replies keep coming. `done` must hold twice running, since it is not one snapshot."""
        posts, moved_at, held = -1, 0.0, 0
        while held < 2:
            if len(self._history.posts) > posts:
                posts, moved_at = len(self._history.posts), time.monotonic()
            elif time.monotonic() - moved_at > _STUCK_S:
                self._history.surprises.append(f"{what} made no progress for {_STUCK_S} s")
                return
            await asyncio.sleep(0.5)
            # A connection that a fault has left dead fails once more.
            with suppress(*UNREACHABLE):
                outcome = done()
                held = held + 1 if (outcome if isinstance(outcome, bool) else await outcome) else 0
