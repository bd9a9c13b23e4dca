"""Caches a short-lived access token until shortly before it expires."""

import asyncio
from collections.abc import Awaitable, Callable

from wakeline.adapters.api.outbound import safe_to_repeat
from wakeline.common.clock import elapsed, millis

_RENEW_EARLY_S = 120


class TokenCache:
    """`fetch` returns a token and the seconds for which it is valid."""

    def __init__(self, fetch: Callable[[], Awaitable[tuple[str, float]]]) -> None:
        self._fetch = fetch
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = 0

    async def get(self) -> str:
        async with self._lock:
            if elapsed() >= self._renew_at:
                # A failed token fetch is always retryable, since the call that needs the token has not been made.
                with safe_to_repeat():
                    self._token, lifetime_s = await self._fetch()
                self._renew_at = elapsed() + millis(max(lifetime_s - _RENEW_EARLY_S, lifetime_s / 2))
            return self._token

    def forget(self) -> None:
        """Drops the cached token. Call it when the provider rejects a token that has not expired."""
        self._renew_at = 0
