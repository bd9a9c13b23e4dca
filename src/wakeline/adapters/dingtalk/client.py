"""Calls DingTalk's API, where the body's code says more than the status: a rate limit may be a 400 or a 403."""

import io
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from wakeline.adapters.api import (
    BadRequest,
    CredentialsRefused,
    File,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    TokenCache,
    UnknownOutcome,
    call,
    fetch_file,
    is_provider_url,
    safe_to_repeat,
    shaped,
)
from wakeline.adapters.dingtalk.config import DingTalkConfig
from wakeline.adapters.dingtalk.payloads import MESSAGES_TOPIC, PRESSES_TOPIC, Download, Ticket, Token, Uploaded

T = TypeVar("T")

_FILE_DOMAINS = ("dingtalk.com", "aliyuncs.com", "alicdn.com")
# The older API's codes are numbers.
_RATE_LIMITED = re.compile(r"QpsLimit|too\.fast|^Throttling|^(-1|90002|90018|130101)$")
_TOKEN_REFUSED = re.compile(r"^(InvalidAuthentication|token\.notExisted|40014|42001)$")
_QUOTA_SPENT = "ApiCountLimit"
_SCOPE_MISSING = "AccessTokenPermissionDenied"


class ScopeMissing(Permanent):
    pass


class QuotaSpent(Permanent):
    pass


def compact(value: object) -> str:
    """JSON without spaces or needless escapes, since DingTalk's limit counts bytes."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _read(response: Response, shape: type[T]) -> T:
    if failure := _failure(response):
        raise failure
    try:
        return shaped(response.json(), shape)
    except BadRequest:
        raise UnknownOutcome("DingTalk's answer is not of the expected shape") from None


def _failure(response: Response) -> ProviderError | None:
    body = response.json()
    body = body if isinstance(body, dict) else {}
    code = str(body.get("errcode") or body.get("code") or "")
    if response.ok and code in ("", "0"):
        return None
    detail = f"{code}: {body.get('message') or body.get('errmsg')}"[:400] if code else ""
    if _RATE_LIMITED.search(code):
        return Retryable(f"DingTalk is busy. {detail}", after_s=response.retry_after_s)
    if _TOKEN_REFUSED.search(code):
        return CredentialsRefused(detail)
    if _QUOTA_SPENT in code:
        return QuotaSpent(f"The organisation has used up this month's calls to DingTalk's API. {detail}")
    if _SCOPE_MISSING in code:
        return ScopeMissing(detail)
    if code == "unknown.send.result":
        return UnknownOutcome(detail)
    return response.failure(detail)


class Client:
    def __init__(self, config: DingTalkConfig, http: aiohttp.ClientSession) -> None:
        self.robot_code = config.client_id
        self._config = config
        self._http = http
        self._tokens = TokenCache(self._fetch_token)

    async def socket_url(self) -> str:
        """The address for one connection. Asking for it takes no events from a connection that is open."""
        topics = [{"type": "CALLBACK", "topic": topic} for topic in (MESSAGES_TOPIC, PRESSES_TOPIC)]
        opened = await self._log_in(
            "gateway/connections/open", "clientId", "clientSecret", Ticket, subscriptions=topics
        )
        return str(URL(opened.endpoint).update_query(ticket=opened.ticket))

    async def request(self, method: str, path: str, body: object, shape: type[T]) -> T:
        url, data = f"{self._config.base_url}/v1.0/{path}", compact(body).encode(errors="replace")

        def attempt(token: str) -> Awaitable[Response]:
            headers = {"Content-Type": "application/json", "x-acs-dingtalk-access-token": token}
            return call(self._http, method, url, data=data, headers=headers)

        return await self._with_token(attempt, shape)

    async def post_to_session(self, url: str, body: object) -> None:
        if not is_provider_url(url, domains=("dingtalk.com",), api_url=self._config.base_url):
            raise Permanent("The reply address is not on one of DingTalk's hosts")
        _read(await call(self._http, "POST", url, json=body), dict)

    async def upload(self, file: File, kind: str) -> str:
        def attempt(token: str) -> Awaitable[Response]:
            form = aiohttp.FormData({"type": kind})
            form.add_field("media", io.BytesIO(file.content), filename=file.name, content_type=file.content_type)
            url = f"{self._config.older_api_url}/media/upload"
            return call(self._http, "POST", url, params={"access_token": token}, data=form, timeout_s=120)

        with safe_to_repeat():
            return (await self._with_token(attempt, Uploaded)).media_id

    async def download(self, code: str) -> AsyncIterator[bytes]:
        body, base = {"downloadCode": code, "robotCode": self.robot_code}, self._config.base_url
        with safe_to_repeat():
            url = (await self.request("POST", "robot/messageFiles/download", body, Download)).url
        if not is_provider_url(url, domains=(), api_url=base):
            # DingTalk may give a plain http address. Its storage serves the same one by https.
            url = re.sub("^http:", "https:", url)
        async for chunk in fetch_file(self._http, url, domains=_FILE_DOMAINS, api_url=base):
            yield chunk

    async def _with_token(self, attempt: Callable[[str], Awaitable[Response]], shape: type[T]) -> T:
        """A rejected token is replaced once."""
        response = await attempt(await self._tokens.get())
        if isinstance(_failure(response), CredentialsRefused):
            self._tokens.forget()
            response = await attempt(await self._tokens.get())
        return _read(response, shape)

    async def _fetch_token(self) -> tuple[str, float]:
        token = await self._log_in("oauth2/accessToken", "appKey", "appSecret", Token)
        return token.access_token, token.expire_in

    async def _log_in(self, path: str, id_field: str, secret_field: str, shape: type[T], **more: Any) -> T:
        config = self._config
        body = {id_field: config.client_id, secret_field: config.client_secret.get_secret_value(), **more}
        response = await call(self._http, "POST", f"{config.base_url}/v1.0/{path}", json=body, timeout_s=10)
        try:
            return _read(response, shape)
        except (Permanent, CredentialsRefused) as error:
            if isinstance(error, QuotaSpent) or response.status not in (400, 401):
                raise
            raise CredentialsRefused(f"Check client_id and client_secret. {error}") from None
