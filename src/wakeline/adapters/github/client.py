"""Calls GitHub's REST and GraphQL APIs: authentication, pagination and error classification."""

import re
import time
from collections.abc import AsyncGenerator
from functools import cached_property, partial
from typing import Any, TypeVar

from wakeline.adapters.api import (
    BadRequest,
    Context,
    CredentialsRefused,
    Pager,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    TokenCache,
    UnknownOutcome,
    call,
    safe_to_repeat,
    shaped,
)
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.github.payloads import Post

T = TypeVar("T")

PAGE_SIZE = 100

_GRAPHQL = "/graphql"
_FINE_GRAINED_PREFIX = "github_pat_"
_FINE_GRAINED_ADVICE = (
    "A fine-grained token can write only in its one resource owner's repositories, and not where its user is only a "
    "collaborator or is not a member. There, use a GitHub App or a classic token"
)
_HEADERS = {"User-Agent": "wakeline", "X-GitHub-Api-Version": "2022-11-28"}
_NEXT_QUERY = re.compile(r'<[^<>?]*\?([^<>]*)>;\s*rel="next"')
_INSTALLATION_TOKEN_LIFETIME_S = 3600
_SECONDARY_LIMIT_PAUSE_S = 60


class Denied(Permanent):
    """These credentials may not do that."""


class Missing(Denied):
    """The resource does not exist, or these credentials may not see it."""


class Client:
    def __init__(self, config: GitHubConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._installations: dict[str, TokenCache] = {}

    async def write(self, method: str, path: str, **options: Any) -> Response:
        """Makes a request. An App authenticates as its installation under `/repos/`, and as itself elsewhere."""
        repository = "/".join(path.split("/")[2:4]) if path.startswith("/repos/") else None
        try:
            return await self._authenticated(repository, method, path, **options)
        except Denied as error:
            raise (error if method == "GET" else self._with_advice(error)) from None

    async def graphql(self, repository: str, query: str, variables: dict[str, Any]) -> Any:
        """Returns the answer's `data`. GraphQL reports a failure in the body, with status 200."""
        response = await self._authenticated(
            repository, "POST", _GRAPHQL, json={"query": query, "variables": variables}
        )
        match response.json():
            case {"errors": [{"type": str(kind), "message": str(message)}, *_]}:
                detail = f"{kind} from GitHub: {message[:300]}"
                if kind in ("RATE_LIMIT", "RATE_LIMITED") or "submitted too quickly" in message:
                    raise Retryable(detail, after_s=_rate_limit_wait_s(response, detail) or _SECONDARY_LIMIT_PAUSE_S)
                if kind in ("INTERNAL", "SERVICE_UNAVAILABLE"):
                    raise UnknownOutcome(detail)
                if kind == "FORBIDDEN":
                    raise self._with_advice(Denied(detail))
                raise Missing(detail) if kind == "NOT_FOUND" else Permanent(detail)
            case {"data": dict(data)} as body if not body.get("errors"):
                return data
        raise UnknownOutcome("GitHub's GraphQL API gave no result")

    def _with_advice(self, error: Denied) -> Denied:
        token = self._config.token
        is_fine_grained = token and token.get_secret_value().startswith(_FINE_GRAINED_PREFIX)
        return type(error)(f"{error}. {_FINE_GRAINED_ADVICE}") if is_fine_grained else error

    async def _authenticated(self, repository: str | None, method: str, path: str, **options: Any) -> Response:
        if self._config.token:
            return await self._call(method, path, self._config.token.get_secret_value(), **options)
        if repository is None:
            return await self._call(method, path, self._app_token(), **options)
        tokens = self._installations.setdefault(repository, TokenCache(partial(self._installation_token, repository)))
        token = await tokens.get()
        try:
            return await self._call(method, path, token, **options)
        except CredentialsRefused:
            # Fetching the next token shows whether the App's own key is at fault.
            tokens.forget()
            raise Retryable("GitHub no longer accepts the installation's token") from None

    async def read(self, path: str, **options: Any) -> Response:
        with safe_to_repeat():
            return await self.write("GET", path, **options)

    async def redirect_of(self, path: str) -> str:
        """The address of a download, which works for a minute without credentials."""
        return (await self.read(path, redirects=True)).headers.get("Location", "")

    async def pages(self, path: str, **query: str) -> AsyncGenerator[Any, None]:
        response = await self.read(path, params={"per_page": PAGE_SIZE, **query})
        pager = Pager()
        while True:
            page = response.json()
            yield page
            # Only the link's query is followed, so credentials cannot be led to another host.
            following = _NEXT_QUERY.search(response.headers.get("Link", ""))
            if not (following and await pager.goes_on(following[1], empty=not page)):
                return
            response = await self.read(f"{path}?{following[1]}")

    async def posts(self, path: str, **query: str) -> list[Post]:
        with safe_to_repeat():
            return [post async for page in self.pages(path, **query) for post in parse_response(page, list[Post])]

    async def _call(
        self,
        method: str,
        path: str,
        token: str,
        accept: str = "application/vnd.github+json",
        redirects: bool = False,
        **options: Any,
    ) -> Response:
        headers = {**_HEADERS, "Accept": accept, "Authorization": f"Bearer {token}"}
        base = self._config.api_url.rstrip("/")
        # Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
        url = (base.removesuffix("/v3") if path == _GRAPHQL else base) + path
        response = await call(self._context.http, method, url, headers=headers, **options)
        if not (response.ok or (redirects and response.status == 302)):
            raise _failure(response)
        return response

    def _app_token(self) -> str:
        import jwt

        now = int(time.time())
        # The token is backdated a minute for clock skew. GitHub allows a lifetime of ten minutes.
        claims = {"iat": now - 60, "exp": now + 480, "iss": self._config.app_id}
        return jwt.encode(claims, self._signing_key, "RS256")

    @cached_property
    def _signing_key(self) -> Any:
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        assert self._config.private_key
        pem = self._config.private_key.get_secret_value().encode()
        # Validating the key is slow, and the config has already done it.
        return load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)

    async def _installation_token(self, repository: str) -> tuple[str, float]:
        token = self._app_token()
        try:
            installation = (await self._call("GET", f"/repos/{repository}/installation", token)).json()
        except Missing:
            raise Permanent(f"The App is not installed on {repository}") from None
        grant = await self._call("POST", f"/app/installations/{installation.get('id')}/access_tokens", token)
        return str(grant.json().get("token")), _INSTALLATION_TOKEN_LIFETIME_S


def parse_response(value: Any, shape: type[T]) -> T:
    try:
        return shaped(value, shape)
    except BadRequest:
        raise UnknownOutcome("GitHub's answer has an unexpected shape") from None


def _failure(response: Response) -> ProviderError:
    body = response.json()
    detail = str(body.get("message", "")) if isinstance(body, dict) else ""
    if isinstance(body, dict) and body.get("errors"):
        detail += f" {body['errors']}"
    detail = f"from GitHub: {detail[:300]}"
    if response.status in (403, 422, 429) and (wait_s := _rate_limit_wait_s(response, detail)) is not None:
        return Retryable(f"HTTP {response.status} {detail}", after_s=wait_s)
    if response.status == 403:
        return Denied(f"HTTP 403 {detail}")
    if response.status == 404:
        return Missing(f"HTTP 404 {detail} (it does not exist, or the credentials have no access to it)")
    if response.status == 410:
        return Missing(f"HTTP 410 {detail}")
    if response.status == 503:
        return UnknownOutcome(f"HTTP 503 {detail}")  # GitHub gives up on slow requests that may still finish.
    return response.failure(detail)


def _rate_limit_wait_s(response: Response, detail: str) -> float | None:
    if response.retry_after_s is not None:
        return response.retry_after_s
    reset = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal() and response.status != 422:
        return max(int(reset) - time.time(), 1)
    limited = response.status == 429 or "rate limit" in detail.lower() or "submitted too quickly" in detail
    return _SECONDARY_LIMIT_PAUSE_S if limited else None
