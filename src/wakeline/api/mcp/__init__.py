"""MCP at `/api/mcp`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wakeline.api.direct import DirectRoute
from wakeline.api.services import Services


@asynccontextmanager
async def serve_mcp(services: Services) -> AsyncIterator[list[DirectRoute]]:
    yield []
