"""Calls Lark's Open Platform API, which reports success in the body's `code` rather than the HTTP status."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from wakeline.adapters.api import (
    BadRequest,
    CredentialsRefused,
    Pager,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    TokenCache,
    UnknownOutcome,
    call,
    fetch_file,
)
from wakeline.adapters.lark.config import LarkConfig
from wakeline.adapters.lark.payloads import Page, shaped

T = TypeVar("T")

CARDS_AS_WRITTEN = {"card_msg_content_type": "user_card_content"}
"""Without this query, Lark returns a JSON 2.0 card as a request to upgrade the client."""
MESSAGE_GONE = frozenset({230011, 230110, 231003})
"""The codes for a message that was recalled or deleted."""

_RATE_LIMITED = frozenset({230020, 99991400, 11232, 11233})
_STILL_SENDING = 230049
_TOKEN_REFUSED = frozenset({99991661, 99991663, 99991664, 99991665, 99991671})
_CONNECTION_BUSY = frozenset({1, 1000040343})


class Refused(Permanent):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class ResponseBody(msgspec.Struct):
    code: int
    msg: str = ""
    data: Any = None


class Token(msgspec.Struct):
    tenant_access_token: str
    expire: float


class Endpoint(msgspec.Struct):
    url: str = msgspec.field(name="URL")


def compact(value: object) -> str:
    """JSON without spaces or needless escapes, since Lark's limits count bytes."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def message_path(message_id: str | None, *segments: str) -> str:
    parts = (message_id or "", *segments)
    if not all(part.strip(".") for part in parts):
        raise Permanent("A Lark id is missing or not valid")
    return "im/v1/messages/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def parse_response(value: Any, shape: type[T]) -> T:
    try:
        return shaped(value, shape)
    except BadRequest:
        raise UnknownOutcome(f"Lark answered with something other than a {shape.__name__}") from None


def _failure(response: Response) -> ProviderError | None:
    try:
        result = shaped(response.json(), ResponseBody)
    except BadRequest:
        return UnknownOutcome("Lark's answer has no code") if response.ok else response.failure()
    if result.code == 0 and response.ok:
        return None
    detail = f"Lark error {result.code}: {result.msg[:400]}"
    if result.code in _RATE_LIMITED or result.code == _STILL_SENDING:
        reset = response.headers.get("x-ogw-ratelimit-reset", "")
        return Retryable(detail, after_s=int(reset) if reset.isdecimal() else response.retry_after_s)
    if result.code in _TOKEN_REFUSED:
        return CredentialsRefused(detail)
    if response.status >= 500 or response.status in (401, 408, 429):
        return response.failure(detail)
    return Refused(detail, result.code)


class Client:
    def __init__(self, config: LarkConfig, http: aiohttp.ClientSession) -> None:
        self._config = config
        self._http = http
        self._tokens = TokenCache(self._fetch_token)

    async def _post_credentials(self, path: str, id_field: str, secret_field: str) -> Any:
        config = self._config
        credentials = {id_field: config.app_id, secret_field: config.app_secret.get_secret_value()}
        response = await call(self._http, "POST", config.base_url + path, json=credentials, timeout_s=10)
        failure = _failure(response)
        if isinstance(failure, Refused):
            if failure.code in _CONNECTION_BUSY:
                raise Retryable(str(failure))
            raise CredentialsRefused(f"Check app_id, app_secret and domain. {failure}")
        if failure:
            raise failure
        return response.json()

    async def _fetch_token(self) -> tuple[str, float]:
        path = "/open-apis/auth/v3/tenant_access_token/internal"
        token = parse_response(await self._post_credentials(path, "app_id", "app_secret"), Token)
        return token.tenant_access_token, token.expire

    async def socket_url(self) -> str:
        body = await self._post_credentials("/callback/ws/endpoint", "AppID", "AppSecret")
        return parse_response(body.get("data"), Endpoint).url

    async def _authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {await self._tokens.get()}"}

    async def request(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        """Returns the response's `data`, or its whole body if it has none. A rejected token is replaced once."""
        headers = {}
        if body is not None:
            headers["Content-Type"] = "application/json; charset=utf-8"
            options["data"] = compact(body).encode(errors="replace")
        url = f"{self._config.base_url}/open-apis/{path}"
        response = await call(self._http, method, url, headers=headers | await self._authorization(), **options)
        if isinstance(_failure(response), CredentialsRefused):
            self._tokens.forget()
            response = await call(self._http, method, url, headers=headers | await self._authorization(), **options)
        if failure := _failure(response):
            raise failure
        whole = response.json()
        return whole.get("data", whole)

    async def pages(self, path: str, query: dict[str, str]) -> AsyncGenerator[list[Any], None]:
        query, pager = query | {"page_size": "50"}, Pager()
        while True:
            page = parse_response(await self.request("GET", path, params=query), Page)
            yield page.items or []
            if not (page.has_more and page.page_token and await pager.goes_on(page.page_token, empty=not page.items)):
                return
            query["page_token"] = page.page_token

    async def download(self, ref: str) -> AsyncIterator[bytes]:
        message_id, _, rest = ref.partition(" ")
        kind, _, key = rest.partition(" ")
        base = self._config.base_url
        url = f"{base}/open-apis/{message_path(message_id, 'resources', key)}?type={quote(kind)}"
        async for chunk in fetch_file(self._http, url, domains=(), api_url=base, headers=await self._authorization()):
            yield chunk
