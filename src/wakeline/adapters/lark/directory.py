"""Looks up and caches what Lark's events leave out: the bot's id, its tenant, people's names and other messages."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

from cachetools import TLRUCache
from msgspec import Struct

from wakeline.adapters.api import Permanent, ProviderError
from wakeline.adapters.lark.client import Client, message_path, parse_response
from wakeline.adapters.lark.payloads import Id, Page, PastMessage

# Lark wants each event answered within three seconds.
_TIMEOUT_S = 2
_NAME_TIMEOUT_S = 1
_FOUND_FOR_S = 24 * 3600
_MISSING_FOR_S = 600
_MAX_REMEMBERED = 10_000


class Bot(Struct):
    open_id: Id
    app_name: str = ""


class Tenant(Struct):
    tenant_key: Id


class Person(Struct):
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
        self._known: TLRUCache[str, str | None] = TLRUCache(
            _MAX_REMEMBERED, lambda _key, value, now: now + (_FOUND_FOR_S if value else _MISSING_FOR_S)
        )

    def _keep(self, key: str, value: str | None) -> str | None:
        self._known[key] = value
        return value

    async def _cached(self, key: str, look_up: Callable[[], Awaitable[str | None]]) -> str | None:
        with suppress(KeyError):
            return self._known[key]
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

    async def name_of(self, open_id: str) -> str | None:
        async def look_up() -> str | None:
            with suppress(ProviderError):  # A name is not worth delaying a message for.
                path = f"contact/v3/users/{quote(open_id, safe='', errors='replace')}"
                person = (await self._profile(path, _NAME_TIMEOUT_S)).user
                return person.name if person else None
            return None

        return await self._cached(f"name {open_id}", look_up)

    def note_chat(self, message_id: str, chat_id: str) -> None:
        self._keep(f"chat {message_id}", chat_id)

    async def _message(self, message_id: str) -> PastMessage | None:
        page = parse_response(await self._client.request("GET", message_path(message_id), timeout_s=_TIMEOUT_S), Page)
        return parse_response(page.items[0], PastMessage) if page.items else None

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
