"""Limits on HTTP connections: their number, how long each may keep the server waiting, and how much it may send.

Uvicorn has none of these. A `Connection` stands between the socket and uvicorn, and deals with uvicorn only through
asyncio's protocol and transport interfaces and through ASGI.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import IntEnum, auto
from http import HTTPStatus
from typing import Any, cast

import httptools
from starlette.types import Message, Receive, Send

from wakeline.errors import Unavailable

KEEP_ALIVE_S = 75
"""Longer than clients and proxies keep an idle connection, so that they are the ones to close it."""
_REQUEST_TIMEOUT_S = 20
_RESPONSE_TIMEOUT_S = 30
# Each 500 bytes of a request body or a response extend the client's deadline by a second, to at most a minute.
_MIN_BYTES_PER_S = 500
_MAX_CREDIT_S = 60
_SWEEP_S = 1.0

_MAX_WAITING = 16_384
_MAX_HEAD_BYTES = 64 << 10
_MAX_PIPELINED = 256
_MAX_UNREAD_BYTES = 16 << 10
_MAX_DISCARDED_BYTES = 64 << 20
_BODY_STARTED_BYTES = 1 << 10
_STREAMS_SHARE = 0.9
_NO_ROOM = "The server has as many connections as its limit on open files allows (ulimit -n)"


class Wait(IntEnum):
    """What the server is waiting for from a client."""

    REQUEST = auto()
    START_OF_BODY = auto()
    REST_OF_BODY = auto()
    RESPONSE_READ = auto()


class Connections:
    """One server's HTTP connections. Only those that it waits for are checked, so an idle stream costs no time."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.count = 0
        self.waiting: dict[Wait, OrderedDict[Connection, None]] = {wait: OrderedDict() for wait in Wait}
        """In each group, the connection that has gone longest without progress comes first."""

    def make_room(self) -> bool:
        """Drops a waiting connection if the server is full, and returns whether there is room.

        The one dropped is from the largest group, so that a flood displaces its own connections.
        """
        largest = max(self.waiting.values(), key=len)
        if self.count <= self.capacity and len(largest) < _MAX_WAITING:
            return True
        if not largest:
            return False
        next(iter(largest)).drop()
        return True

    async def sweep(self) -> None:
        """Enforces the deadlines.

        Time is counted in sweeps, so a stall of the server does not count against clients.
        """
        try:
            while True:
                await asyncio.sleep(_SWEEP_S)
                for connection in self._all_waiting():
                    connection.tick()
        finally:
            for connection in self._all_waiting():
                connection.drop()

    async def first_requests(self, seconds: float) -> None:
        """Waits, at most this long, until every connection has sent the head of a request."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.sleep(0)  # A connection that was accepted in this pass of the loop is not listed yet.
                while any(connection.is_new for connection in self.waiting[Wait.REQUEST]):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)

    def hurry(self, seconds: float) -> None:
        """Leaves each waiting client at most this long to make progress."""
        for connection in self._all_waiting():
            connection.hurry(seconds)

    def _all_waiting(self) -> list["Connection"]:
        return [connection for group in self.waiting.values() for connection in group]


class Connection(asyncio.Protocol):
    """Wraps uvicorn's protocol to enforce the limits. It parses requests only to see where heads and bodies end."""

    __slots__ = (
        "_body_bytes",
        "_closed",
        "_connections",
        "_head_bytes",
        "_http",
        "_in_body",
        "_parser",
        "_proxy",
        "_seconds_left",
        "_unanswered",
        "_unread",
        "_unsent",
        "_wait",
        "is_new",
        "transport",
    )
    transport: asyncio.Transport
    _proxy: "_TransportProxy"

    def __init__(self, connections: Connections, open_http: Callable[["Connection"], asyncio.Protocol]) -> None:
        self._connections = connections
        self._http: asyncio.Protocol | None = open_http(self)
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)
        self._closed: asyncio.Future[None] | None = None
        self._wait: Wait | None = None
        self._seconds_left: float = 0
        self._in_body = False
        self.is_new = True
        """It has not yet sent the head of a request."""
        self._head_bytes = 0
        """Bytes read since a body last grew or a request ended. Trailers and chunk headers count too."""
        self._body_bytes = 0
        self._unread = 0
        """Bytes of bodies that the application has not taken."""
        self._unanswered = 0
        self._unsent = 0
        """The size of the write buffer when last seen, or 0 while the client keeps up."""

    # Callbacks from the transport.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert self._http
        self.transport = cast(asyncio.Transport, transport)
        self._proxy = _TransportProxy(self)
        self._http.connection_made(cast(asyncio.Transport, self._proxy))
        self._connections.count += 1
        if self._connections.make_room():
            self._wait_for(Wait.REQUEST, _REQUEST_TIMEOUT_S)
        else:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, _NO_ROOM)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        if self._http is None:
            if self._head_bytes > _MAX_DISCARDED_BYTES:
                self.drop()
            return
        if self._parser:
            # Uvicorn's own parser hits the same errors, and responds to them.
            with suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
                self._parser.feed_data(data)
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(HTTPStatus.BAD_REQUEST, f"The request's head is larger than {_MAX_HEAD_BYTES} bytes")
        elif self._unanswered > _MAX_PIPELINED:
            self._refuse(HTTPStatus.BAD_REQUEST, f"More than {_MAX_PIPELINED} requests are pipelined")
        else:
            self._update_wait()
            self._http.data_received(data)

    def pause_writing(self) -> None:
        self._unsent = self.transport.get_write_buffer_size()
        self._update_wait()
        if self._http:
            self._http.pause_writing()

    def resume_writing(self) -> None:
        self._unsent = 0
        self._update_wait()
        if self._http:
            self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.count -= 1
        self._wait_for(None)
        self._end_http()

    # Callbacks from the HTTP parser.

    def on_message_begin(self) -> None:
        if self._wait is Wait.REQUEST:
            self._wait_for(Wait.REQUEST, _REQUEST_TIMEOUT_S)

    def on_headers_complete(self) -> None:
        self._unanswered += 1
        self._in_body, self._body_bytes, self.is_new = True, 0, False

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        self._unread += len(body)
        if self._wait in (Wait.START_OF_BODY, Wait.REST_OF_BODY):
            self._credit(len(body))

    def on_message_complete(self) -> None:
        self._head_bytes, self._in_body = 0, False

    # Calls from the ASGI application.

    def begin_request(self, method: str, receive: Receive, send: Send) -> tuple[Receive, Send]:
        """Returns the channels for the application to use."""
        # Streams are GETs that write to the transport themselves, and HEAD has no body to wait for.
        self._proxy.coalesces = method == "POST"
        exchange = _Exchange(self, receive, send)
        return exchange.receive, exchange.send

    def note_read(self, size: int) -> None:
        self._unread -= size

    def leaves_body_unread(self) -> bool:
        return (self._in_body and self._unanswered == 1) or self._unread > _MAX_UNREAD_BYTES

    def note_answered(self) -> None:
        self._unanswered -= 1
        self._update_wait()

    def require_room_for_stream(self, open_streams: int) -> None:
        """Streams are never dropped to make room, so they must leave some connections free for requests."""
        if open_streams >= self._connections.capacity * _STREAMS_SHARE:
            raise Unavailable(_NO_ROOM)

    def closed(self) -> Awaitable[None]:
        """Resolves when a stream's client disconnects, which uvicorn's `receive` misses if a request is queued."""
        self._parser = None
        if self._http is None:
            # Let the call that `_end_http` deferred tell uvicorn first, or it logs the unfinished response as an error.
            return asyncio.sleep(0)
        self._closed = asyncio.get_running_loop().create_future()
        return self._closed

    # Waiting and closing.

    def tick(self) -> None:
        if self._wait is Wait.RESPONSE_READ:
            before, self._unsent = self._unsent, self.transport.get_write_buffer_size() or 1
            if self._unsent < before:
                self._credit(before - self._unsent)
        elif self._wait is not Wait.REQUEST and not self.transport.is_reading():
            return  # Reading is paused, so the delay is the server's.
        self._seconds_left -= 1
        if self._seconds_left > 0:
            return
        if self._wait in (Wait.START_OF_BODY, Wait.REST_OF_BODY):
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, f"The body came slower than {_MIN_BYTES_PER_S} bytes a second")
        else:
            self.drop()

    def hurry(self, seconds: float) -> None:
        self._seconds_left = min(self._seconds_left, seconds)

    def drop(self) -> None:
        self._wait_for(None)
        self.transport.abort()

    def close(self) -> None:
        if self._http is None or self.transport.is_closing():
            return
        if self._in_body:
            # Closing now would reset the connection, and a client that is still sending would lose the answer.
            self.transport.write_eof()
            self.transport.resume_reading()
            self._end_http()
        else:
            self.transport.close()
        if not self._unsent:
            self._wait_for(Wait.REQUEST, _REQUEST_TIMEOUT_S)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._in_body = self._proxy.coalesces = False
        self._proxy.write(
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain; charset=utf-8\r\n"
            f"content-length: {len(reason)}\r\nconnection: close\r\n\r\n{reason}".encode()
        )
        self.close()

    def _end_http(self) -> None:
        """Frees uvicorn's buffers, and tells the application that its client has gone."""
        http, self._http, self._parser = self._http, None, None
        self._proxy.detach()
        self._unanswered = 0
        if http:
            # The call is deferred, since uvicorn may be the caller.
            asyncio.get_running_loop().call_soon(http.connection_lost, None)
        if self._closed and not self._closed.done():
            self._closed.set_result(None)

    def _update_wait(self) -> None:
        if self.transport.is_closing():
            return
        wait: Wait | None = None
        seconds: float = 0
        if self._unsent:
            wait, seconds = Wait.RESPONSE_READ, _RESPONSE_TIMEOUT_S
        elif self._unanswered <= 0:
            wait, seconds = Wait.REQUEST, KEEP_ALIVE_S
        elif self._unanswered == 1 and self._in_body:
            wait = Wait.START_OF_BODY if self._body_bytes < _BODY_STARTED_BYTES else Wait.REST_OF_BODY
            seconds = self._seconds_left if self._wait is Wait.START_OF_BODY else _REQUEST_TIMEOUT_S
        if wait is not self._wait:
            self._wait_for(wait, seconds)

    def _credit(self, size: int) -> None:
        self._wait_for(self._wait, min(self._seconds_left + size / _MIN_BYTES_PER_S, _MAX_CREDIT_S))

    def _wait_for(self, wait: Wait | None, seconds: float = 0) -> None:
        if self._wait:
            del self._connections.waiting[self._wait][self]
        self._wait, self._seconds_left = wait, seconds
        if wait:
            self._connections.waiting[wait][self] = None


class _Exchange:
    """One request's ASGI channels, which tell the connection how far the request has come."""

    __slots__ = ("_connection", "_receive", "_send")

    def __init__(self, connection: Connection, receive: Receive, send: Send) -> None:
        self._connection = connection
        self._receive = receive
        self._send = send

    async def receive(self) -> Message:
        message = await self._receive()
        self._connection.note_read(len(message.get("body", b"")))
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and self._connection.leaves_body_unread():
            # Uvicorn would keep what it has of the body for as long as the connection lasts.
            message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
        await self._send(message)
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._connection.note_answered()


class _TransportProxy:
    """The transport as uvicorn sees it. It sends a response's head with its body, since each write wakes the client."""

    __slots__ = ("_connection", "_head", "_transport", "coalesces")

    def __init__(self, connection: Connection) -> None:
        self._connection: Connection | None = connection
        self._transport = connection.transport
        self._head = b""
        self.coalesces = False

    def write(self, data: bytes) -> None:
        if self.coalesces and data.startswith(b"HTTP/1.1 2") and b"\r\ncontent-length: " in data:
            self._head = data
        elif not self.is_closing():
            self._transport.write(self._head + data if self._head else data)
            self._head = b""
        self.coalesces = False

    def is_closing(self) -> bool:
        return self._connection is None or self._transport.is_closing()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def detach(self) -> None:
        self._connection = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
