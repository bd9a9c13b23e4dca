"""Reads the messages that were written while the bot had no Gateway session."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Any, TypeVar

import msgspec

from wakeline.adapters.api import SHORTEST_PAUSE_S, Link, Pager, Retryable
from wakeline.adapters.discord.client import Client
from wakeline.adapters.discord.payloads import DiscordChannel, Identified

T = TypeVar("T")

_PAGE = 100
_LONGEST_PAUSE_S = 30
# Forum channels have no messages of their own; their `last_message_id` is that of their newest thread.
_FORUM_TYPES = frozenset({15, 16})


class _Threads(msgspec.Struct):
    threads: list[DiscordChannel]


class History:
    def __init__(self, client: Client, link: Link) -> None:
        self._client = client
        self._link = link

    async def pages(self, after: int, direct_channel_ids: Sequence[str]) -> AsyncGenerator[list[dict[str, Any]], None]:
        """Yields each channel's messages, oldest first, shaped as the Gateway would have sent them."""
        to_read: list[tuple[str, str | None]] = [(channel_id, None) for channel_id in direct_channel_ids]
        for guild in await self._get("/users/@me/guilds", list[Identified]) or []:
            channels = await self._get(f"/guilds/{guild.id}/channels", list[DiscordChannel]) or []
            active = await self._get(f"/guilds/{guild.id}/threads/active", _Threads) or _Threads([])
            to_read += [
                (channel.id, guild.id)
                for channel in channels + active.threads
                if int(channel.last_message_id or 0) > after and channel.type not in _FORUM_TYPES
            ]
        for channel_id, guild_id in to_read:
            position, pager = after, Pager()
            while True:
                path = f"/channels/{channel_id}/messages?after={position}&limit={_PAGE}"
                page = sorted(await self._get(path, list[dict[str, Any]]) or [], key=lambda item: int(item["id"]))
                yield [{**message, "guild_id": guild_id} for message in page]
                if len(page) < _PAGE:
                    break
                position = int(page[-1]["id"])
                if not await pager.goes_on(position, empty=False):
                    break

    async def _get(self, path: str, shape: type[T]) -> T | None:
        while True:
            try:
                found = await self._client.look_up(path, shape)
            except Retryable as error:
                # Short rate limits are waited out here, since restarting the catch-up at each one might never finish.
                if error.after_s is None or error.after_s > _LONGEST_PAUSE_S:
                    raise
                self._link.alive()
                await asyncio.sleep(max(SHORTEST_PAUSE_S, error.after_s))
            else:
                self._link.alive()
                return found
