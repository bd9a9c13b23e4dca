"""Looks up and caches what Discord's events leave out: a thread's parent, channel names and roles."""

from typing import Any, TypeVar

from cachetools import LRUCache

from wakeline.adapters.discord.client import Client
from wakeline.adapters.discord.payloads import DiscordChannel, Member, Role, User

T = TypeVar("T")

_REMEMBERED = 10_000


class Directory:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: LRUCache[str, Any] = LRUCache(_REMEMBERED)

    def learn(self, discord_channel: DiscordChannel) -> None:
        self._known[f"/channels/{discord_channel.id}"] = discord_channel

    def forget_roles(self, guild_id: str) -> None:
        self._known.pop(f"/guilds/{guild_id}/roles", None)

    async def bot_id(self) -> str:
        bot = await self._get("/users/@me", User)
        return bot.id if bot else ""

    def remembered(self, channel_id: str) -> DiscordChannel:
        """What was last known of a channel that may since have been deleted."""
        return self._known.get(f"/channels/{channel_id}") or DiscordChannel(channel_id)

    async def channel(self, channel_id: str) -> DiscordChannel:
        return await self._get(f"/channels/{channel_id}", DiscordChannel) or DiscordChannel(channel_id)

    async def roles(self, guild_id: str) -> list[Role]:
        return await self._get(f"/guilds/{guild_id}/roles", list[Role]) or []

    async def member(self, guild_id: str, user_id: str) -> Member | None:
        """A member is never cached, because their roles decide whether they are trusted."""
        return await self._client.look_up(f"/guilds/{guild_id}/members/{user_id}", Member)

    async def _get(self, path: str, shape: type[T]) -> T | None:
        if path not in self._known:
            self._known[path] = await self._client.look_up(path, shape)
        found: T | None = self._known[path]
        return found
