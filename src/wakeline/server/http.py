"""Runs uvicorn, configured for many idle streams and to be stopped by its caller rather than by signals."""

import asyncio
import contextlib
import resource
import socket
from collections.abc import Awaitable, Iterator
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from wakeline.common import service_manager
from wakeline.errors import BadRequest
from wakeline.server.api.streams import CONNECTION
from wakeline.server.connections import KEEP_ALIVE_S, Connection, Connections

_BACKLOG = 16_384
_DRAIN_S = 10
_STALLED_DRAIN_S = 3
_FIRST_REQUEST_S = 1
_MAX_RESERVED_FILES = 1024


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        max_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The reserve is for the database and for calls to providers.
        connections = self._connections = Connections(max_files - min(max_files // 3, _MAX_RESERVED_FILES))

        def accept(**options: Any) -> Connection:
            def open_http(connection: Connection) -> asyncio.Protocol:
                # ASGI copies this state into the scope of each request.
                return AutoHTTPProtocol(**options | {"app_state": {CONNECTION: connection}})

            return Connection(connections, open_http)

        def answer(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
            connection: Connection = scope["state"][CONNECTION]
            return app(scope, *connection.begin_request(scope["method"], receive, send))

        config = uvicorn.Config(
            answer,
            http=cast(type[asyncio.Protocol], accept),
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            # An access log would hold callback tokens and sign-in links.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=_DRAIN_S,
        )
        super().__init__(config)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        sweeping = asyncio.create_task(self._connections.sweep())
        try:
            await super().serve(sockets)
        finally:
            sweeping.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Uvicorn closes a connection that has no request yet, so those just accepted get a moment to send theirs.
        for server in self.servers:
            server.close()
        await self._connections.first_requests(_FIRST_REQUEST_S)
        self._connections.hurry(_STALLED_DRAIN_S)
        await super().shutdown(sockets)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(host: str, port: int) -> socket.socket:
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = service_manager.held_socket() or socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise BadRequest(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port") from None
    # Accepted sockets inherit TCP_NODELAY. Without it, on asyncio's own loop, each response is delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
