"""The tools that only a turn token is offered."""

from wakeline.api.mcp.tool import Tool

TOOLS: list[Tool] = []
