"""The HTTP client for adapters. It connects only to addresses that their workspace may reach."""

import errno
import socket
from collections.abc import Collection
from importlib.metadata import version

import aiohttp

from wakeline.pipeline.providers.addresses import Network, reason_to_refuse

# The read buffer of one response. It is small, because many responses may be open at once.
_READ_BUFFER_BYTES = 32 << 10


def open_client(private_networks: Collection[Network]) -> aiohttp.ClientSession:
    """Opens a client that checks each socket's address, after DNS resolution and again after every redirect."""

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if reason := reason_to_refuse(str(address[0]), private_networks):
            # An OSError is raised because aiohttp merges the failures of a host's addresses, keeping only errno and
            # text.
            raise PermissionError(errno.EACCES, reason)
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=open_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"Wakeline/{version('wakeline')}"},
        read_bufsize=_READ_BUFFER_BYTES,
    )
