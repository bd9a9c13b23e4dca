"""The processes of one run. Faults reach nothing but these."""

import asyncio
import json
import os
import re
import socket
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from tests.support.postgres import Postgres
from tests.support.processes import Process, cli
from tests.support.redis import Redis
from tests.support.waiting import until

_ROOT = Path(__file__).parents[1]
_LOG_TROUBLE = re.compile(r"^(Traceback|\S+ (error|critical) )")


class Member(Process):
    """A server or a daemon."""

    def __init__(self, folder: Path, name: str, arguments: list[Any], settings: dict[str, Any], ready: str) -> None:
        super().__init__(folder / f"{name}.log", arguments, settings)
        self.name = name
        self._ready = ready

    @property
    def exited(self) -> bool:
        return self.process.returncode is not None

    async def come_up(self) -> bool:
        """False if it exits instead."""
        await self.start()
        await until(lambda: self.exited or self._ready in self.log, timeout_s=300)
        return not self.exited


class Cluster(AsyncExitStack):
    """One server on SQLite, or two on PostgreSQL with Redis."""

    def __init__(self, folder: Path, engine: str, settings: dict[str, Any]) -> None:
        super().__init__()
        self.folder = folder
        self.postgres: Postgres | None = None
        self.redis: Redis | None = None
        self.servers: list[Member] = []
        self.daemons: list[Member] = []
        self.ports: list[int] = []
        self._engine = engine
        # Every workspace has its fake providers on loopback.
        self._settings = settings | {"data": folder / "data", "private_networks": "127.0.0.1"}

    async def start(self) -> None:
        if self._engine == "postgres":
            self.postgres, self.redis = Postgres(durable=True), Redis()
            for service in (self.postgres, self.redis):
                self._reserve(service.port)
                self.enter_context(service)
            self._settings |= {"database_url": self.postgres.url(), "redis_url": self.redis.url}
        self.ports += [self._reserve(0) for _ in range(2 if self.postgres else 1)]
        for number, port in enumerate(self.ports):
            settings = self._settings | {"port": port}
            self.servers.append(Member(self.folder, f"server{number}", ["serve"], settings, "listening on"))
        await asyncio.gather(*map(self._launch, self.servers))

    async def add_workspace(self, name: str) -> str:
        """Returns its admin's key."""
        made = await cli("workspace", "create", name, "--json", **self._settings)
        if made.status:
            raise RuntimeError(made.err)
        return json.loads(made.out)["apiKey"]

    async def add_daemon(self, name: str, runner: list[str], **settings: Any) -> None:
        path = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
        arguments = ["daemon", *runner]
        daemon = Member(self.folder, name, arguments, settings | {"PYTHONPATH": path}, " connected")
        self.daemons.append(daemon)
        await self._launch(daemon)

    def trouble(self) -> list[str]:
        """Processes that have exited by themselves, and errors in their logs."""
        found = []
        for member in (*self.servers, *self.daemons):
            if member.exited:
                found.append(f"{member.name} exited with status {member.process.returncode}")
            with member.log_path.open(errors="replace") as log:
                found += [f"{member.name} logged: {line.strip()[:300]}" for line in log if _LOG_TROUBLE.search(line)]
        return found

    async def _launch(self, member: Member) -> None:
        self.push_async_callback(lambda: member.kill() if member.process else asyncio.sleep(0))
        if not await member.come_up():
            raise RuntimeError(f"{member.name} did not start:\n{member.log}")

    def _reserve(self, port: int) -> int:
        """Bound but not listening: the port's owner can still take it, and while that is down nobody else gets it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", port))
        return holder.getsockname()[1]
