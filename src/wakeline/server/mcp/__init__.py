"""MCP at `/api/mcp`. The SDK takes long to import, so it is loaded by the first call."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wakeline.errors import Forbidden
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.server.api.services import Services


@asynccontextmanager
async def serve_mcp(services: Services) -> AsyncIterator[list[DirectRoute]]:
    loading: asyncio.Task[None] | None = None
    loaded = asyncio.get_running_loop().create_future()
    closing = asyncio.Event()

    # The SDK's task group must be entered and left by one task, which no request's task can be.
    async def host() -> None:
        try:
            sdk = await asyncio.to_thread(importlib.import_module, "wakeline.server.mcp.server")
        except Exception as error:
            loaded.set_exception(error)
            return
        async with sdk.running(services) as answer:
            loaded.set_result(answer)
            await closing.wait()

    async def mcp(call: Call) -> None:
        """MCP over stateless Streamable HTTP, with an agent's key or a turn token. Only POST is served."""
        nonlocal loading
        caller = await call.caller()
        if caller.type != "agent":
            raise Forbidden("MCP needs an agent's key or a turn token; people use the REST API")
        loading = loading or asyncio.create_task(host())
        await (await asyncio.shield(loaded))(call, caller)

    try:
        yield [DirectRoute(method, "/api/mcp", mcp) for method in ("POST", "GET", "DELETE")]
    finally:
        closing.set()
        if loading:
            await loading
