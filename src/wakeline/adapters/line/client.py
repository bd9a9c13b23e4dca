"""Calls to the Messaging API, with its errors classified."""

from collections.abc import AsyncIterator
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from wakeline.adapters.api import (
    Context,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    UnknownOutcome,
    call,
    fetch_file,
    msg,
    safe_to_repeat,
)
from wakeline.adapters.line.config import LineConfig

T = TypeVar("T")


class NotFound(Permanent):
    pass


class InvalidReplyToken(Permanent):
    """The token is used up or too old. Nothing was sent."""


class _Detail(msgspec.Struct):
    message: str = ""
    property: str = ""


class _Refusal(msgspec.Struct):
    message: str = ""
    details: list[_Detail] = []


class _Preparation(msgspec.Struct):
    status: str


class Client:
    def __init__(self, config: LineConfig, context: Context) -> None:
        self._context = context
        self._url = config.api_url.rstrip("/")
        self._files_url = config.files_url
        self._authorization = {"Authorization": f"Bearer {config.channel_access_token.get_secret_value()}"}

    async def get(self, path: str, result: type[T]) -> T:
        return await self._read(f"{self._url}/v2/bot/{path}", result)

    async def write(self, method: str, path: str, body: Any, result: type[T], *, retry_key: str | None = None) -> T:
        headers = self._authorization | ({"X-Line-Retry-Key": retry_key} if retry_key else {})
        response = await call(self._context.http, method, f"{self._url}/v2/bot/{path}", headers=headers, json=body)
        # LINE answers a key that it has already accepted with 409, and with what it sent then.
        return _result(response, result, succeeded=response.ok or bool(retry_key and response.status == 409))

    async def download(self, message_id: str, *, is_recording: bool) -> AsyncIterator[bytes]:
        url = f"{self._files_url}/v2/bot/message/{quote(message_id, safe='')}/content"
        if is_recording and (await self._read(f"{url}/transcoding", _Preparation)).status == "processing":
            raise Retryable(msg("LINE is still preparing the file"))
        chunks = fetch_file(self._context.http, url, domains=(), api_url=self._files_url, headers=self._authorization)
        async for chunk in chunks:
            yield chunk

    async def _read(self, url: str, result: type[T]) -> T:
        with safe_to_repeat():
            response = await call(self._context.http, "GET", url, headers=self._authorization)
            return _result(response, result, succeeded=response.ok)


def _result(response: Response, result: type[T], *, succeeded: bool) -> T:
    try:
        if succeeded:
            return msgspec.convert(response.json(), result)
        refusal = msgspec.convert(response.json(), _Refusal)
    except msgspec.ValidationError:
        if succeeded:
            raise UnknownOutcome(msg("LINE's answer could not be read")) from None
        refusal = _Refusal()
    raise _failure(response, refusal)


def _failure(response: Response, refusal: _Refusal) -> ProviderError:
    detail = "; ".join([refusal.message, *(f"{it.property}: {it.message}" for it in refusal.details)])[:300]
    if response.status == 429 and "monthly limit" in refusal.message:
        return Permanent(quota_spent())
    if response.status == 400 and refusal.message == "Invalid reply token":
        return InvalidReplyToken(detail)
    failure = response.failure(detail)
    return NotFound(str(failure)) if response.status == 404 else failure


def quota_spent() -> str:
    return msg(
        "This month's LINE messages are used up, so only an answer within a minute can be sent."
        " Change the plan in LINE Official Account Manager, or wait for next month"
    )
