"""Generated from the OpenAPI document and the MCP tools: each field in turn gets a value that is hard to store."""

import json
from functools import reduce
from operator import getitem
from urllib.parse import quote, urlencode

import pytest

from tests.workspace.board import remote
from tests.workspace.board.surface import NAMES, PUBLIC, example, furnished, operations, references, rows_of

office = remote.office
pytestmark = [pytest.mark.timeout(600), pytest.mark.settings(lease_s=3600, max_triggers_per_session=1000)]

TEXTS = ["a\ud83d", "a\x00b"]
NUMBERS = [1 << 63, -(1 << 63) - 1]
BY_TYPE = {"string": TEXTS, "integer": NUMBERS, "number": [1e308, -1e308, float("nan")]}
TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]


def variants(schema, root, reference, name="", within=()):
    """Values of `schema` that are ordinary but for one awkward leaf. A type that holds itself is entered once."""
    if "$ref" in schema:
        if schema["$ref"] in within:
            return
        within = (*within, schema["$ref"])
        schema = reduce(getitem, schema["$ref"].split("/")[1:], root)
    for choice in schema.get("anyOf") or schema.get("oneOf") or ():
        yield from variants(choice, root, reference, name, within)
    if schema.get("type") == "array":
        yield from ([item] for item in variants(schema.get("items") or {}, root, reference, name, within))
    elif schema.get("type") == "object":
        ordinary = example(schema, root, "", reference)
        for key, field in schema.get("properties", {}).items():
            # A schedule takes only one way to say when.
            others = {k: v for k, v in ordinary.items() if not (k == "in_s" and key in ("at", "every_s", "cron"))}
            yield from (others | {key: value} for value in variants(field, root, reference, key, within))
        if "properties" not in schema:
            yield from ({text: text} for text in TEXTS)
    elif "enum" not in schema:
        yield from BY_TYPE.get(schema.get("type"), ())
        if schema.get("format") == "date-time" or name == "at":
            yield from TIMES


def requests(operation, reference):
    path, query, body = operation.request(reference)
    for parameter in operation.spec.get("parameters", ()):
        name = parameter["name"]
        for value in variants(parameter["schema"], operation.document, reference):
            if parameter["in"] == "query":
                yield path, query | {name: value}, body
            elif parameter["in"] == "path":
                escaped = quote(str(value), errors="surrogatepass")
                yield path.replace(NAMES.get(name, reference), escaped, 1), query, body
    schema = operation.spec.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    yield from ((path, query, value) for value in variants(schema, operation.document, reference))


@pytest.mark.postgres_only
async def test_no_awkward_value_is_a_server_error(office):
    async def send(token, method, path, query, body):
        url = f"{office.url}{path}?{urlencode(query, errors='surrogatepass')}"
        headers = office.headers(token) | {"Accept": "application/json", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body)
        return await office.http.request(method, url, headers=headers, content=content)

    async def way_in(operation):
        """A token that may call it, and a reference to something that it finds."""
        for token in tokens:
            for reference in known:
                status = (await send(token, operation.method, *operation.request(reference))).status_code
                if status in (401, 403):
                    break
                if status != 404:
                    return token, reference
        return tokens[0], known[0]

    # The first turn is about a task, and the second is in a chat.
    async with furnished(office) as tokens, office.turn_of(tokens[1]) as in_chat:
        tokens[2] = in_chat
        known, faults, tried = references(await office.store.read(rows_of, office.workspace_id)), [], 0
        for operation in operations((await office.api(None).request("GET", "/api/openapi.json")).json()):
            is_stream = operation.method == "GET" and operation.path.startswith("/api/events")
            if is_stream or operation.path.startswith((*PUBLIC, "/api/mcp")):
                continue
            takes_values = "requestBody" in operation.spec or any(
                it["in"] == "query" for it in operation.spec.get("parameters", ())
            )
            token, reference = await way_in(operation) if takes_values else (None, known[0])
            token = token or tokens[2 if operation.path.startswith("/api/v1/turn/") else 0]
            for request in requests(operation, reference):
                tried += 1
                if (await send(token, operation.method, *request)).status_code >= 500:
                    faults.append((str(operation), request))

        rpc = {"jsonrpc": "2.0", "id": 1}
        listed = await send(tokens[2], "POST", "/api/mcp", {}, rpc | {"method": "tools/list"})
        for tool in listed.json()["result"]["tools"]:
            for arguments in variants(tool["inputSchema"], tool["inputSchema"], office.project):
                call = rpc | {"method": "tools/call", "params": {"name": tool["name"], "arguments": arguments}}
                call["params"]["arguments"] = arguments | ({"wait": False} if "options" in arguments else {})
                answer = await send(tokens[2], "POST", "/api/mcp", {}, call)
                if answer.status_code >= 500 or "INTERNAL_ERROR" in answer.text:
                    faults.append((tool["name"], arguments))

        reaction = {"key": "eyes", "entry_id": "\ud83d"}
        refused = await send(tokens[2], "POST", "/api/v1/turn/reactions", {}, reaction)
    assert not faults, "\n".join(map(repr, faults))
    assert tried > 500
    assert refused.status_code == 400 and "`entry_id`" in refused.text
