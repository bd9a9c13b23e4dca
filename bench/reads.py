"""Times every list route, every MCP tool that needs no argument, and one console page of each kind."""

import json
import re
import statistics
import time
from functools import partial
from urllib.parse import urlsplit

_REPEATS = 15
_NOT_LISTS = ("/api/events", "/api/daemon", "/api/v1/turn/", "/api/mcp")
_FILTERED = (
    "turns?status=dead",
    "turns?status=pending",
    "turns?agent=backlog",
    "turns?agent=backlog&status=dead",
    "trace?status=filtered",
    "trace?agent=backlog",
    "trace?agent=backlog&status=filtered",
)
_UUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"
# Not those of the agents that other measures add, whose names differ from run to run.
_LINK = r'<a [^>]*href="(/(?!\w+/agent-)[\w/-]+(?:\?status=\w+)?)"'


def read_times(server):
    """The median ms of each, by name."""
    reads = {**_routes(server), **_tools(server), **_pages(server)}
    return {name: _median_ms(name, read) for name, read in reads.items()}


def _median_ms(name, read):
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        response, _ = read()
        times.append(time.perf_counter() - started)
        assert response.status == 200, (name, response.status)
    return statistics.median(times) * 1000


def _routes(server):
    documented = json.loads(server.fetch("GET", "/api/openapi.json")[1])["paths"]
    paths = {
        path: path
        for path, operations in documented.items()
        if "get" in operations
        and path.startswith("/api/")
        and not path.startswith(_NOT_LISTS)
        and not any(parameter["required"] for parameter in operations["get"].get("parameters", ()))
    }
    for query in _FILTERED:
        paths[f"/api/v1/{query}"] = f"/api/v1/{query}"
    channel = server.call("GET", "/api/v1/channels?limit=1")["channels"][0]["uuid"]
    paths["/api/v1/channels/{uuid}/entries?limit=1"] = f"/api/v1/channels/{channel}/entries?limit=1"
    return {name: partial(server.fetch, "GET", path) for name, path in paths.items()}


def _tools(server):
    key = server.call("POST", "/api/v1/keys", {"agent_uid": "backlog"})["api_key"]
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}

    def ask(method, **params):
        return server.fetch(
            "POST", "/api/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers
        )

    tools = json.loads(ask("tools/list")[1])["result"]["tools"]
    names = [tool["name"] for tool in tools if not tool["inputSchema"].get("required") and "mark" not in tool["name"]]
    return {f"MCP {name}": partial(ask, "tools/call", name=name, arguments={}) for name in names}


def _pages(server):
    link = re.search(r"http\S+", server.installation.cli("sign-in-link").decode())[0]
    response, _ = server.fetch("GET", urlsplit(link).path, headers={"Accept": "text/html"})
    headers = {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}
    reads, paths = {}, ["/overview"]
    for path in paths:
        name = f"page {re.sub(_UUID, '{uuid}', path)}"
        if name not in reads:
            reads[name] = partial(server.fetch, "GET", path, headers=headers)
            paths += re.findall(_LINK, reads[name]()[1].decode())
    paths = (f"/trace?status={status}" for status in ("accepted", "recorded", "filtered"))
    return reads | {f"page {path}": partial(server.fetch, "GET", path, headers=headers) for path in paths}
