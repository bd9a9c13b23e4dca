"""A loopback server through which agent programs reach the gateway.

A program keeps the environment and the MCP header that it started with, but a turn token works for one turn. So each
program gets a relay token of its own, and the relay replaces it with the token of the turn that the program is running.
"""

import contextlib
import secrets
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from wakeline.agent.client import Client, GatewayError
from wakeline.common.http_client import failure_cause, open_session
from wakeline.wire import json
from wakeline.wire.daemon import TOOLS_PREVIEW_HEADER

MCP_PATH = "/api/mcp"
_HANDSHAKE_METHODS = ("server/discover", "initialize", "notifications/initialized", "ping", "tools/list")
_NOT_FORWARDED = {"authorization", "connection", "cookie", "expect", "host", "keep-alive", "transfer-encoding"}
# There is no read timeout, because an MCP tool may wait for a person.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10)


@dataclass
class Access:
    """One program's way to the gateway."""

    url: str
    token: str
    board_access: bool
    turn_token: str | None = None
    """None between turns."""


class Relay:
    def __init__(self, gateway: Client, http: aiohttp.ClientSession) -> None:
        self._gateway = gateway
        self._http = http
        self._url = ""
        self._by_token: dict[str, Access] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def running(cls, gateway: Client) -> AsyncIterator["Relay"]:
        async with open_session(
            timeout=_TIMEOUT,
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding", "Content-Type"],
        ) as http:
            relay = cls(gateway, http)
            server = web.Server(relay._handle, handler_cancellation=True, access_log=None, auto_decompress=False)
            runner = web.ServerRunner(server, shutdown_timeout=0.1)
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                relay._url = f"http://127.0.0.1:{runner.addresses[0][1]}"
                yield relay
            finally:
                await runner.cleanup()

    @contextlib.contextmanager
    def admit(self, *, board_access: bool) -> Iterator[Access]:
        access = Access(self._url, f"relay_{secrets.token_urlsafe(32)}", board_access)
        self._by_token[access.token] = access
        try:
            yield access
        finally:
            del self._by_token[access.token]

    async def load_tools(self) -> None:
        """The gateway loads its MCP server at the first request, which would otherwise delay the first turn."""
        ping, accept = {"jsonrpc": "2.0", "id": 1, "method": "ping"}, {"Accept": "application/json, text/event-stream"}
        with contextlib.suppress(GatewayError):
            async with self._gateway.open("POST", MCP_PATH, json=ping, headers=accept):
                pass

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        access = self._by_token.get(request.headers.get("Authorization", "").partition(" ")[2].strip())
        if access and request.path == MCP_PATH and request.method != "POST":
            return web.Response(status=405)  # The gateway sends no messages of its own, so no stream is held open.
        headers = _forwarded(request.headers)
        if access and access.turn_token:
            headers["authorization"] = f"Bearer {access.turn_token}"
            return await self._forward(
                request, request.raw_path, headers, request.content if request.body_exists else None
            )
        if access and request.path == MCP_PATH and (handshake := _handshake(await request.read())):
            # A spare lists its tools before it has a turn. The gateway runs no tool for a request with this header.
            headers[TOOLS_PREVIEW_HEADER] = "board" if access.board_access else "turn"
            headers["authorization"] = f"Bearer {self._gateway.token}"
            headers["content-length"] = str(len(handshake))
            return await self._forward(request, MCP_PATH, headers, handshake)
        return _refusal(401, "UNAUTHORIZED", "Authentication required")

    async def _forward(
        self, request: web.BaseRequest, path: str, headers: dict[str, str], body: object
    ) -> web.StreamResponse:
        if not path.startswith("/api/"):
            return _refusal(404, "NOT_FOUND", "A turn reaches only the routes under /api/")
        url = URL(self._gateway.url + path, encoded=True)
        try:
            answer = await self._http.request(request.method, url, headers=headers, data=body, allow_redirects=False)
        except (aiohttp.ClientError, TimeoutError) as error:
            message = f"No answer from the gateway at {self._gateway.url} ({failure_cause(error)})"
            return _refusal(503, "UNREACHABLE", message)
        async with answer:
            response = web.StreamResponse(status=answer.status, headers=_forwarded(answer.headers))
            try:
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            except (aiohttp.ClientError, ConnectionError):
                if request.transport:  # Otherwise the part that was sent could pass for the whole answer.
                    request.transport.abort()
            return response


def _forwarded(headers: Any) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _NOT_FORWARDED}


def _handshake(body: bytes) -> bytes | None:
    """The message, if it is part of MCP's handshake. It is encoded again so that the gateway reads the same method."""
    try:
        message = msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
    return json.encode(message) if message.get("method") in _HANDSHAKE_METHODS else None


def _refusal(status: int, code: str, message: str) -> web.Response:
    return web.json_response({"success": False, "error": {"code": code, "message": message}}, status=status)
