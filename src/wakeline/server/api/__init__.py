"""REST, streams, doors and MCP. Thin: the rules live in the operations that they call."""
