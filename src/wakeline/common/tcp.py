"""Opens plain TCP connections, for protocols other than HTTP."""

import asyncio
import errno
import socket
from collections.abc import Callable

_CONNECT_TIMEOUT_S = 5


async def open_tcp(host: str, port: int, check_address: Callable[[str], None] | None = None) -> socket.socket:
    """A non-blocking socket to the first of the host's addresses that answers. Raises the last one's `OSError`."""
    loop = asyncio.get_running_loop()
    failure = OSError(errno.EHOSTUNREACH, "it has no address")
    for family, kind, protocol, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        try:
            if check_address:
                check_address(str(address[0]))
            return await _connected(socket.socket(family, kind, protocol), address)
        except OSError as error:
            failure = error
    raise failure


async def _connected(sock: socket.socket, address: tuple[object, ...]) -> socket.socket:
    try:
        sock.setblocking(False)
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            await asyncio.get_running_loop().sock_connect(sock, address)
    except BaseException:
        sock.close()
        raise
    return sock
