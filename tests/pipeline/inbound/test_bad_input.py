"""Bad input gets a clear 4xx or is stored safely, alike on both engines, and fails no neighbour."""

import asyncio
import codecs
import io
import json
import random
import re

import pytest

from tests.fakes.github import FakeGitHub
from tests.fakes.slack import FakeSlack
from tests.fakes.webhook import FakeWebhook
from tests.support.api import about, direct_message, message
from tests.support.replies import attach
from tests.support.worker import texts

SIGNALS = "/api/v1/agents/agent/signals/chat"
NAMES = {"agent_uid": "agent", "adapter_id": "web", "binding_name": "chat"}
ODD, STORED = "a\x00b\ud83dc", "a\ufffdb\ufffdc"
MIB = 1 << 20


def nested(depth):
    return b"[" * depth + b"]" * depth


def encoded(value):
    return json.dumps(value).encode()


def with_data(raw):
    return encoded(message(data="DATA")).replace(b'"DATA"', raw)


def widest(length, seed=0):
    """Four bytes a character, and nothing that PostgreSQL could compress."""
    chance = random.Random(seed)
    return "".join(chr(chance.randrange(0x10000, 0x10FFFF)) for _ in range(length))


@pytest.fixture
async def json_routes(admin, worker):
    """A function for each route that takes JSON. It sends a body as whoever may call that route."""
    await admin.signal(direct_message())
    callers = {"/api/daemon/": worker.agent, "/api/v1/turn/": admin.with_key((await worker.claim())["turnToken"])}

    def sender(method, template):
        caller = next((it for prefix, it in callers.items() if template.startswith(prefix)), admin)
        path = re.sub(r"\{(\w+)\}", lambda name: NAMES.get(name[1], admin.workspace_id), template)
        return lambda body: caller.call(method, path, data=body)

    routes = {
        f"{method} {path}": sender(method.upper(), path)
        for path, operations in (await admin.call("GET", "/api/openapi.json")).json["paths"].items()
        for method, operation in operations.items()
        if "application/json" in operation.get("requestBody", {}).get("content", ())
    }
    assert {"post /api/v1/agents", "post /api/daemon/turn-advance", "post /api/comments"} <= routes.keys()
    return routes


@pytest.mark.sqlite_only
@pytest.mark.settings(max_reply_bytes=MIB)
async def test_every_json_route_names_what_is_wrong_with_a_body(json_routes):
    for name, send in json_routes.items():
        for body, status, words in [
            (b'{"unknown": "', 400, "not valid JSON"),
            (b'{"a": "\xff"}', 400, "."),
            (b'{"a": "\x00"}', 400, "."),
            (b'{"a": %b}' % nested(200_000), 400, "nested too deeply"),
            (b"[1]", 400, "object|dictionary"),
            (b" " * MIB + b"{}", 413, "WAKELINE_MAX_(BODY|REPLY)_BYTES"),
        ]:
            answer = await send(io.BytesIO(body))
            assert answer.status == status, (name, body[:20], answer.text)
            assert re.search(words, answer.error["message"]), (name, body[:20], answer.text)


@pytest.mark.sqlite_only
async def test_every_json_route_reads_past_a_byte_order_mark(admin, json_routes):
    for name, send in json_routes.items():
        plain, marked = [await send(start + b"{}\r\n") for start in (b"", codecs.BOM_UTF8)]
        assert (marked.status, marked.json.get("error")) == (plain.status, plain.json.get("error")), name
    assert (await admin.call("POST", SIGNALS, data=codecs.BOM_UTF8 + encoded(message()))).data["status"] == "accepted"
    assert (await admin.call("POST", "/api/v1/agents", data=codecs.BOM_UTF8 + b'{"uid": "b"}')).status == 200


@pytest.mark.sqlite_only
async def test_a_body_of_unstated_length_is_bounded_too(admin, agent):
    async def chunks():
        for _ in range(17):
            yield b" " * (MIB // 16)

    for path in (SIGNALS, "/api/v1/agents"):
        assert (await admin.call("POST", path, data=chunks())).status == 413


async def test_bad_facts_fail_no_neighbour(admin, worker):
    no_author = message()
    del no_author["entry"]["author"]
    refused = {
        b"{": "not valid JSON",
        with_data(nested(200_000)): "nested too deeply",
        with_data(b"1e999"): "entry.data",
        encoded(message("\ud83d")): "not valid JSON",
        encoded(message() | {"kind": "poke"}): "kind",
        encoded(no_author): "entry.author",
        encoded(message(id="x" * 513)): "entry.id",
        encoded(message(channel="")): "channel.id",
        encoded(message(provider_time="2027-01-02T10:00:00")): "provider_time",
        encoded(message(attachments=[{"name": "a", "ref": "r"}] * 51)): "attachments",
        encoded(about("reaction", "m", reaction={"key": widest(512), "actor_id": "u", "op": "add"})): "reaction.key",
    }
    kept = [
        with_data(nested(400)),
        with_data(b"1" + b"0" * 400),
        with_data(encoded({"\x00": ["\x00"]})),
        encoded(message(provider_time="9999-12-31T23:59:59-12:00")),
        encoded(message(provider_time="0001-01-01T00:00:00+12:00")),
        encoded(message("x" * (MIB - 1000))),
    ]
    bodies = [body for odd in (*refused, *kept) for body in (odd, encoded(message()))]
    answers = await asyncio.gather(*(admin.call("POST", SIGNALS, data=io.BytesIO(body)) for body in bodies))
    for body, answer in zip(bodies, answers, strict=True):
        if body in refused:
            assert (answer.status, refused[body] in answer.error["message"]) == (400, True), answer.text
        else:
            assert answer.data["status"] == "accepted"
    [channel] = (await admin.get("/api/v1/channels"))["channels"]
    accepted = len(bodies) - len(refused)
    assert len((await admin.get(f"/api/v1/channels/{channel['uuid']}/entries"))["entries"]) == accepted
    for _ in range(accepted):
        await worker.answer()


@pytest.mark.parametrize("odd", ["a\x00b", widest(512)], ids=["nul", "widest"])
async def test_odd_text_in_every_field_goes_the_whole_way(admin, worker, mirrored, odd):
    stored = odd.replace("\x00", "\ufffd")
    author = {"id": odd, "name": odd, "trusted": False}
    fact = message(odd, channel=odd, event_id=odd, id=odd, thread_id=odd, event=odd, data={odd: odd}, author=author)
    assert [(await admin.signal(fact))["status"] for _ in range(2)] == ["held", "duplicate"]
    [sender] = (await admin.get("/api/v1/senders"))["senders"]
    await admin.post(f"/api/v1/senders/{sender['uuid']}/approve")
    reaction = {"key": odd[::-1][:128], "actor_id": odd, "op": "add"}
    assert (await admin.signal(about("reaction", odd, channel=odd, reaction=reaction)))["status"] == "recorded"
    claimed = await worker.claim()
    assert texts(claimed) == [stored]
    await worker.finish(claimed, odd, backendSessionId=odd, usage={odd: odd}, detail=odd)
    assert [(row["text"], row["thread_id"]) for row in await admin.outbox(1)] == [(stored, stored)]
    assert (await admin.signal(about("entry_removed", odd, channel=odd)))["status"] == "accepted"
    assert [entry["own"] for entry in await mirrored()] == [True]


async def test_odd_text_in_names_paths_and_queries_is_no_server_error(admin, worker):
    assert (await admin.add_user("a\x00b")).uuid
    assert (await admin.get("/api/v1/users"))["users"][0]["name"] == "a\ufffdb"
    binding = "/api/v1/agents/agent/signal-bindings/chat"
    for odd in ("\x00", "\ud83d"):
        for method, path, body in [
            ("POST", "/api/v1/agents", {"uid": odd}),
            ("POST", "/api/v1/agents", {"uid": "b", odd: odd}),
            ("POST", "/api/v1/users", {"name": odd, "email": f"{odd}@example.com"}),
            ("POST", "/api/v1/keys", {"label": odd, "agent_uid": odd}),
            ("POST", "/api/v1/agents/agent/messages", {"text": odd, "id": odd, "conversation": odd}),
            ("PATCH", binding, {"approvers": [odd], "standing_orders": {odd: odd}}),
            ("PATCH", binding, {"config": {"api_url": odd}}),
            ("PATCH", binding, {"config_ref": odd}),
            ("PATCH", binding, {"filters": {"cel": f'signal.entry.text != "{odd}"'}}),
        ]:
            assert (await admin.call(method, path, body)).status in (200, 400, 404), (path, body)
    for odd in ("%00", "%ED%A0%BD", "%FF", "x" * 5000):
        for path in ("turns/{}", "trace/{}", "channels/{}/entries", "turns?agent={}", "trace?status={}&binding={}"):
            assert (await admin.call("GET", f"/api/v1/{path}".replace("{}", odd))).status in (200, 404)
        assert (await admin.call("GET", f"/api/v1/outbox?cursor={odd}")).status == 200
        assert (await admin.call("POST", f"/webhooks/v1/webhook/{odd}/events")).status == 404
    assert (await admin.signal(message()))["status"] == "accepted"


@pytest.mark.parametrize("kind", [FakeSlack, FakeGitHub, FakeWebhook])
async def test_a_door_stores_odd_text_and_refuses_forgeries_side_by_side(admin, worker, kind):
    async with kind() as fake:
        await attach(admin, fake)
        *_, forged = await asyncio.gather(fake.say(ODD), fake.say("plain"), fake.forge("forged"))
        assert forged == 401
        assert (
            await admin.call("POST", fake.webhook_urls["events"], data=io.BytesIO(b" " * (25 * MIB + 1)))
        ).status == 413
        assert sorted(text.removeprefix("@agent ") for text in texts(await worker.claim())) == [STORED, "plain"]


@pytest.mark.sqlite_only
async def test_a_bad_filter_is_refused_and_the_old_one_stays(admin, agent):
    await admin.bind(filters={"cel": "false"})
    for source in ("(" * 2000 + "true" + ")" * 2000, "true || " * 600 + "true", "signal.", "\x00", 1):
        refused = await admin.call("PATCH", "/api/v1/agents/agent/signal-bindings/chat", {"filters": {"cel": source}})
        assert (refused.status, "filters.cel" in refused.error["message"]) == (400, True)
    assert (await admin.signal(message()))["status"] == "filtered"


@pytest.mark.settings(max_pending_turns=3)
async def test_a_refusal_inside_a_batch_fails_no_neighbour(admin, agent):
    await admin.add_agent("helper")
    await admin.bind(agent="helper")
    for _ in range(3):
        await admin.signal(message())
    press = {"id": "own", "actor_id": "u", "trusted": True}
    full = [admin.call("POST", SIGNALS, fact) for fact in (message(), about("action", "m", action=press))]
    others = [admin.signal(message(), agent="helper") for _ in range(3)]
    answers = await asyncio.gather(others[0], full[0], others[1], full[1], others[2])
    assert [it["status"] for it in answers[::2]] == ["accepted"] * 3
    assert [it.status for it in answers[1::2]] == [429, 429]


@pytest.mark.sqlite_only
async def test_null_in_an_optional_field_of_a_fact_is_as_if_left_out(admin, worker):
    data = {"entry": {"kept": None}}
    fact = direct_message(addressed=None, attachments=None, data=data, author={"name": None, "bot": None})
    assert (await admin.signal(fact))["status"] == "accepted"
    assert (await worker.claim())["events"][0]["data"]["entry"]["data"] == data
    assert (await admin.signal(message(author={"trusted": None})))["status"] == "held"
    press = about("action", "m1", action={"id": "button", "actor_id": "u2", "value": None, "trusted": None})
    assert (await admin.signal(press))["status"] == "held"
    assert "`id`" in (await admin.call("POST", SIGNALS, message(id=None))).error["message"]


@pytest.mark.sqlite_only
@pytest.mark.settings(max_large_body_bytes=2 * MIB)
async def test_the_limit_on_a_github_event_is_a_setting_that_its_refusal_names(admin, agent):
    async with FakeGitHub() as fake:
        await attach(admin, fake)
        fits, larger = [
            await admin.call("POST", fake.webhook_urls["events"], data=io.BytesIO(b" " * size))
            for size in (2 * MIB, 2 * MIB + 1)
        ]
    assert (fits.status, larger.status) == (401, 413)
    assert "WAKELINE_MAX_LARGE_BODY_BYTES" in larger.text
