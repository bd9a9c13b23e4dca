"""Authenticated calls to the Bot Connector and to Graph."""

from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from wakeline.adapters.api import (
    BadRequest,
    CredentialsRefused,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    TokenCache,
    call,
    shaped,
)
from wakeline.adapters.teams.config import TeamsConfig

T = TypeVar("T")

# Ids are capped so that a few of them joined still fit in a fact's id.
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
LOOKUP_TIMEOUT_S = 5


def parse_response(response: Response, shape: type[T]) -> T:
    """Parses the response as `shape`. A malformed one is retryable, so use it only for calls that change nothing."""
    try:
        return shaped(response.json(), shape)
    except BadRequest:
        raise Retryable(f"Microsoft answered with something other than a {shape.__name__}") from None


def path(*segments: str) -> str:
    if any(segment in ("", ".", "..") for segment in segments):
        raise Permanent("A Teams id is missing or not valid")
    return "".join(f"/{quote(segment, safe='', errors='replace')}" for segment in segments)


class Refused(Permanent):
    """A permanent refusal, with Microsoft's error code and message."""

    def __init__(self, message: str, status: int, code: str, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.reason = reason


def _failure(response: Response) -> ProviderError:
    body = response.json()
    error = body.get("error") if isinstance(body, dict) else None
    code, reason = (str(error.get(key, "")) if isinstance(error, dict) else "" for key in ("code", "message"))
    detail = f"{code}: {reason}"[:300] if code or reason else ""
    if response.status == 412:
        return Retryable(f"HTTP 412 {detail}")
    failure = response.failure(detail)
    return Refused(str(failure), response.status, code, reason) if isinstance(failure, Permanent) else failure


class Token(msgspec.Struct):
    access_token: str
    expires_in: float


class Service:
    """One of Microsoft's APIs, with its own access token, which is sent to no other."""

    def __init__(self, config: TeamsConfig, http: aiohttp.ClientSession, *, tenant: str, scope: str) -> None:
        self._config = config
        self._http = http
        self._token_url = f"{config.login_url}/{tenant}/oauth2/v2.0/token"
        self._scope = scope
        self._tokens = TokenCache(self._fetch_token)

    async def _fetch_token(self) -> tuple[str, float]:
        form = {
            "grant_type": "client_credentials",
            "client_id": self._config.app_id,
            "client_secret": self._config.app_secret.get_secret_value(),
            "scope": self._scope,
        }
        response = await call(self._http, "POST", self._token_url, data=form, timeout_s=10)
        if response.status in (400, 401, 403):
            body = response.json()
            reason = str(body.get("error_description", "")) if isinstance(body, dict) else ""
            raise CredentialsRefused(f"Microsoft refused app_id, app_secret or tenant_id. {reason[:300]}".strip())
        if not response.ok:
            raise response.failure("from Microsoft's login service")
        token = parse_response(response, Token)
        return token.access_token, token.expires_in

    async def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {await self._tokens.get()}"}

    async def request(self, method: str, url: str, **options: Any) -> Response:
        """Raises unless the call succeeded. A token that was revoked early is replaced once."""
        response = await call(self._http, method, url, headers=await self.authorization(), **options)
        if response.status == 401:
            self._tokens.forget()
            response = await call(self._http, method, url, headers=await self.authorization(), **options)
        if not response.ok:
            raise _failure(response)
        return response


class Connector(Service):
    def __init__(self, config: TeamsConfig, http: aiohttp.ClientSession) -> None:
        tenant = "botframework.com" if config.multi_tenant else config.tenant_id
        super().__init__(config, http, tenant=tenant, scope="https://api.botframework.com/.default")

    def conversation_url(self, service_url: str | None, conversation_id: str, *segments: str) -> str:
        return self.url(service_url, "conversations", conversation_id, *segments)

    def url(self, service_url: str | None, *segments: str) -> str:
        url = (service_url or self._config.api_url).rstrip("/") + path("v3", *segments)
        if not self._config.is_bot_service(url):
            raise Permanent("The conversation's service URL is neither Microsoft's nor on api_url")
        return url


class Graph(Service):
    def __init__(self, config: TeamsConfig, http: aiohttp.ClientSession) -> None:
        super().__init__(config, http, tenant=config.tenant_id, scope="https://graph.microsoft.com/.default")
