"""Calls the homeserver, and classifies its errors."""

import re
from collections.abc import AsyncIterator
from typing import Any, TypeVar
from urllib.parse import quote

from yarl import URL

from wakeline.adapters.api import (
    AnswerTooLarge,
    BadRequest,
    Context,
    CredentialsRefused,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    UnknownOutcome,
    call,
    fetch_file,
    shaped,
)
from wakeline.adapters.matrix.config import MatrixConfig
from wakeline.adapters.matrix.payloads import Identity, Page, object_at, text_at

T = TypeVar("T")

_MEDIA = re.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", re.ASCII)
_LONGEST_ID = 255
_BAD_CREDENTIALS = frozenset({"M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_DEACTIVATED", "M_USER_LOCKED"})


class Refused(Permanent):
    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class TooMuch(Retryable):
    """The answer to a read was too large."""


def path(*segments: str, api: str = "client/v3") -> str:
    """Ids come from other people, so each is escaped to stay one segment."""
    if any(segment in (".", "..") or len(segment) > _LONGEST_ID for segment in segments):
        raise Refused("That is not an id", 404, "M_NOT_FOUND")
    return "/".join(["/_matrix", api, *(quote(segment, safe="") for segment in segments)])


class Client:
    def __init__(self, config: MatrixConfig, context: Context) -> None:
        self._base = (config.api_url or config.homeserver).rstrip("/")
        self._headers = {"Authorization": f"Bearer {config.access_token.get_secret_value()}"}
        self._context = context
        self._identity: Identity | None = None

    async def me(self) -> Identity:
        if self._identity is None:
            self._identity = await self.get(path("account", "whoami"), Identity)
        return self._identity

    async def get(self, where: str, shape: type[T], *, timeout_s: float = 30, **query: str | int | None) -> T:
        params = {name.rstrip("_"): value for name, value in query.items() if value is not None}
        return await self.prepare("GET", where, shape, params=params, timeout_s=timeout_s)

    async def page(self, where: str, *, limit: int, **query: str | None) -> Page:
        """Anyone in a room can make its events too large to read together, so a smaller page is then asked for."""
        try:
            return await self.get(where, Page, limit=limit, timeout_s=30, **query)
        except TooMuch:
            if limit == 1:
                raise
            return await self.page(where, limit=max(limit // 4, 1), **query)

    async def prepare(self, method: str, where: str, shape: type[T], **options: Any) -> T:
        """A call that shows nobody anything, and so may be repeated."""
        try:
            return await self.call(method, where, shape, **options)
        except UnknownOutcome as error:
            raise (TooMuch if isinstance(error, AnswerTooLarge) else Retryable)(str(error)) from None

    async def call(self, method: str, where: str, shape: type[T], *, content_type: str = "", **options: Any) -> T:
        headers = self._headers | ({"Content-Type": content_type} if content_type else {})
        response = await call(self._context.http, method, self._base + where, headers=headers, **options)
        if not response.ok:
            raise _failure(response)
        try:
            return shaped(response.json(), shape)
        except BadRequest:
            raise UnknownOutcome("The answer is not that of a Matrix homeserver; check `homeserver`") from None

    def download(self, address: str) -> AsyncIterator[bytes]:
        found = _MEDIA.fullmatch(address)
        if found is None:
            raise Permanent("The file is not in Matrix's media repository")
        url, host = self._base + path("media", "download", *found.groups(), api="client/v1"), URL(self._base).host
        return fetch_file(self._context.http, url, domains=[host or ""], api_url=self._base, headers=self._headers)


def _failure(response: Response) -> ProviderError:
    body = object_at(response.json())
    code = text_at(body, "errcode")
    usual = response.failure(f"{code} {text_at(body, 'error')[:200]}".strip())
    if code in _BAD_CREDENTIALS:
        return CredentialsRefused(str(usual))
    if isinstance(usual, Retryable) and isinstance(wait_ms := body.get("retry_after_ms"), int):
        usual.after_s = max(wait_ms, 0) / 1000
    # Any other 401 asks for the password before one call, and says nothing against the token.
    return Refused(str(usual), response.status, code) if isinstance(usual, Permanent | CredentialsRefused) else usual
