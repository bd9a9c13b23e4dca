"""Talks to the OpenID Connect provider. Import it only once single sign-on is configured, since Authlib loads slowly.

Authlib builds the requests and validates the ID token. Its own HTTP clients are not used, so that calls follow
Wakeline's rules for proxies, certificate authorities and addresses.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import InvalidClaimError, JoseError, MissingClaimError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from wakeline.common.hosts import is_https_or_loopback
from wakeline.common.http_client import failure_cause
from wakeline.common.settings import Settings
from wakeline.errors import Forbidden, Unavailable
from wakeline.i18n import msg
from wakeline.pipeline.providers.addresses import EVERY_NETWORK
from wakeline.pipeline.providers.clients import open_client
from wakeline.server.sso.admission import Person
from wakeline.server.sso.attempts import Attempt, callback_url

_TIMEOUT = aiohttp.ClientTimeout(total=10)
_MAX_ANSWER_BYTES = 1 << 20
_CLOCK_LEEWAY_S = 120
# Only signatures by the provider's private key count: not `none`, and not a shared secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"]


class Metadata(msgspec.Struct):
    """The part of the provider's discovery document that Wakeline reads."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] = []
    claims_supported: list[str] = []
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class CodeRefused(Forbidden):
    def __init__(self) -> None:
        super().__init__(msg("The identity provider refused this sign-in, which may have expired. Try again"))


@dataclass(frozen=True)
class Provider:
    http: aiohttp.ClientSession
    settings: Settings
    redirect_uri: str
    metadata: Metadata

    def authorization_url(self, attempt: Attempt) -> str:
        scopes = ["openid", "email", "profile"]
        # Some providers send groups only for this scope, and others refuse a scope that they do not know.
        if self.settings.oidc_admin_group and "groups" in self.metadata.scopes_supported:
            scopes.append("groups")
        url: str = prepare_grant_uri(
            self.metadata.authorization_endpoint,
            self.settings.oidc_client_id or "",
            "code",
            self.redirect_uri,
            scopes,
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )
        return url

    async def identify(self, attempt: Attempt, code: str) -> Person:
        tokens = await self.exchange(code, attempt.verifier)
        claims = self._validated(tokens, await self.keys(), attempt.nonce)
        needed = {"email", "email_verified", *(["groups"] if self.settings.oidc_admin_group else [])}
        if self.metadata.userinfo_endpoint and not needed <= claims.keys():
            more = await self._userinfo(self.metadata.userinfo_endpoint, tokens, claims["sub"])
            # `email_verified` holds only for the address that came with it.
            if "email" in claims and claims["email"] != more.get("email"):
                more.pop("email_verified", None)
            elif "email" not in claims:
                claims.pop("email_verified", None)
            claims = more | claims
        return Person.of(claims)

    async def keys(self) -> KeySet:
        """They are fetched for each sign-in, so a provider may replace them at any time."""
        published: Any = await _get(self.http, self.metadata.jwks_uri, "jwks_uri")
        try:
            return KeySet.import_key_set(published)
        except (JoseError, KeyError, TypeError, ValueError, AttributeError):
            raise _unusable("jwks_uri") from None

    async def exchange(self, code: str, verifier: str) -> dict[str, Any]:
        secret = self.settings.oidc_client_secret
        basic = "client_secret_basic" in self.metadata.token_endpoint_auth_methods_supported
        method = "none" if secret is None else "client_secret_basic" if basic else "client_secret_post"
        url, headers, body = ClientAuth(
            self.settings.oidc_client_id, secret and secret.get_secret_value(), method
        ).prepare(
            "POST",
            self.metadata.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            prepare_token_request("authorization_code", "", self.redirect_uri, code=code, code_verifier=verifier),
        )
        status, answer = await _call(self.http, "POST", url, headers=headers, data=body)
        error = answer and answer.get("error")
        if error == "invalid_grant":
            raise CodeRefused
        if status == 401 or error in ("invalid_client", "unauthorized_client"):
            raise Unavailable(
                msg("The identity provider does not accept WAKELINE_OIDC_CLIENT_ID and WAKELINE_OIDC_CLIENT_SECRET")
            )
        return _required(status, answer, "token_endpoint")

    def _validated(self, tokens: dict[str, Any], keys: KeySet, nonce: str) -> dict[str, Any]:
        expected = {
            "nonce": nonce,
            "client_id": self.settings.oidc_client_id,
            "access_token": tokens.get("access_token"),
        }
        try:
            registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
            token = jwt.decode(tokens["id_token"], keys, registry=registry)
            options: Any = {"iss": {"values": [self.metadata.issuer]}, "sub": {"essential": True}}
            claims = CodeIDToken(token.claims, token.header, options, expected)
            claims.validate(leeway=_CLOCK_LEEWAY_S)
        except (JoseError, KeyError, TypeError, ValueError, AttributeError) as error:
            # The error's own text is left out, since it may quote the token.
            named = isinstance(error, InvalidClaimError | MissingClaimError)
            fault = getattr(error, "claim", "") if named else type(error).__name__
            raise Forbidden(msg("The identity provider's ID token is not valid ({fault})", fault=fault)) from None
        return dict(claims)

    async def _userinfo(self, url: str, tokens: dict[str, Any], subject: str) -> dict[str, Any]:
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        answer = await _get(self.http, url, "userinfo_endpoint", headers=bearer)
        if answer.get("sub") != subject:
            raise _unusable("userinfo_endpoint")
        return answer


@asynccontextmanager
async def open_provider(settings: Settings, public_url: str) -> AsyncIterator[Provider]:
    """Nothing is kept between sign-ins, so a provider that is down affects only those who try it meanwhile."""
    issuer = (settings.oidc_issuer or "").rstrip("/")
    # The operator chose the provider, so it may be on a private network, like those of the operator's workspace.
    async with open_client(EVERY_NETWORK) as http:
        document = await _get(http, f"{issuer}/.well-known/openid-configuration", "openid-configuration")
        try:
            metadata = msgspec.convert(document, Metadata)
        except msgspec.ValidationError:
            raise _unusable("openid-configuration") from None
        if metadata.issuer.rstrip("/") != issuer:
            raise Unavailable(
                msg(
                    "WAKELINE_OIDC_ISSUER differs from the provider's own issuer, {issuer}",
                    issuer=metadata.issuer[:200],
                )
            )
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"):
            if (url := getattr(metadata, name)) is not None and not is_https_or_loopback(url):
                raise Unavailable(msg("The identity provider's `{name}` must begin with https://", name=name))
        yield Provider(http, settings, callback_url(public_url), metadata)


async def _get(http: aiohttp.ClientSession, url: str, name: str, **options: Any) -> dict[str, Any]:
    return _required(*await _call(http, "GET", url, **options), name)


async def _call(
    http: aiohttp.ClientSession, method: str, url: str, **options: Any
) -> tuple[int, dict[str, Any] | None]:
    """The status, and the body if it is a JSON object. A redirect is not followed: it would be sent the secret too."""
    body = bytearray()
    try:
        async with http.request(method, url, allow_redirects=False, timeout=_TIMEOUT, **options) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_ANSWER_BYTES:
                    return response.status, None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise Unavailable(msg("The identity provider cannot be reached: {cause}", cause=failure_cause(error))) from None
    try:
        return response.status, msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return response.status, None


def _required(status: int, answer: dict[str, Any] | None, name: str) -> dict[str, Any]:
    if status != 200:
        raise Unavailable(msg("The identity provider's `{name}` answered {status}", name=name, status=status))
    if answer is None:
        raise _unusable(name)
    return answer


def _unusable(name: str) -> Unavailable:
    return Unavailable(msg("The identity provider's `{name}` gave an answer that cannot be used", name=name))
