"""Calls to the Graph API for one phone number."""

import hmac
import io
from collections.abc import AsyncIterator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from wakeline.adapters.api import Context, File, UnknownOutcome, call, fetch_file, msg, safe_to_repeat
from wakeline.adapters.whatsapp.config import WhatsAppConfig
from wakeline.adapters.whatsapp.errors import GraphError, failure_of_call

T = TypeVar("T")

_FILE_DOMAINS = ("fbsbx.com", "whatsapp.net")
_UPLOAD_TIMEOUT_S = 120


class _Refusal(msgspec.Struct):
    error: GraphError


class _Uploaded(msgspec.Struct):
    id: str


class _StoredFile(msgspec.Struct):
    url: str


class Client:
    def __init__(self, config: WhatsAppConfig, context: Context) -> None:
        self._context = context
        self._url = config.api_url.rstrip("/")
        self._number_id = config.phone_number_id
        token, secret = (it.get_secret_value() for it in (config.access_token, config.app_secret))
        self._authorization = {"Authorization": f"Bearer {token}"}
        # An app may be set to require this proof. It also lets a check find a wrong secret.
        self._proof = {"appsecret_proof": hmac.digest(secret.encode(), token.encode(), "sha256").hex()}

    async def read_number(self, fields: Sequence[str], result: type[T]) -> T:
        with safe_to_repeat():
            return await self._call("GET", self._number_id, result, {"fields": ",".join(fields)})

    async def post_message(self, fields: dict[str, Any], result: type[T]) -> T:
        body = {"messaging_product": "whatsapp", **fields}
        return await self._call("POST", f"{self._number_id}/messages", result, json=body)

    async def upload(self, file: File, content_type: str) -> str:
        form = aiohttp.FormData({"messaging_product": "whatsapp", "type": content_type})
        form.add_field("file", io.BytesIO(file.content), filename=file.name, content_type=content_type)
        with safe_to_repeat():
            path = f"{self._number_id}/media"
            return (await self._call("POST", path, _Uploaded, data=form, timeout_s=_UPLOAD_TIMEOUT_S)).id

    async def download(self, media_id: str) -> AsyncIterator[bytes]:
        """A file's URL lasts five minutes, so it is asked for each time."""
        with safe_to_repeat():
            url = (await self._call("GET", quote(media_id, safe=""), _StoredFile)).url
        http, headers = self._context.http, self._authorization
        async for chunk in fetch_file(http, url, domains=_FILE_DOMAINS, api_url=self._url, headers=headers):
            yield chunk

    async def _call(
        self, method: str, path: str, result: type[T], query: dict[str, str] | None = None, **body: Any
    ) -> T:
        url, params = f"{self._url}/{path}", self._proof | (query or {})
        response = await call(self._context.http, method, url, headers=self._authorization, params=params, **body)
        try:
            if response.ok:
                return msgspec.convert(response.json(), result)
            error = msgspec.convert(response.json(), _Refusal).error
        except msgspec.ValidationError:
            if response.ok:
                raise UnknownOutcome(msg("WhatsApp's answer could not be read")) from None
            error = GraphError()
        raise failure_of_call(response, error)
