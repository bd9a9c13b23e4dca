"""Turn tools: what an agent can do during a turn.

Each tool is one function under `@turn_tool`, in any module of this package. REST, MCP, `wakeline turn`, the Python API
and `FakeTurn` are all derived from it. See docs/how-to/add-a-turn-tool.md.
"""
