"""Looks up the account's own login, which is needed to recognise mentions of it and its own comments."""

from wakeline.adapters.api import Context, ProviderError, Retryable
from wakeline.adapters.github.client import Client

APP_SUFFIX = "[bot]"

_STATE_KEY = "login"
# GitHub waits only ten seconds for a webhook's response.
_LOOKUP_TIMEOUT_S = 4


class Identity:
    def __init__(self, client: Client, context: Context, *, is_app: bool) -> None:
        self._client = client
        self._context = context
        self._is_app = is_app
        self._login: str | None = None

    async def fetch(self) -> str:
        response = await self._client.read("/app" if self._is_app else "/user", timeout_s=_LOOKUP_TIMEOUT_S)
        name = response.json().get("slug" if self._is_app else "login")
        if not name:
            raise Retryable("GitHub did not say whose credentials these are; check `api_url`")
        return f"{name}{APP_SUFFIX if self._is_app else ''}"

    async def refresh(self) -> str:
        self._login = login = await self.fetch()
        await self._context.save(_STATE_KEY, login)
        return login

    async def login(self) -> str:
        """Falls back on the stored login if the lookup fails, since GitHub does not retry a failed delivery."""
        if self._login is None:
            try:
                return await self.refresh()
            except ProviderError:
                if not (known := await self._context.load(_STATE_KEY)):
                    raise
                return str(known)
        return self._login
