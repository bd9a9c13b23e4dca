"""Calls to Discord's HTTP API."""

from typing import Any, TypeVar

import msgspec

from wakeline.adapters.api import Context, Permanent, ProviderError, Response, Retryable, UnknownOutcome, call
from wakeline.adapters.discord.config import DiscordConfig

T = TypeVar("T")

_USER_AGENT = "DiscordBot (wakeline, 1)"


class Refused(Permanent):
    """`code` is one of Discord's JSON error codes."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class _ErrorBody(msgspec.Struct):
    code: int = 0
    message: str = ""
    retry_after: float | None = None


class Client:
    def __init__(self, config: DiscordConfig, context: Context) -> None:
        self._context = context
        self._url = config.api_url.rstrip("/")
        self._headers = {"Authorization": f"Bot {config.bot_token.get_secret_value()}", "User-Agent": _USER_AGENT}

    async def request(self, method: str, path: str, **options: Any) -> Response:
        response = await call(self._context.http, method, self._url + path, headers=self._headers, **options)
        if not response.ok:
            raise _failure(response)
        return response

    async def read(self, method: str, path: str, shape: type[T], **options: Any) -> T:
        response = await self.request(method, path, **options)
        try:
            return msgspec.convert(response.json(), shape)
        except msgspec.ValidationError:
            raise UnknownOutcome("Discord's answer could not be read") from None

    async def look_up(self, path: str, shape: type[T], **options: Any) -> T | None:
        """Gets a resource, or returns None if it is deleted or hidden from the bot."""
        try:
            return await self.read("GET", path, shape, timeout_s=15, **options)
        except Permanent:
            return None


def _failure(response: Response) -> ProviderError:
    try:
        problem = msgspec.convert(response.json(), _ErrorBody)
    except msgspec.ValidationError:
        problem = _ErrorBody()
    failure = response.failure(f"{problem.message[:300]} (code {problem.code})" if problem.message else "")
    # Slow mode and some per-channel limits name a wait under another status.
    if problem.retry_after is not None:
        return Retryable(str(failure), after_s=problem.retry_after)
    return Refused(str(failure), problem.code) if isinstance(failure, Permanent) else failure
