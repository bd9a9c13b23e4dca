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
# Some clients declare one of these charsets by default, whatever they really send.
_EXTENDS_ASCII = re.compile(rb"(iso[-_]?8859[-_]?|latin[-_]?)\d{1,2}|(windows|cp)[-_]?125\d")
_ESCAPED_NON_ASCII = re.compile(rb"%[89a-fA-F][0-9a-fA-F]")


@dataclass(frozen=True, order=True, slots=True)
class Limit:
    size: int
    source: str
    """Where the limit comes from, usually a setting. The error message names it."""

    def require(self, size: int) -> None:
        if size > self.size:
            raise TooLarge(msg("The body is larger than {size} bytes ({source})", size=self.size, source=self.source))


async def read_body(scope: Scope, receive: Receive, limit: Limit, *, is_text: bool = True) -> bytes:
    """Reads the whole body. `is_text` is false for a file, whose bytes are kept as they are in any charset."""
    headers = dict(scope["headers"])
    declared, is_chunked = int(headers.get(b"content-length", 0)), b"transfer-encoding" in headers
    limit.require(declared)
    if is_chunked or (declared and b"content-encoding" in headers):
        _require_no_coding(scope)
    if b"upgrade" in headers and (declared or is_chunked) and b"upgrade" in headers.get(b"connection", b"").lower():
        # After an Upgrade header the HTTP parser treats the rest as another protocol, so the body would seem empty.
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
                # Some clients wrongly send the charset as the Content-Encoding.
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
class _Upload:
    deadline: asyncio.Timeout
    began: float = field(default_factory=time.monotonic)
    size: int = 0


class AnonymousBodies:
    """Limits the memory used by bodies that must be read before authentication, such as signed webhooks."""

    def __init__(self, settings: Settings) -> None:
        largest = max(settings.max_large_body_bytes, settings.max_body_bytes)
        self._max_arriving, self._max_arrived = max(_ARRIVING_BYTES, 2 * largest), max(_ARRIVED_BYTES, 2 * largest)
        self._uploads: set[_Upload] = set()
        self._arriving = self._arrived = 0

    async def read(self, scope: Scope, receive: Receive, limit: Limit) -> bytes:
        upload = _Upload(asyncio.timeout(_ARRIVAL_S))

        async def counted() -> Message:
            message = await receive()
            if upload not in self._uploads:
                raise Unavailable(_BUSY)
            self._grow(upload, len(message.get("body", b"")))
            return message

        self._uploads.add(upload)
        try:
            async with upload.deadline:
                return await read_body(scope, counted, limit)
        except TimeoutError:
            if upload not in self._uploads:
                raise Unavailable(_BUSY) from None
            raise TooSlow(msg("The body did not arrive within {arrival_s} s", arrival_s=_ARRIVAL_S)) from None
        finally:
            self._forget(upload)

    @contextmanager
    def holding(self, body: bytes) -> Iterator[None]:
        """Counts a received body against the memory limit while it is handled, which may wait for the database."""
        if self._arrived + len(body) > self._max_arrived:
            raise Unavailable(_BUSY)
        self._arrived += len(body)
        try:
            yield
        finally:
            self._arrived -= len(body)

    def _grow(self, upload: _Upload, size: int) -> None:
        upload.size += size
        self._arriving += size
        if self._arriving <= self._max_arriving:
            return
        # Drop the uploads that have held the most memory for the longest, so that stalled senders cannot block others.
        now = time.monotonic()
        for costly in sorted(self._uploads, key=lambda it: it.size * (it.began - now)):
            self._forget(costly)
            if not costly.deadline.expired():
                costly.deadline.reschedule(0)
            # Freeing 10% more than is needed means that this sort seldom runs.
            if self._arriving <= self._max_arriving * 0.9:
                return

    def _forget(self, upload: _Upload) -> None:
        if upload in self._uploads:
            self._uploads.remove(upload)
            self._arriving -= upload.size
