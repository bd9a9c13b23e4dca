"""The gateway's HTTP client, shared by the daemon, the agent API and the CLI."""

import copy
import io
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import aiohttp
import msgspec
from yarl import URL

from wakeline.common.http_client import failure_cause, open_session
from wakeline.errors import BadRequest, Refusal
from wakeline.wire.json import encode
from wakeline.wire.text import without_bom

Params = Mapping[str, str | int | float | None]
"""Query parameters. Those that are None are left out."""

# Longer than the longest wait that a route offers, which is 30 s.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=60)


class GatewayError(Refusal):
    """The gateway refused a request. If no answer came at all, `status` is 503 and `code` is `UNREACHABLE`."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message, code=code)
        self.status = status

    @property
    def transient(self) -> bool:
        """Whether the failure is temporary. A repeated request may succeed, and the first may already have."""
        return self.status >= 500 or self.status in (408, 429)


class _Failure(msgspec.Struct):
    code: str
    message: str


class _Envelope(msgspec.Struct):
    success: bool
    data: Any = None
    error: _Failure | None = None


_decode = msgspec.json.Decoder(_Envelope).decode


class Client:
    """Use as `async with Client(url, token) as client`."""

    _http: aiohttp.ClientSession

    def __init__(self, url: str, token: str) -> None:
        self.url = _base_url(url)
        self.token = without_bom(token.strip())
        if not (self.token.isascii() and self.token.isprintable()):
            raise BadRequest("The key must be one line of plain ASCII, such as cho_…")

    async def __aenter__(self) -> Self:
        self._http = open_session(timeout=_TIMEOUT)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    def with_token(self, token: str) -> Self:
        """A client that shares this one's connections and is closed with it."""
        other = copy.copy(self)
        other.token = token
        return other

    async def request(
        self, method: str, path: str, *, json: Any = None, params: Params | None = None, **options: Any
    ) -> Any:
        """Returns the envelope's `data`, or a file's bytes. `options` are aiohttp's, such as `data` and `timeout`."""
        if json is not None:
            encoded = encode(json)
            # aiohttp wants a large body as a file, which it sends in pieces.
            data = encoded if len(encoded) < 1 << 19 else io.BytesIO(encoded)
            options.update(data=data, headers={"Content-Type": "application/json"})
        async with self.open(method, path, params=params, **options) as response:
            body = await response.read()
        if response.content_disposition and response.content_disposition.type == "attachment":
            return body
        try:
            return _decode(body).data if body else None
        except msgspec.DecodeError:
            raise GatewayError(502, "NOT_A_GATEWAY", f"{self.url} does not answer like a Wakeline gateway") from None

    @asynccontextmanager
    async def open(
        self, method: str, path: str, *, params: Params | None = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response whose body is still to be read: a stream or a file."""
        headers = {"Authorization": f"Bearer {self.token}", **options.pop("headers", {})}
        query = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            async with self._http.request(
                method, self.url + path, params=query, headers=headers, allow_redirects=False, **options
            ) as response:
                if response.status >= 300:
                    raise self._refusal(response, await response.read())
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            message = f"No answer from the gateway at {self.url} ({failure_cause(error)})"
            raise GatewayError(503, "UNREACHABLE", message) from None

    def _refusal(self, response: aiohttp.ClientResponse, body: bytes) -> GatewayError:
        try:
            failure = _decode(body).error
        except msgspec.DecodeError:
            failure = None
        if failure:
            return GatewayError(response.status, failure.code, failure.message)
        return GatewayError(response.status, "HTTP_ERROR", f"{self.url} answered {response.status} {response.reason}")


def _base_url(text: str) -> str:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query or url.fragment:
        raise BadRequest("The gateway's URL must look like http://127.0.0.1:8470, without a password or a query")
    return str(url).rstrip("/")
