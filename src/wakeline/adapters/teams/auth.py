"""Verifies the JWT that shows that a request comes from the Bot Framework."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

import aiohttp
from msgspec import Struct

from wakeline.adapters.api import Forbidden, ProviderError, Response, Retryable, Unauthorized, call, msg
from wakeline.adapters.teams.client import LOOKUP_TIMEOUT_S, parse_response
from wakeline.adapters.teams.config import TeamsConfig

_ISSUER = "https://api.botframework.com"
_CLOCK_SKEW_S = 300
# Microsoft asks for a refresh at least daily.
_KEYS_FRESH_S = 6 * 3600
# Anyone can send a token with an unknown key id, so refreshes of the keys are rate-limited.
_REFRESH_PAUSE_S = 30


class Discovery(Struct):
    jwks_uri: str


class KeySet(Struct):
    keys: list[dict[str, Any]]


@dataclass(frozen=True)
class TokenClaims:
    """The service URL and the channels that a verified token is valid for."""

    service_url: str
    endorsements: list[str]

    def require(self, *, service_url: str, channel_id: str) -> None:
        if channel_id not in self.endorsements:
            raise Forbidden("The signing key is not endorsed for the activity's channel")
        if self.service_url.rstrip("/").lower() != service_url.rstrip("/").lower():
            raise Forbidden("The token is for another service URL")


class Verifier:
    def __init__(self, config: TeamsConfig, http: aiohttp.ClientSession) -> None:
        self._config = config
        self._http = http
        self._keys: dict[str, dict[str, Any]] = {}
        self._fetched_at = self._tried_at = float("-inf")
        self._lock = asyncio.Lock()

    async def verify(self, authorization: str) -> TokenClaims:
        import jwt

        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise Unauthorized("A Bot Framework bearer token is required")
        try:
            key = await self._key(jwt.get_unverified_header(token.strip()).get("kid", ""))
            claims = jwt.decode(
                token.strip(),
                jwt.PyJWK(key, "RS256"),
                algorithms=["RS256"],
                audience=self._config.app_id,
                issuer=_ISSUER,
                leeway=_CLOCK_SKEW_S,
                options={"require": ["exp"]},
            )
        except jwt.PyJWTError as error:
            raise Forbidden(msg("The Bot Framework token is not valid ({name})", name=type(error).__name__)) from None
        return TokenClaims(str(claims.get("serviceurl") or claims.get("serviceUrl")), key.get("endorsements") or [])

    async def _key(self, key_id: str) -> dict[str, Any]:
        if key_id in self._keys and time.monotonic() - self._fetched_at < _KEYS_FRESH_S:
            return self._keys[key_id]
        async with self._lock:
            if time.monotonic() - self._tried_at >= _REFRESH_PAUSE_S:
                try:
                    await self.refresh()
                except ProviderError:
                    if key_id not in self._keys:
                        raise
        if key_id in self._keys:
            return self._keys[key_id]
        if self._fetched_at < self._tried_at:
            raise Retryable("The Bot Framework's signing keys could not be fetched")
        raise Forbidden("The token is not signed with a Bot Framework key")

    async def refresh(self) -> None:
        self._tried_at = time.monotonic()
        discovery = parse_response(await self._get(self._config.openid_url), Discovery)
        if not self._config.is_bot_service(discovery.jwks_uri):
            raise Retryable("The Bot Framework's signing keys are said to be on a foreign host")
        key_set = parse_response(await self._get(discovery.jwks_uri), KeySet)
        self._keys = {str(key.get("kid")): key for key in key_set.keys}
        self._fetched_at = time.monotonic()

    async def _get(self, url: str) -> Response:
        response = await call(self._http, "GET", url, timeout_s=LOOKUP_TIMEOUT_S)
        if not response.ok:
            raise Retryable(f"HTTP {response.status} while fetching the Bot Framework's signing keys")
        return response
