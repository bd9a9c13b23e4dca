"""Calls to the Bot API. The token is part of every URL, so no error may quote one."""

import io
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from wakeline.adapters.api import (
    Context,
    CredentialsRefused,
    File,
    Permanent,
    ProviderError,
    Response,
    Retryable,
    UnknownOutcome,
    call,
    fetch_file,
    msg,
)
from wakeline.adapters.telegram.config import TELEGRAMS_API, TelegramConfig

T = TypeVar("T")


class ChatMigrated(Permanent):
    def __init__(self, message: str, chat_id: int) -> None:
        super().__init__(message)
        self.chat_id = chat_id


class Forbidden(Permanent):
    """The bot is blocked or no longer in the chat, or the chat is deleted."""


class Conflict(Retryable):
    """Another poller, or a webhook, has the bot's updates."""


class _ResponseParameters(msgspec.Struct, frozen=True):
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


class _ResponseBody(msgspec.Struct):
    ok: bool = False
    result: Any = None
    description: str = ""
    parameters: _ResponseParameters = _ResponseParameters()


class _StoredFile(msgspec.Struct):
    file_path: str


class Client:
    def __init__(self, config: TelegramConfig, context: Context) -> None:
        self._context = context
        self._url = config.api_url.rstrip("/")
        self._files_url = (config.files_url or "").rstrip("/")
        self._token = config.bot_token.get_secret_value()

    async def call(self, method: str, fields: Mapping[str, Any], result: type[T], *, timeout_s: float = 30) -> T:
        """A field that is None is left out, and one that is a `File` is uploaded."""
        url = f"{self._url}/bot{self._token}/{method}"
        response = await call(self._context.http, "POST", url, timeout_s=timeout_s, **_body(fields))
        try:
            answer = msgspec.convert(response.json(), _ResponseBody)
            if answer.ok:
                return msgspec.convert(answer.result, result)
        except msgspec.ValidationError:
            answer = _ResponseBody()
        raise self._failure(response, answer)

    async def download(self, file_id: str) -> AsyncIterator[bytes]:
        file = await self.call("getFile", {"file_id": file_id}, _StoredFile)
        if self._files_url:
            url = f"{self._files_url}/{quote(self._in_working_directory(file.file_path), safe='/:')}"
        else:
            url = f"{self._url}/file/bot{self._token}/{quote(file.file_path)}"
        try:
            async for chunk in fetch_file(self._context.http, url, domains=(), api_url=self._files_url or self._url):
                yield chunk
        except Permanent as error:
            if self._url == TELEGRAMS_API:
                raise
            raise Permanent(
                f"{error}. A Bot API server of your own serves no files: "
                "serve its working directory with a web server, and set `files_url` to that"
            ) from None

    def _in_working_directory(self, file_path: str) -> str:
        """The server keeps a bot's files in a folder named after its token. With `--local`, the path is absolute."""
        steps = file_path.split("/") if file_path.startswith("/") else [self._token, *file_path.split("/")]
        # The folder's name has a tilde where the file system forbids a colon.
        start = next((at for at, step in enumerate(steps) if step.replace("~", ":") == self._token), None)
        if start is None or ".." in steps[start:]:
            raise Permanent("The Bot API server names a file outside this bot's folder")
        return "/".join(steps[start:])

    def _failure(self, response: Response, answer: _ResponseBody) -> ProviderError:
        # A proxy in front of the API may echo the path.
        detail = answer.description.replace(self._token.partition(":")[2], "…")[:300]
        if response.ok:
            return UnknownOutcome("Telegram's answer could not be read")
        if answer.parameters.migrate_to_chat_id:
            return ChatMigrated(detail, answer.parameters.migrate_to_chat_id)
        if response.status == 429:
            return Retryable(f"HTTP 429 {detail}", after_s=answer.parameters.retry_after or response.retry_after_s)
        if response.status == 409:
            return Conflict(msg("Something else is taking this bot's updates: {detail}", detail=detail))
        if response.status == 403:
            return Forbidden(str(response.failure(detail)))
        if response.status == 404:
            return CredentialsRefused("Telegram knows no such bot. Check `bot_token` and `api_url`")
        return response.failure(detail)


def _body(fields: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    if not any(isinstance(value, File) for value in given.values()):
        return {"json": given}
    form = aiohttp.FormData()
    for name, value in given.items():
        if isinstance(value, File):
            form.add_field(name, io.BytesIO(value.content), filename=value.name, content_type=value.content_type)
        else:
            form.add_field(name, value if isinstance(value, str) else json.dumps(value))
    return {"data": form}
