"""Calls to Discord's HTTP API."""

from importlib.metadata import version
from typing import Any, TypeVar

import msgspec

from wakeline.adapters.api import Context, Permanent, ProviderError, Response, Retryable, UnknownOutcome, call
from wakeline.adapters.discord.config import DiscordConfig
from wakeline.adapters.discord.rate_limits import RateLimits

T = TypeVar("T")

UNKNOWN_CHANNEL = 10003
_USER_AGENT = f"DiscordBot (https://pypi.org/project/wakeline, {version('wakeline')})"


class Refused(Permanent):
    """`code` is one of Discord's JSON error codes."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class _ErrorBody(msgspec.Struct):
    code: int = 0
    message: str = ""
    retry_after: float | None = None
    is_global: bool = msgspec.field(name="global", default=False)


class Client:
    def __init__(self, config: DiscordConfig, context: Context) -> None:
        self._context = context
        self._limits = RateLimits()
        self._url = config.api_url.rstrip("/")
        self._headers = {"Authorization": f"Bot {config.bot_token.get_secret_value()}", "User-Agent": _USER_AGENT}

    async def request(self, method: str, path: str, **options: Any) -> Response:
        # An answer to an interaction does not count against the bot's limits, and cannot wait.
        if not path.startswith("/interactions/"):
            await self._limits.wait(method, path)
        response = await call(self._context.http, method, self._url + path, headers=self._headers, **options)
        self._limits.note(method, path, response.headers)
        if response.ok:
            return response
        problem = _problem(response)
        if response.status == 429 and (problem.is_global or "X-RateLimit-Global" in response.headers):
            self._limits.pause_all(problem.retry_after or response.retry_after_s or 1)
        raise _failure(response, problem)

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


def _problem(response: Response) -> _ErrorBody:
    try:
        return msgspec.convert(response.json(), _ErrorBody)
    except msgspec.ValidationError:
        return _ErrorBody()


def _failure(response: Response, problem: _ErrorBody) -> ProviderError:
    failure = response.failure(f"{problem.message[:300]} (code {problem.code})" if problem.message else "")
    # Slow mode and some per-channel limits name a wait under another status.
    if problem.retry_after is not None:
        return Retryable(str(failure), after_s=problem.retry_after)
    return Refused(str(failure), problem.code) if isinstance(failure, Permanent) else failure
