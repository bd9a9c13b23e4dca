"""Reading a request's body: its size, its encoding, and the memory that callers without credentials may take."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from wakeline.common.settings import Settings
from wakeline.errors import BadRequest, TooLarge, TooSlow, Unavailable, UnsupportedEncoding
from wakeline.i18n import msg

_ARRIVING_BYTES = 64 << 20
_ARRIVED_BYTES = 256 << 20
_ARRIVAL_S = 300
_BUSY = msg("Too many request bodies are arriving at once; try again")

_CHARSET = re.compile(rb';\s*charset\s*=\s*["\']?\s*([^;"\'\s]+)')
_UTF_8 = re.compile(rb"utf[-_]?8(-sig|mb4)?|(us[-_]?)?ascii")
# Some clients name one of these by default, whatever they send.
_EXTENDS_ASCII = re.compile(rb"(iso[-_]?8859[-_]?|latin[-_]?)\d{1,2}|(windows|cp)[-_]?125\d")
_ESCAPED_NON_ASCII = re.compile(rb"%[89a-fA-F][0-9a-fA-F]")


@dataclass(frozen=True, order=True, slots=True)
class Limit:
    size: int
    source: str
    """Where the limit comes from, for the message: usually a setting."""

    def require(self, size: int) -> None:
        if size > self.size:
            raise TooLarge(msg("The body is larger than {size} bytes ({source})", size=self.size, source=self.source))


async def read_body(scope: Scope, receive: Receive, limit: Limit, *, is_text: bool = True) -> bytes:
    """The whole body. `is_text` is false for a file, whose bytes are kept as they are in any charset."""
    headers = dict(scope["headers"])
    declared, is_chunked = int(headers.get(b"content-length", 0)), b"transfer-encoding" in headers
    limit.require(declared)
    if is_chunked or (declared and b"content-encoding" in headers):
        _require_no_coding(scope)
    if b"upgrade" in headers and (declared or is_chunked) and b"upgrade" in headers.get(b"connection", b"").lower():
        # The HTTP parser takes what follows such a head for another protocol, so the body would seem empty.
        raise BadRequest("A request with a body must not ask for an Upgrade; set the client to HTTP/1.1")
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size, more = size + len(message["body"]), message.get("more_body", False)
        limit.require(size)
    body = b"".join(chunks)
    if is_text and body:
        _require_utf_8(headers.get(b"content-type", b"").lower(), body)
    return body


def _require_no_coding(scope: Scope) -> None:
    for name, value in scope["headers"]:
        if name in (b"content-encoding", b"transfer-encoding"):
            for coding in map(bytes.strip, value.lower().split(b",")):
                # Some clients put the charset here.
                if coding not in (b"", b"identity", b"chunked") and not _UTF_8.fullmatch(coding):
                    raise UnsupportedEncoding(
                        msg(
                            "{name} `{coding}` is not supported; send the body uncompressed",
                            name=name.decode().title(),
                            coding=_quoted(coding),
                        )
                    )


def _require_utf_8(content_type: bytes, body: bytes) -> None:
    named = _CHARSET.search(content_type)
    if named is None or _UTF_8.fullmatch(named[1]):
        return
    if _EXTENDS_ASCII.fullmatch(named[1]) and body.isascii():
        is_form = content_type.startswith(b"application/x-www-form-urlencoded")
        if not (is_form and _ESCAPED_NON_ASCII.search(body)):
            return
    raise UnsupportedEncoding(
        msg("The charset `{named}` is not supported; send the body in UTF-8", named=_quoted(named[1]))
    )


def _quoted(name: bytes) -> str:
    return re.sub(rb"[^\w.+-]", b"?", name[:40]).decode()


@dataclass(eq=False, slots=True)
class _Arrival:
    deadline: asyncio.Timeout
    began: float = field(default_factory=time.monotonic)
    size: int = 0


class AnonymousBodies:
    """Bounds the bodies that must be read before their sender is known, such as those that carry a signature."""

    def __init__(self, settings: Settings) -> None:
        largest = max(settings.max_large_body_bytes, settings.max_body_bytes)
        self._most_arriving, self._most_arrived = max(_ARRIVING_BYTES, 2 * largest), max(_ARRIVED_BYTES, 2 * largest)
        self._arrivals: set[_Arrival] = set()
        self._arriving = self._arrived = 0

    async def read(self, scope: Scope, receive: Receive, limit: Limit) -> bytes:
        arrival = _Arrival(asyncio.timeout(_ARRIVAL_S))

        async def counted() -> Message:
            message = await receive()
            if arrival not in self._arrivals:
                raise Unavailable(_BUSY)
            self._grow(arrival, len(message.get("body", b"")))
            return message

        self._arrivals.add(arrival)
        try:
            async with arrival.deadline:
                return await read_body(scope, counted, limit)
        except TimeoutError:
            if arrival not in self._arrivals:
                raise Unavailable(_BUSY) from None
            raise TooSlow(msg("The body did not arrive within {arrival_s} s", arrival_s=_ARRIVAL_S)) from None
        finally:
            self._forget(arrival)

    @contextmanager
    def holding(self, body: bytes) -> Iterator[None]:
        """Around the handling of a body that has arrived, which may have to wait for the database."""
        if self._arrived + len(body) > self._most_arrived:
            raise Unavailable(_BUSY)
        self._arrived += len(body)
        try:
            yield
        finally:
            self._arrived -= len(body)

    def _grow(self, arrival: _Arrival, size: int) -> None:
        arrival.size += size
        self._arriving += size
        if self._arriving <= self._most_arriving:
            return
        # Those that have held most for longest give way, so stalled senders cannot shut out prompt ones.
        now = time.monotonic()
        for costly in sorted(self._arrivals, key=lambda it: it.size * (it.began - now)):
            self._forget(costly)
            if not costly.deadline.expired():
                costly.deadline.reschedule(0)
            # Making more room than is needed keeps the sorting rare.
            if self._arriving <= self._most_arriving * 0.9:
                return

    def _forget(self, arrival: _Arrival) -> None:
        if arrival in self._arrivals:
            self._arrivals.remove(arrival)
            self._arriving -= arrival.size
