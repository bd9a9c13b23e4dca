"""Bounds on connections: how many there are, how long each may keep the server waiting, and how much it may send.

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
_REQUEST_S = 20
_ANSWER_S = 30
# Each 500 bytes of a body or an answer earn the client another second, up to a minute in hand.
_MIN_BYTES_PER_S = 500
_MOST_IN_HAND_S = 60
_SWEEP_S = 1.0

_MAX_WAITING = 16_384
_MAX_HEAD_BYTES = 64 << 10
_MAX_PIPELINED = 256
_MAX_UNREAD_BYTES = 16 << 10
_MAX_DISCARDED_BYTES = 64 << 20
_UNDER_WAY_BYTES = 1 << 10
_STREAMS_SHARE = 0.9
_NO_ROOM = "The server has as many connections as its limit on open files allows (ulimit -n)"


class Wait(IntEnum):
    """What the server needs from a client."""

    REQUEST = auto()
    START_OF_BODY = auto()
    REST_OF_BODY = auto()
    READING_OF_ANSWER = auto()


class Connections:
    """One server's connections. Only those that keep it waiting are ever looked at, so a stream costs no time."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.count = 0
        self.waiting: dict[Wait, OrderedDict[Connection, None]] = {wait: OrderedDict() for wait in Wait}
        """In each group, the connection that has gone longest without progress comes first."""

    def make_room(self) -> bool:
        """Drops a waiting connection if need be. It is one of the largest group, so a flood displaces its own kind."""
        crowd = max(self.waiting.values(), key=len)
        if self.count <= self.capacity and len(crowd) < _MAX_WAITING:
            return True
        if not crowd:
            return False
        next(iter(crowd)).drop()
        return True

    async def sweep(self) -> None:
        """Time is counted in sweeps, so a pause of the server is not held against its clients."""
        try:
            while True:
                await asyncio.sleep(_SWEEP_S)
                for connection in self._all_waiting():
                    connection.count_second()
        finally:
            for connection in self._all_waiting():
                connection.drop()

    def hurry(self, seconds: float) -> None:
        """Leaves each waiting client at most this long to make progress."""
        for connection in self._all_waiting():
            connection.hurry(seconds)

    def _all_waiting(self) -> list["Connection"]:
        return [connection for group in self.waiting.values() for connection in group]


class Connection(asyncio.Protocol):
    """It parses the bytes too, only to learn where each head and body ends."""

    __slots__ = (
        "_body_bytes",
        "_closed",
        "_connections",
        "_head_bytes",
        "_http",
        "_in_body",
        "_outlet",
        "_parser",
        "_seconds_left",
        "_unanswered",
        "_unread",
        "_unsent",
        "_wait",
        "transport",
    )
    transport: asyncio.Transport
    _outlet: "_Outlet"

    def __init__(self, connections: Connections, open_http: Callable[["Connection"], asyncio.Protocol]) -> None:
        self._connections = connections
        self._http: asyncio.Protocol | None = open_http(self)
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)
        self._closed: asyncio.Future[None] | None = None
        self._wait: Wait | None = None
        self._seconds_left: float = 0
        self._in_body = False
        self._head_bytes = 0
        """Read since a body last grew or a request ended. Trailers and chunk headers count too."""
        self._body_bytes = 0
        self._unread = 0
        """Bytes of bodies that the application has not taken."""
        self._unanswered = 0
        self._unsent = 0
        """The size of the write buffer when last seen, or 0 while the client keeps up."""

    # What the socket reports.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert self._http
        self.transport = cast(asyncio.Transport, transport)
        self._outlet = _Outlet(self)
        self._http.connection_made(cast(asyncio.Transport, self._outlet))
        self._connections.count += 1
        if self._connections.make_room():
            self._wait_for(Wait.REQUEST, _REQUEST_S)
        else:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, _NO_ROOM)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        if self._http is None:
            if self._head_bytes > _MAX_DISCARDED_BYTES:
                self.drop()
            return
        if self._parser:
            # Uvicorn meets the same errors, and answers them.
            with suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
                self._parser.feed_data(data)
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(HTTPStatus.BAD_REQUEST, f"The request's head is larger than {_MAX_HEAD_BYTES} bytes")
        elif self._unanswered > _MAX_PIPELINED:
            self._refuse(HTTPStatus.BAD_REQUEST, f"More than {_MAX_PIPELINED} requests are pipelined")
        else:
            self._review()
            self._http.data_received(data)

    def pause_writing(self) -> None:
        self._unsent = self.transport.get_write_buffer_size()
        self._review()
        if self._http:
            self._http.pause_writing()

    def resume_writing(self) -> None:
        self._unsent = 0
        self._review()
        if self._http:
            self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.count -= 1
        self._wait_for(None)
        self._end_http()

    # What the parser reports.

    def on_message_begin(self) -> None:
        if self._wait is Wait.REQUEST:
            self._wait_for(Wait.REQUEST, _REQUEST_S)

    def on_headers_complete(self) -> None:
        self._unanswered += 1
        self._in_body, self._body_bytes = True, 0

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        self._unread += len(body)
        if self._wait in (Wait.START_OF_BODY, Wait.REST_OF_BODY):
            self._credit(len(body))

    def on_message_complete(self) -> None:
        self._head_bytes, self._in_body = 0, False

    # What the application does.

    def begin_request(self, method: str, receive: Receive, send: Send) -> tuple[Receive, Send]:
        """Returns the channels for the application to use."""
        # Streams are GETs that write to the transport themselves, and HEAD has no body to wait for.
        self._outlet.joins = method == "POST"
        exchange = _Exchange(self, receive, send)
        return exchange.receive, exchange.send

    def note_read(self, size: int) -> None:
        self._unread -= size

    def leaves_body_unread(self) -> bool:
        return (self._in_body and self._unanswered == 1) or self._unread > _MAX_UNREAD_BYTES

    def note_answered(self) -> None:
        self._unanswered -= 1
        self._review()

    def require_room_for_stream(self, open_streams: int) -> None:
        """Streams never give way, so they must leave some connections for requests."""
        if open_streams >= self._connections.capacity * _STREAMS_SHARE:
            raise Unavailable(_NO_ROOM)

    def closed(self) -> Awaitable[None]:
        """For a stream, which is the connection's last request. Uvicorn's `receive` misses the end if one is queued."""
        self._parser = None
        self._closed = asyncio.get_running_loop().create_future()
        if self._http is None:
            self._closed.set_result(None)
        return self._closed

    # Waiting and closing.

    def count_second(self) -> None:
        if self._wait is Wait.READING_OF_ANSWER:
            before, self._unsent = self._unsent, self.transport.get_write_buffer_size() or 1
            if self._unsent < before:
                self._credit(before - self._unsent)
        elif self._wait is not Wait.REQUEST and not self.transport.is_reading():
            return  # The server is the slow one.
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
            self._wait_for(Wait.REQUEST, _REQUEST_S)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._in_body = self._outlet.joins = False
        self._outlet.write(
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain; charset=utf-8\r\n"
            f"content-length: {len(reason)}\r\nconnection: close\r\n\r\n{reason}".encode()
        )
        self.close()

    def _end_http(self) -> None:
        """Frees uvicorn's buffers, and tells the application that its client has gone."""
        http, self._http, self._parser = self._http, None, None
        self._outlet.detach()
        self._unanswered = 0
        if http:
            # Not at once, since uvicorn may be the caller.
            asyncio.get_running_loop().call_soon(http.connection_lost, None)
        if self._closed and not self._closed.done():
            self._closed.set_result(None)

    def _review(self) -> None:
        if self.transport.is_closing():
            return
        wait: Wait | None = None
        seconds: float = 0
        if self._unsent:
            wait, seconds = Wait.READING_OF_ANSWER, _ANSWER_S
        elif self._unanswered <= 0:
            wait, seconds = Wait.REQUEST, KEEP_ALIVE_S
        elif self._unanswered == 1 and self._in_body:
            wait = Wait.START_OF_BODY if self._body_bytes < _UNDER_WAY_BYTES else Wait.REST_OF_BODY
            seconds = self._seconds_left if self._wait is Wait.START_OF_BODY else _REQUEST_S
        if wait is not self._wait:
            self._wait_for(wait, seconds)

    def _credit(self, size: int) -> None:
        self._wait_for(self._wait, min(self._seconds_left + size / _MIN_BYTES_PER_S, _MOST_IN_HAND_S))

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


class _Outlet:
    """The transport as uvicorn sees it. It sends a response's head with its body, since each write wakes the client."""

    __slots__ = ("_connection", "_head", "_transport", "joins")

    def __init__(self, connection: Connection) -> None:
        self._connection: Connection | None = connection
        self._transport = connection.transport
        self._head = b""
        self.joins = False

    def write(self, data: bytes) -> None:
        if self.joins and data.startswith(b"HTTP/1.1 2") and b"\r\ncontent-length: " in data:
            self._head = data
        elif not self.is_closing():
            self._transport.write(self._head + data if self._head else data)
            self._head = b""
        self.joins = False

    def is_closing(self) -> bool:
        return self._connection is None or self._transport.is_closing()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def detach(self) -> None:
        self._connection = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
