"""MCP at `/api/mcp`. The SDK takes long to import, so it is loaded by the first call."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from wakeline.errors import Forbidden
from wakeline.server.api.direct import Answer, Call, DirectRoute
from wakeline.server.api.envelope import Failure
from wakeline.server.api.services import Services

# The MCP specification defines these messages, and the SDK writes them.
_RPC_ANSWER = Answer("200", "application/json", dict[str, Any])
_REFUSAL = Answer("4XX", "application/json", Failure | dict[str, Any])


@asynccontextmanager
async def serve_mcp(services: Services) -> AsyncIterator[list[DirectRoute]]:
    loading: asyncio.Task[None] | None = None
    loaded = asyncio.get_running_loop().create_future()
    closing = asyncio.Event()

    # The SDK's task group must be entered and left by the same task, so it gets a task of its own.
    async def host() -> None:
        try:
            sdk = await asyncio.to_thread(importlib.import_module, "wakeline.server.mcp.server")
        except Exception as error:
            loaded.set_exception(error)
            return
        async with sdk.running(services) as answer:
            loaded.set_result(answer)
            await closing.wait()

    async def call_mcp(call: Call) -> None:
        """MCP over stateless Streamable HTTP, with an agent's key or a turn token. The body is a JSON-RPC message."""
        nonlocal loading
        caller = await call.caller()
        if caller.type != "agent":
            raise Forbidden("MCP needs an agent's key or a turn token; people use the REST API")
        loading = loading or asyncio.create_task(host())
        await (await asyncio.shield(loaded))(call, caller)

    async def listen_to_mcp(call: Call) -> None:
        """The stream that MCP clients open for a server's own messages. Wakeline sends none."""
        await call_mcp(call)

    try:
        yield [
            DirectRoute("POST", "/api/mcp", call_mcp, answers=(_RPC_ANSWER, Answer("202"), _REFUSAL)),
            DirectRoute("GET", "/api/mcp", listen_to_mcp, answers=(Answer("200", "text/event-stream"), _REFUSAL)),
            # The SDK always refuses DELETE, because a stateless server has no session to end.
            DirectRoute("DELETE", "/api/mcp", call_mcp, documented=False),
        ]
    finally:
        closing.set()
        if loading:
            await loading
