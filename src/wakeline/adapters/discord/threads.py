"""Reads back a Discord thread that began before the agent joined it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wakeline.adapters.api import Permanent, Retryable, ThreadHistory
from wakeline.adapters.discord.client import UNKNOWN_CHANNEL, Client, Refused
from wakeline.adapters.discord.content import fitting
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.entries import NOTICE_TYPES, Entries
from wakeline.adapters.discord.payloads import Member, Message, Snowflake

_PAGE = 100
# Each author's roles cost a request, and the gateway waits only a few seconds for the whole thread.
_ROLE_LOOKUPS_S = 2


@dataclass
class ThreadReader:
    client: Client
    directory: Directory
    entries: Entries

    async def read(self, channel_id: str, thread_id: str, limit: int, *, direct: bool) -> ThreadHistory:
        if not fitting([channel_id, thread_id], list[Snowflake]):
            raise Permanent("Discord's channels, threads and messages have ids made of digits")
        latest, complete = ([], True) if direct else await self._latest(thread_id, limit)
        # A thread's first message is in its channel, except in a forum, where it is in the thread itself.
        first = next((message for message in latest if message.id == thread_id), None)
        for holder in (channel_id, thread_id) if latest else (channel_id,):
            first = first or await self.client.look_up(f"/channels/{holder}/messages/{thread_id}", Message)
        rest = [message for message in latest if message.id != thread_id and message.type not in NOTICE_TYPES]
        messages = [*filter(None, [first]), *rest]
        guild_id = None if direct else (await self.directory.channel(channel_id)).guild_id
        for message in messages:
            message.guild_id = guild_id
        bot_id = await self.directory.bot_id()
        members = await self._members(messages, bot_id)
        entries = [
            await self.entries.entry(
                it, thread_id if it.channel_id == thread_id else None, members.get(it.author.id), bot_id
            )
            for it in messages
        ]
        return ThreadHistory(entries, complete and bool(first or latest))

    async def _latest(self, thread_id: str, limit: int) -> tuple[list[Message], bool]:
        """The latest `limit` messages, oldest first, and whether they are all that the thread has."""
        found: list[Message] = []
        before, read = "", 0
        while read <= limit:
            try:
                page = await self.client.read("GET", f"/channels/{thread_id}/messages?limit={_PAGE}{before}", list[Any])
            except Refused as error:
                if error.code != UNKNOWN_CHANNEL:
                    raise
                page = []  # The message has replies, but nobody has opened a thread on it.
            found += filter(None, (fitting(item, Message) for item in page))
            found.sort(key=lambda message: int(message.id))
            read += len(page)
            if len(page) < _PAGE or not found:
                break
            before = f"&before={found[0].id}"
        return found[-limit:], len(found) == read <= limit

    async def _members(self, messages: list[Message], bot_id: str) -> dict[str, Member | None]:
        """By author id. An author who cannot be looked up in time is not vouched for."""
        members: dict[str, Member | None] = {}
        with suppress(TimeoutError, Retryable):
            async with asyncio.timeout(_ROLE_LOOKUPS_S):
                for message in reversed(messages):
                    if message.author.id not in members:
                        members[message.author.id] = await self.entries.member_of(message, bot_id)
        return members
