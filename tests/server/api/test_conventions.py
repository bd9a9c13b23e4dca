"""What holds for every route, as a client that knows only the conventions would try it."""

import re

import pytest

pytestmark = pytest.mark.sqlite_only

UNREADABLE = {"not valid JSON": b"{bad", "UTF-8": b'"\xff"', "nested too deeply": b"[" * 100_000}


async def operations(admin):
    """Each as its method, its path and its description."""
    paths = (await admin.call("GET", "/api/openapi.json")).json["paths"]
    return [
        (method.upper(), path, it) for path in paths if path.startswith("/api/") for method, it in paths[path].items()
    ]


async def test_a_stranger_hears_401_whatever_the_body(admin):
    stranger = admin.with_key(None)
    paths = [(method, path) for method, path, it in await operations(admin) if "requestBody" in it]
    assert ("POST", "/api/notifications/read-all") in paths
    for method, path in paths:
        for body in UNREADABLE.values():
            answer = await stranger.call(method, re.sub(r"\{\w+\}", "x", path), data=body)
            assert (answer.status, answer.error["message"]) == (401, "Authentication required"), path


@pytest.mark.parametrize("cause", list(UNREADABLE))
async def test_a_caller_hears_why_a_body_is_unreadable(admin, cause):
    answer = await admin.call("POST", "/api/projects", data=UNREADABLE[cause])
    assert answer.status == 400
    assert cause in answer.error["message"]


async def test_a_blank_parameter_is_as_if_left_out(admin, agent):
    tried = set()
    for method, path, operation in await operations(admin):
        optional = [it["name"] for it in operation.get("parameters", ()) if not it["required"]]
        if method == "GET" and optional and "{" not in path and not path.startswith("/api/events"):
            blank = await admin.call("GET", path, params=dict.fromkeys(optional, ""))
            assert blank.text == (await admin.call("GET", path)).text, path
            tried.add(path)
    assert {"/api/notifications", "/api/v1/turns", "/api/v1/outbox"} <= tried


async def test_adapters_are_paged_like_any_list(admin):
    whole = await admin.get("/api/v1/signal-adapters")
    first = await admin.get("/api/v1/signal-adapters", limit=3)
    rest = await admin.get("/api/v1/signal-adapters", cursor=first["next_cursor"])
    assert len(first["signal_adapters"]) == 3
    assert first["signal_adapters"] + rest["signal_adapters"] == whole["signal_adapters"]
    assert (whole["next_cursor"], rest["next_cursor"]) == (None, None)


@pytest.mark.parametrize("request_line", ["POST /webhooks/v1/x", "POST /webhooks/v1/a/b/c/", "GET /webhooks/v1/a/b/c"])
async def test_nothing_under_webhooks_uses_the_envelope(admin, request_line):
    answer = await admin.call(*request_line.split())
    assert (answer.status, answer.text) == (404, "Not found")
