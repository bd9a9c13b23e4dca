"""Follows the rate limits that Discord states in its response headers."""

import asyncio
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from cachetools import LRUCache

from wakeline.adapters.api import Retryable

# A longer wait is left to the caller, which may hold a lease or keep a person waiting.
_LONGEST_WAIT_S = 5
_REMEMBERED = 10_000
_RESOURCE = re.compile(r"/(?:channels|guilds)/[0-9]+")
_VARIABLE = re.compile(r"(?<=/)[0-9]+|(?<=/reactions/)[^/]+|\?.*")


@dataclass
class _Bucket:
    remaining: float
    resets_at: float


class RateLimits:
    """Routes that name the same bucket share its allowance, which Discord counts for each channel or server."""

    def __init__(self) -> None:
        self._bucket_names: LRUCache[str, str] = LRUCache(_REMEMBERED)
        self._buckets: LRUCache[tuple[str, str], _Bucket] = LRUCache(_REMEMBERED)
        self._paused_until = 0.0

    async def wait(self, method: str, path: str) -> None:
        """Takes one request from the allowance. Raises `Retryable` if none comes soon."""
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while True:
            bucket = self._buckets.get((self._bucket_names.get(_route(method, path), ""), _resource(path)))
            free_at = max(self._paused_until, bucket.resets_at if bucket and bucket.remaining < 1 else 0)
            wait_s = free_at - time.monotonic()
            if wait_s <= 0:
                break
            if free_at > deadline:
                raise Retryable("Discord's rate limit is used up", after_s=wait_s)
            await asyncio.sleep(wait_s)
        if bucket:
            bucket.remaining -= 1

    def note(self, method: str, path: str, headers: Mapping[str, str]) -> None:
        try:
            name, remaining = headers["X-RateLimit-Bucket"], float(headers["X-RateLimit-Remaining"])
            reset_after_s = float(headers["X-RateLimit-Reset-After"])
        except (KeyError, ValueError):
            return
        if math.isfinite(reset_after_s):
            self._bucket_names[_route(method, path)] = name
            self._buckets[name, _resource(path)] = _Bucket(remaining, time.monotonic() + reset_after_s)

    def pause_all(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)


def _route(method: str, path: str) -> str:
    return f"{method} {_VARIABLE.sub('', path)}"


def _resource(path: str) -> str:
    found = _RESOURCE.match(path)
    return found[0] if found else ""
