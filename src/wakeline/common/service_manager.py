"""What a server takes from systemd and tells it: a socket that outlasts restarts, readiness, and signs of life."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator

VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES")
"""These are meant for the server alone, and not for the processes that it starts."""

_FIRST_PASSED_DESCRIPTOR = 3
_SIGNS_PER_WATCHDOG_PERIOD = 4


def held_socket() -> socket.socket | None:
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.pop("LISTEN_FDS", "0") == "0":
        return None
    listener = socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR)
    listener.set_inheritable(False)
    return listener


def keeps_log() -> bool:
    """Whether this process's own output goes to a service's log."""
    return "NOTIFY_SOCKET" in os.environ or os.environ.get("XPC_SERVICE_NAME", "").startswith("wakeline")


@contextlib.asynccontextmanager
async def reporting_ready() -> AsyncIterator[None]:
    """The signs of life come from the event loop, so a server whose loop hangs is restarted."""

    async def feed_watchdog(period_s: float) -> None:
        while period_s:
            _notify("WATCHDOG=1")
            await asyncio.sleep(period_s / _SIGNS_PER_WATCHDOG_PERIOD)

    _notify("READY=1")
    feeding = asyncio.create_task(feed_watchdog(int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6))
    try:
        yield
    finally:
        feeding.cancel()
        _notify("STOPPING=1")


def _notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
            sender.setblocking(False)
            sender.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
