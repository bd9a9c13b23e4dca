"""Renews leases from a thread of its own, so that a handler that blocks the event loop does not lose its turn."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import protocol
from wakeline.agent.daemon.execution import Execution
from wakeline.common import clock
from wakeline.common.logs import log
from wakeline.wire.daemon import ConnectionRegistered, Heartbeat

# Timers stop while the machine sleeps, so the thread checks `clock.elapsed`, which does not, this often.
_TICK_S = 1.0


def _elapsed_s() -> float:
    return clock.elapsed() / clock.SECOND


class Leases:
    def __init__(self, client: Client, lease_s: float, on_renewed: Callable[[], None]) -> None:
        self._client = Client(client.url, client.token)
        self._max_lease_s = self._lease_s = lease_s
        self._on_renewed = on_renewed
        self._connection: ConnectionRegistered | None = None
        self._held: set[Execution] = set()
        self._confirmed_at = 0.0
        self._daemon_loop = asyncio.get_running_loop()
        self._wake = threading.Event()
        self._closed = False
        self.paused: str | None = None
        self._people_only = False

    def register(self, connection: ConnectionRegistered) -> None:
        self._connection = connection
        self._lease_s = min(self._max_lease_s, connection.lease_seconds)
        self.renew_now()

    def hold(self, execution: Execution) -> None:
        if not self._held:
            self._confirmed_at = _elapsed_s()
        self._held.add(execution)

    def drop(self, execution: Execution) -> None:
        self._held.discard(execution)

    def show_pause(self, reason: str | None) -> None:
        """Sets the reason for claiming nothing, which heartbeats report to the gateway."""
        if reason != self.paused:
            self.paused = reason
            self.renew_now()

    def show_people_only(self, people_only: bool) -> None:
        if people_only != self._people_only:
            self._people_only = people_only
            self.renew_now()

    def renew_now(self) -> None:
        self._wake.set()

    @property
    def in_doubt(self) -> bool:
        """Whether a lease may have expired unnoticed, as after the machine was suspended."""
        return bool(self._held) and _elapsed_s() - self._confirmed_at >= self._lease_s

    @contextlib.asynccontextmanager
    async def renewing(self) -> AsyncIterator[None]:
        thread = threading.Thread(target=self._run, name="wakeline-leases", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._closed = True
            self._wake.set()
            await asyncio.to_thread(thread.join, _TICK_S)

    def _run(self) -> None:
        renewed_at = 0.0
        with asyncio.Runner() as runner:
            runner.run(self._client.__aenter__())
            while not self._closed:
                every_s, age_s = self._lease_s / 3, _elapsed_s() - renewed_at
                asked = self._wake.wait(min(every_s - age_s, _TICK_S) if self._connection else None)
                self._wake.clear()
                started_at = _elapsed_s()
                if self._connection and not self._closed and (asked or started_at - renewed_at >= every_s):
                    renewed = runner.run(self._renew(self._connection, started_at))
                    renewed_at = started_at if renewed else _elapsed_s() - every_s + min(every_s / 3, _TICK_S)
            runner.run(self._client.__aexit__())

    async def _renew(self, connection: ConnectionRegistered, started_at: float) -> bool:
        held = self._held.copy()
        admissions = [execution.admission_uuid for execution in held]
        beat = Heartbeat(
            connection_uuid=connection.connection_uuid,
            connected_at=connection.connected_at,
            admission_uuids=admissions,
            paused=self.paused,
            people_only=self._people_only,
        )
        try:
            reply = await protocol.heartbeat(self._client, beat, timeout_s=min(max(self._lease_s / 3, 1), 10))
        except GatewayError as error:
            log.debug("could not renew leases", error=error.message)
            return False
        gone = [execution for execution in held if execution.turn_uuid in reply.stop]
        with contextlib.suppress(RuntimeError):  # The daemon's loop has closed.
            self._daemon_loop.call_soon_threadsafe(self._confirm, started_at, gone)
        return True

    def _confirm(self, started_at: float, gone: list[Execution]) -> None:
        self._confirmed_at = max(self._confirmed_at, started_at)
        for execution in gone:
            execution.stop("user")
        self._on_renewed()
