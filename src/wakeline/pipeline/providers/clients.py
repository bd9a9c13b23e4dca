"""The HTTP client and the sockets of adapters. They connect only to addresses that their workspace may reach."""

import asyncio
import errno
import socket
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version

import aiohttp
from yarl import URL

from wakeline.common.http_client import open_session
from wakeline.common.tcp import open_tcp
from wakeline.pipeline.providers.addresses import Network, is_provider_host, proxy_destination, reason_to_refuse

# The read buffer of one response. It is small, because many responses may be open at once.
_READ_BUFFER_BYTES = 32 << 10
# Where only the proxy has DNS, a look-up may get no answer at all.
_LOOK_UP_TIMEOUT_S = 2


def open_client(private_networks: Collection[Network]) -> aiohttp.ClientSession:
    """Opens a client that checks each destination's address, after DNS resolution and again after every redirect."""
    return open_session(
        _Guard(private_networks),
        headers={"User-Agent": f"Wakeline/{version('wakeline')}"},
        read_bufsize=_READ_BUFFER_BYTES,
    )


class Egress:
    """The ways out for the workspaces that may reach the same networks."""

    def __init__(self, private_networks: Collection[Network]) -> None:
        self.http = open_client(private_networks)
        self._guard = _Guard(private_networks)

    async def connect(self, host: str, port: int) -> socket.socket:
        return await open_tcp(host, port, self._guard.check_address)


@dataclass(frozen=True)
class _Guard:
    private_networks: Collection[Network]

    def check_address(self, address: str) -> None:
        if reason := reason_to_refuse(address, self.private_networks):
            # An OSError is raised because aiohttp merges the failures of a host's addresses, keeping only errno and
            # text.
            raise PermissionError(errno.EACCES, reason)

    async def host_for_proxy(self, url: URL) -> str:
        host = url.raw_host or ""
        if url.scheme in ("https", "wss") and is_provider_host(host):
            return host
        return proxy_destination(host, await _look_up(host), self.private_networks)


async def _look_up(host: str) -> list[str]:
    try:
        async with asyncio.timeout(_LOOK_UP_TIMEOUT_S):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [str(address[0]) for *_, address in found]
