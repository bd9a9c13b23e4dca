"""HTTP calls to a provider, with network failures classified in one place."""

import asyncio
import math
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from wakeline.adapters.api.outbound import CredentialsRefused, Permanent, ProviderError, Retryable, UnknownOutcome
from wakeline.adapters.api.response_limits import MAX_ANSWER_BYTES, SMALL_ANSWER_BYTES, AnswerTooLarge, read_answer
from wakeline.common.hosts import is_under
from wakeline.common.http_client import failure_cause
from wakeline.common.proxies import ProxyFailure
from wakeline.errors import BadRequest
from wakeline.wire import json

_MAX_REDIRECTS = 3


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        """The parsed body, or `{}` for one that is not JSON, such as a proxy's error page."""
        try:
            return json.parse(self.body)
        except BadRequest:
            return {}

    @property
    def retry_after_s(self) -> float | None:
        value = self.headers.get("Retry-After", "")
        try:
            seconds = float(value)
        except ValueError:
            try:
                seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
            except (ValueError, TypeError):
                return None
        return max(seconds, 0) if math.isfinite(seconds) else None

    def failure(self, detail: str = "") -> ProviderError:
        """The error that this status usually means. An adapter checks its provider's special cases first."""
        message = f"HTTP {self.status} {detail}".strip()
        if self.status == 401:
            return CredentialsRefused(message)
        if self.status in (408, 429, 503):
            return Retryable(message, after_s=self.retry_after_s)
        return UnknownOutcome(message) if self.status >= 500 else Permanent(message)


async def call(
    http: aiohttp.ClientSession,
    method: str,
    url: str,
    *,
    timeout_s: float = 30,
    needs_body: bool = True,
    **options: Any,
) -> Response:
    """One request, with no retry and no redirect. `options` are aiohttp's. Errors never quote the URL.

    If the call failed or `needs_body` is false, the status is enough, so a large body is returned as empty.
    """
    timeout = aiohttp.ClientTimeout(connect=min(10, timeout_s / 2))
    try:
        async with (
            asyncio.timeout(timeout_s),
            http.request(method, url, allow_redirects=False, timeout=timeout, **options) as response,
        ):
            needs_body = needs_body and 200 <= response.status < 300
            body = await read_answer(response, MAX_ANSWER_BYTES if needs_body else SMALL_ANSWER_BYTES)
            if body is None and needs_body:
                raise AnswerTooLarge
            return Response(response.status, response.headers, body or b"")
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        raise Permanent("The provider's URL is not a valid http or https URL") from None
    except UnicodeEncodeError:
        raise Permanent("The request holds text that is not valid Unicode") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ProxyFailure) as error:
        if refusal := address_refusal(error):
            raise Permanent(refusal) from None
        raise Retryable(f"Cannot connect to {URL(url).host} ({failure_cause(error)})") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnknownOutcome(f"No answer from {URL(url).host} ({failure_cause(error)})") from None


def address_refusal(error: Exception) -> str | None:
    """The message to show if `error` means that the gateway blocked the address, and otherwise None."""
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, PermissionError):
        return f"Refused to connect to {error.host}: {error.os_error.strerror}"
    return None


def is_provider_url(url: str, *, domains: Collection[str], api_url: str) -> bool:
    """Whether `url` is on the configured API's own origin, or by https on one of `domains` or under it."""
    try:
        target, api = URL(url), URL(api_url)
        if target.host and (target.scheme, target.host, target.port) == (api.scheme, api.host, api.port):
            return True
    except ValueError:
        return False
    host = target.host or ""
    return target.scheme == "https" and any(is_under(host, domain) for domain in domains)


async def fetch_file(
    http: aiohttp.ClientSession,
    url: str,
    *,
    domains: Collection[str],
    api_url: str,
    headers: Mapping[str, str] | None = None,
) -> AsyncIterator[bytes]:
    """Streams a file, following redirects only among the provider's hosts. `headers` stay on the first host."""
    timeout = aiohttp.ClientTimeout(total=300, connect=10)
    try:
        for _ in range(_MAX_REDIRECTS + 1):
            if not is_provider_url(url, domains=domains, api_url=api_url):
                raise Permanent("The file is not on one of the provider's own hosts")
            async with http.get(url, headers=headers, allow_redirects=False, timeout=timeout) as response:
                if response.status in (301, 302, 303, 307, 308):
                    following = response.url.join(URL(response.headers.get("Location", "")))
                    headers = headers if following.host == response.url.host else None
                    url = str(following)
                    continue
                if response.status != 200:
                    raise Response(response.status, response.headers, b"").failure("while fetching a file")
                async for chunk in response.content.iter_any():
                    yield chunk
                return
    except (aiohttp.ClientError, TimeoutError) as error:
        if refusal := address_refusal(error):
            raise Permanent(refusal) from None
        raise Retryable(f"The file could not be fetched ({failure_cause(error)})") from None
    raise Permanent("The file is behind too many redirects")
