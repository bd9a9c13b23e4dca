"""The HTTP client that adapters are lent. It connects only to addresses that their workspace may reach."""

import errno
import socket
from collections.abc import Collection
from importlib.metadata import version

import aiohttp

from wakeline.pipeline.providers.addresses import Network, reason_to_refuse

# What one answer may buffer before it is read. Many answers may be waiting at once.
_READ_BUFFER_BYTES = 32 << 10


def open_client(private_networks: Collection[Network]) -> aiohttp.ClientSession:
    """Each socket is judged as it is made: after names are resolved, and again after a redirect."""

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if reason := reason_to_refuse(str(address[0]), private_networks):
            # aiohttp merges the failures of a name's several addresses, and keeps only their errno and text.
            raise PermissionError(errno.EACCES, reason)
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=open_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"Wakeline/{version('wakeline')}"},
        read_bufsize=_READ_BUFFER_BYTES,
    )
