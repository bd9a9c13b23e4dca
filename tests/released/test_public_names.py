"""The names that a release made public are still there: in Python, on the command line, in REST and in MCP."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.processes import cli

pytestmark = pytest.mark.sqlite_only

# Each of these has an upgrade step in the changelog.
REMOVED = {"wakeline.adapters.api.block_parser", "wakeline.adapters.api.CelProgram.run"}
# The release listed this route, but it always refused. It is still served, and no longer listed.
UNLISTED = {"DELETE /api/mcp"}


async def listed_names(python):
    script, libraries = Path(__file__).with_name("list_names.py"), Path(pytest.__file__).parents[1]
    finished = await cli(script, libraries, program=(python,))
    assert finished.status == 0, finished.err
    return set(finished.out.splitlines())


async def test_python_names_commands_and_options_remain(release):
    before, today = await listed_names(release.python), await listed_names(sys.executable)
    assert {"wakeline.agent.Turn.send", "wakeline daemon --url"} <= before
    assert sorted(before - today - REMOVED) == []


def fields(schema, document, seen=()):
    """The dotted paths of a JSON schema's properties."""
    if (ref := schema.get("$ref")) and ref not in seen:
        target = document
        for step in ref.split("/")[1:]:
            target = target[step]
        yield from fields(target, document, (*seen, ref))
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ()), schema.get("items")):
        yield from fields(inner, document, seen) if inner else ()
    for name, inner in schema.get("properties", {}).items():
        yield name
        yield from (f"{name}.{below}" for below in fields(inner, document, seen))


async def served_names(agent):
    """Routes with their parameters and request fields, and MCP tools with their arguments."""
    document = json.loads((await agent.call("GET", "/api/openapi.json")).text)
    names = set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '*', path)}"
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            inputs = [it["name"] for it in operation.get("parameters", ()) if it["in"] != "path"]
            names |= {route, *(f"{route} {name}" for name in (*inputs, *fields(body, document)))}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    listed = await agent.call("POST", "/api/mcp", request, headers={"Accept": "application/json, text/event-stream"})
    for tool in json.loads(listed.text)["result"]["tools"]:
        schema = tool["inputSchema"]
        names |= {f"MCP {tool['name']}", *(f"MCP {tool['name']} {name}" for name in fields(schema, schema))}
    return names


async def test_routes_request_fields_and_mcp_tools_remain(release, agent, http, options, tmp_path):
    settings = options | {"data": tmp_path / "old", "database_url": None}
    url = (await (await release.spawn("serve", **settings)).wait_for(r"listening on (\S+)"))[1]
    admin = Api(http, url, json.loads(await release.out("workspace", "create", "Old", "--json", **settings))["apiKey"])
    admin.checks_answers = False
    before = await served_names(await admin.add_agent())
    assert {"POST /api/v1/schedules cron", "MCP chorus_checkin"} <= before
    assert sorted(before - await served_names(agent) - UNLISTED) == []
