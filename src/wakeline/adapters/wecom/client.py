"""Makes requests on WeCom's socket, matches each to its answer, and queues the callbacks that arrive between them."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

import aiohttp

from wakeline.adapters.api import (
    BadRequest,
    CredentialsRefused,
    DraftExpired,
    Link,
    Permanent,
    ProviderError,
    Retryable,
    UnknownOutcome,
    messages,
    open_socket,
    parse_frame,
    safe_to_repeat,
    shaped,
)
from wakeline.adapters.wecom.config import WeComConfig
from wakeline.adapters.wecom.payloads import Frame

_ANSWER_TIMEOUT_S = 15
_MAX_QUEUED_CALLBACKS = 1000
_BAD_CREDENTIALS = 853000
_NOT_SUBSCRIBED = 846609
_STREAM_EXPIRED = 846608
_STALE_REQUEST = 846605
_BUSY = -1
_RATE_LIMITED = frozenset({846607, 45009})
# WeCom counts messages by the minute, and names no wait.
_RATE_LIMIT_WAIT_S = 20


class StaleRequest(Permanent):
    """The callback can no longer be answered, as after a reconnect."""


def _failure(answer: Frame) -> ProviderError:
    code, detail = answer.errcode, f"WeCom error {answer.errcode}: {answer.errmsg[:400]}"
    if code == _BAD_CREDENTIALS:
        return CredentialsRefused(f"Check bot_id and secret. {detail}")
    if code in _RATE_LIMITED:
        return Retryable(detail, after_s=_RATE_LIMIT_WAIT_S)
    if code in (_NOT_SUBSCRIBED, _BUSY):
        return Retryable(detail)
    if code == _STREAM_EXPIRED:
        return DraftExpired(detail)
    return StaleRequest(detail) if code == _STALE_REQUEST else Permanent(detail)


class Client:
    """One connection."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._answers: dict[str, asyncio.Future[Frame | None]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._callbacks: asyncio.Queue[Frame | None] = asyncio.Queue()
        self.is_open = True

    async def request(self, command: str, body: object = None, *, answering: str | None = None) -> Any:
        """Returns the answer's body. Answers are told apart only by id, so requests with the same one take turns."""
        request_id = answering or f"{command}_{secrets.token_hex(12)}"
        frame = {"cmd": command, "headers": {"req_id": request_id}, **({"body": body} if body else {})}
        async with self._turns.setdefault(request_id, asyncio.Lock()):
            answer = await self._exchange(request_id, frame)
        if answer.errcode == _NOT_SUBSCRIBED:
            # The socket is open, but WeCom has forgotten it. Only a new one helps.
            await self._close()
        if answer.errcode:
            raise _failure(answer)
        return answer.body

    async def next_callback(self) -> Frame | None:
        """None once the connection has ended and all that it brought has been taken."""
        return await self._callbacks.get()

    async def read(self, link: Link) -> None:
        try:
            with suppress(Retryable, ConnectionError, aiohttp.ClientError):
                async for data in messages(self._socket, link):
                    with suppress(BadRequest):
                        self._take(shaped(parse_frame(data), Frame))
                    if self._callbacks.qsize() > _MAX_QUEUED_CALLBACKS:
                        return
        finally:
            self.is_open = False
            self._callbacks.put_nowait(None)
            for request_id in list(self._answers):
                self._answers.pop(request_id).set_result(None)

    def _take(self, frame: Frame) -> None:
        if frame.cmd in ("aibot_msg_callback", "aibot_event_callback"):
            self._callbacks.put_nowait(frame)
        elif waiting := self._answers.pop(frame.headers.req_id, None):
            waiting.set_result(frame)

    async def _exchange(self, request_id: str, frame: object) -> Frame:
        answer: Frame | None = None
        try:
            async with asyncio.timeout(_ANSWER_TIMEOUT_S):
                # A cancelled request's answer is still to come, and must not be taken for this one's.
                if earlier := self._answers.get(request_id):
                    await asyncio.shield(earlier)
                if not self.is_open:
                    raise Retryable("The connection to WeCom has closed")
                waiting = self._answers[request_id] = asyncio.get_running_loop().create_future()
                await self._socket.send_str(json.dumps(frame, ensure_ascii=False).encode(errors="replace").decode())
                answer = await asyncio.shield(waiting)
        except (TimeoutError, ConnectionError, aiohttp.ClientError):
            await self._close()
        if answer is None:
            raise UnknownOutcome("WeCom did not answer")
        return answer

    async def _close(self) -> None:
        self.is_open = False
        await self._socket.close()


@asynccontextmanager
async def subscribed(http: aiohttp.ClientSession, config: WeComConfig, link: Link) -> AsyncIterator[Client]:
    """Connects as the bot, which ends any other connection that it has."""
    async with open_socket(http, config.socket_url) as socket:
        client = Client(socket)
        reading = asyncio.create_task(client.read(link))
        try:
            with safe_to_repeat():
                credentials = {"bot_id": config.bot_id, "secret": config.secret.get_secret_value()}
                await client.request("aibot_subscribe", credentials)
            yield client
        finally:
            reading.cancel()
            await asyncio.wait([reading])
