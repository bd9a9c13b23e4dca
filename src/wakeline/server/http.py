"""Uvicorn, set up for many idle streams and for being stopped by its caller."""

import asyncio
import contextlib
import resource
import socket
from collections.abc import Iterator
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from wakeline.api.streams import TRANSPORT
from wakeline.errors import BadRequest

_BACKLOG = 16_384
_DRAIN_S = 10
_MAX_HEAD_BYTES = 64 << 10
_MAX_PIPELINED = 256


class _Joining:
    """Stands in for a transport, and sends a response's head with its body. Each write wakes the client."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(b"HTTP/1.1 2") and b"\r\ncontent-length: " in data:
            self._head = data
        else:
            self._transport.write(self._head + data if self._head else data)
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _Protocol(HttpToolsProtocol):
    """Uvicorn sets no bound on a request's head or on pipelining, so anyone could fill its memory with either."""

    # Two more attributes would take each connection's dictionary past the size at which Python shares its keys.
    __slots__ = ("_answering", "_head_bytes")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._head_bytes = 0
        """Read since a body last grew or a request ended. Trailers and chunk headers count too."""
        self._answering: RequestResponseCycle | None = None

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's head is larger than {_MAX_HEAD_BYTES} bytes")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= _MAX_PIPELINED:
            raise BadRequest("Too many pipelined requests")  # Uvicorn answers 400 and closes the connection.
        super().on_message_begin()
        self.scope[TRANSPORT] = self.transport  # type: ignore[literal-required]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        # Streams are GETs that write to the transport themselves, and HEAD has no body to wait for.
        if cycle.scope["method"] == "POST":
            cycle.transport = cast(asyncio.Transport, _Joining(self.transport))
        super()._start_asgi_task(cycle, app)

    def connection_lost(self, exc: Exception | None) -> None:
        # Uvicorn tells only the newest request, so a stream with another queued behind it would never end.
        self.cycle = self._answering or self.cycle
        self.pipeline.clear()
        super().connection_lost(exc)


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            # An access log would hold callback tokens and sign-in links.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            # Longer than clients and proxies keep an idle connection, so that they are the ones to close it.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_S,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(host: str, port: int) -> socket.socket:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise BadRequest(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port") from None
    # Connections inherit it. Unlike uvloop, asyncio's own loop leaves it off here, which delays each answer by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
