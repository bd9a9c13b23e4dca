"""Looks up and caches what Lark's events leave out: the bot's id, its tenant, people's names and other messages."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar, cast
from urllib.parse import quote

from cachetools import TLRUCache
from msgspec import Struct

from wakeline.adapters.api import Permanent, ProviderError
from wakeline.adapters.lark.client import CARDS_AS_WRITTEN, Client, message_path, parse_response
from wakeline.adapters.lark.payloads import Id, OptionalId, Page, PastMessage

T = TypeVar("T")

# Lark wants each event answered within three seconds.
_TIMEOUT_S = 2
_NAME_TIMEOUT_S = 1
_FOUND_FOR_S = 24 * 3600
_MISSING_FOR_S = 600
_MAX_REMEMBERED = 10_000
# Lark allows 50 requests a second to one endpoint.
_MAX_LOOKUPS_AT_ONCE = 30


class Bot(Struct):
    open_id: Id
    app_name: str = ""


class Tenant(Struct):
    tenant_key: Id


class Person(Struct):
    name: str | None = None
    time_zone: OptionalId = None


class Chat(Struct):
    name: str | None = None


class Profile(Struct):
    bot: Bot | None = None
    tenant: Tenant | None = None
    user: Person | None = None


class Located(Struct):
    chat_id: Id


class Directory:
    """A lookup that Lark refuses returns None. One that fails temporarily raises."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: TLRUCache[str, Any] = TLRUCache(
            _MAX_REMEMBERED, lambda _key, value, now: now + (_FOUND_FOR_S if value else _MISSING_FOR_S)
        )

    def _keep(self, key: str, value: T) -> T:
        self._known[key] = value
        return value

    async def _cached(self, key: str, look_up: Callable[[], Awaitable[T | None]]) -> T | None:
        with suppress(KeyError):
            return cast(T | None, self._known[key])
        try:
            return self._keep(key, await look_up())
        except Permanent:
            return self._keep(key, None)

    async def _profile(self, path: str, timeout_s: float = _TIMEOUT_S) -> Profile:
        return parse_response(await self._client.request("GET", path, timeout_s=timeout_s), Profile)

    async def fetch_bot(self, timeout_s: float = _TIMEOUT_S) -> Bot | None:
        return (await self._profile("bot/v3/info", timeout_s)).bot

    async def fetch_tenant_key(self, timeout_s: float = _TIMEOUT_S) -> str | None:
        tenant = (await self._profile("tenant/v2/tenant/query", timeout_s)).tenant
        return tenant.tenant_key if tenant else None

    async def bot_id(self) -> str | None:
        async def look_up() -> str | None:
            bot = await self.fetch_bot()
            return bot.open_id if bot else None

        return await self._cached("bot", look_up)

    async def is_own_tenant(self, tenant_key: str | None) -> bool:
        return bool(tenant_key) and tenant_key == await self._cached("tenant", self.fetch_tenant_key)

    async def _optional(self, key: str, path: str, shape: type[T]) -> T | None:
        """Looks up a detail that is not worth delaying a message for, so any failure gives None."""

        async def look_up() -> T | None:
            with suppress(ProviderError):
                return parse_response(await self._client.request("GET", path, timeout_s=_NAME_TIMEOUT_S), shape)
            return None

        return await self._cached(key, look_up)

    async def person(self, open_id: str) -> Person:
        profile = await self._optional(f"person {open_id}", f"contact/v3/users/{_escaped(open_id)}", Profile)
        return (profile and profile.user) or Person()

    async def people(self, open_ids: Iterable[str]) -> dict[str, Person]:
        """Looks up the first few distinct ids, all at once."""
        distinct = list(dict.fromkeys(open_ids))[:_MAX_LOOKUPS_AT_ONCE]
        return dict(zip(distinct, await asyncio.gather(*map(self.person, distinct)), strict=True))

    async def chat_name(self, chat_id: str) -> str | None:
        chat = await self._optional(f"group {chat_id}", f"im/v1/chats/{_escaped(chat_id)}", Chat)
        return chat.name if chat else None

    def note_chat(self, message_id: str, chat_id: str) -> None:
        self._keep(f"chat {message_id}", chat_id)

    async def fetch_messages(self, message_id: str, shape: type[T], limit: int | None = None) -> list[T]:
        """The message, followed by those inside it if it is a merged forward."""
        data = await self._client.request(
            "GET", message_path(message_id), params=CARDS_AS_WRITTEN, timeout_s=_TIMEOUT_S
        )
        return [parse_response(item, shape) for item in (parse_response(data, Page).items or [])[:limit]]

    async def _message(self, message_id: str) -> PastMessage | None:
        return next(iter(await self.fetch_messages(message_id, PastMessage, limit=1)), None)

    async def chat_of(self, message_id: str) -> str | None:
        async def look_up() -> str | None:
            message = await self._message(message_id)
            return message.chat_id if message else None

        return await self._cached(f"chat {message_id}", look_up)

    async def author_of(self, message_id: str) -> str | None:
        async def look_up() -> str | None:
            message = await self._message(message_id)
            return message.sender.id if message else None

        return await self._cached(f"author {message_id}", look_up)


def _escaped(native_id: str) -> str:
    return quote(native_id, safe="", errors="replace")
