"""What an agent can do from a turn. REST and MCP both call these operations."""
