"""Looks up the names of people and groups, which LINE's events leave out."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache
from msgspec import Struct

from wakeline.adapters.api import ProviderError
from wakeline.adapters.line.client import Client, NotFound
from wakeline.adapters.line.payloads import Source

# LINE waits 2 s for a webhook's answer, and a message is worth more than its sender's name.
_PATIENCE_S = 0.7


class _Named(Struct, rename="camel"):
    display_name: str | None = None
    group_name: str | None = None


class Names:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: TTLCache[str, str | None] = TTLCache(maxsize=2000, ttl=3600)

    async def of_sender(self, source: Source) -> str | None:
        if not source.user_id:
            return None
        if source.is_direct:
            return await self._look_up(f"profile/{source.user_id}")
        return await self._look_up(f"{'group' if source.group_id else 'room'}/{source.chat_id}/member/{source.user_id}")

    async def of_group(self, source: Source) -> str | None:
        return await self._look_up(f"group/{source.group_id}/summary") if source.group_id else None

    async def _look_up(self, path: str) -> str | None:
        if path not in self._known:
            with suppress(ProviderError, TimeoutError):
                found = _Named()
                with suppress(NotFound):
                    found = await asyncio.wait_for(self._client.get(path, _Named), _PATIENCE_S)
                self._known[path] = found.display_name or found.group_name
        return self._known.get(path)
