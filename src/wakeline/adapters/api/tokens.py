"""Short-lived access tokens, fetched once and shared until they near their end."""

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
                # The call that needs the token has not been made yet.
                with safe_to_repeat():
                    self._token, lifetime_s = await self._fetch()
                self._renew_at = elapsed() + millis(max(lifetime_s - _RENEW_EARLY_S, lifetime_s / 2))
            return self._token

    def forget(self) -> None:
        """Call when the provider refuses the token before its time."""
        self._renew_at = 0
