"""Limits the memory that a provider's HTTP response or WebSocket frame may use."""

import asyncio
import re
from contextlib import AsyncExitStack
from typing import Any
from weakref import WeakValueDictionary

import aiohttp

from wakeline.adapters.api.outbound import UnknownOutcome
from wakeline.errors import BadRequest
from wakeline.wire import json

# Text with an emoji takes four bytes a character in memory, and parsing copies it.
MAX_ANSWER_BYTES = 4 << 20
SMALL_ANSWER_BYTES = 64 << 10
# Parsed, each bracket, comma or colon costs about 100 bytes, so a limit on bytes alone is not enough.
_MAX_PUNCTUATION = 500_000
# The closing quote is optional so that an unfinished string is scanned only once.
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)

_large_reads: WeakValueDictionary[tuple[str | None, int | None], asyncio.Lock] = WeakValueDictionary()


class AnswerTooLarge(UnknownOutcome):
    """The provider reported success, but its response exceeds the size limit. A smaller page may fit."""

    def __init__(self) -> None:
        super().__init__("The provider's answer is too large to read")


async def read_answer(response: aiohttp.ClientResponse, max_bytes: int) -> bytes | None:
    """The decompressed body, or None if it is too large. A host's large answers are read one at a time."""
    body, is_large = bytearray(), False
    try:
        async with AsyncExitStack() as stack:
            async for chunk in response.content.iter_any():
                if len(body) + len(chunk) > max_bytes:
                    return None
                body += chunk
                if len(body) > SMALL_ANSWER_BYTES and not is_large:
                    is_large, host = True, (response.url.host, response.url.port)
                    await stack.enter_async_context(_large_reads.setdefault(host, asyncio.Lock()))
        return None if _has_too_many_values(body) else bytes(body)
    finally:
        # An error's traceback would otherwise keep the bytes until the next full collection.
        body.clear()


def parse_frame(data: bytes | str) -> Any:
    """`parse_json` for what a long connection carries. It refuses JSON that would take too much memory."""
    if _has_too_many_values(data.encode(errors="replace") if isinstance(data, str) else data):
        raise BadRequest("The frame holds too many values")
    return json.parse(data)


def _has_too_many_values(body: bytes | bytearray) -> bool:
    if len(body) <= _MAX_PUNCTUATION or _punctuation(body) <= _MAX_PUNCTUATION:
        return False
    if b"\0" in body:
        return True  # This is UTF-16 or UTF-32, whose strings the pattern cannot find.
    # Punctuation inside strings creates no values, so strings are removed before counting. `count` bounds the memory
    # that the substitution uses.
    structure, strings = _JSON_STRING.subn(b"", body, count=_MAX_PUNCTUATION)
    return strings == _MAX_PUNCTUATION or _punctuation(structure) > _MAX_PUNCTUATION


def _punctuation(body: bytes | bytearray) -> int:
    return sum(map(body.count, b"[{,:"))
