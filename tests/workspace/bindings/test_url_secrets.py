"""A secret inside a URL is shown nowhere, and survives being saved again in its hidden form."""

import json

import pytest
from aiohttp import web

from tests.fakes.webhook import SECRET
from tests.support.processes import cli
from tests.support.replies import reply
from tests.support.serving import serving
from wakeline.errors import BadRequest
from wakeline.store.dialects import Postgres
from wakeline.workspace.bindings.url_secrets import masked, unmasked

pytestmark = pytest.mark.sqlite_only

BINDING = "/api/v1/agents/agent/signal-bindings/provider"
REAL = "https://user:PASSWORD@example.test/hook?token=TOKEN"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (REAL, "https://***@example.test/hook?***"),
        ("https://hooks.slack.com/services/T0/B0/abc", "https://hooks.slack.com/services/***"),
        ("https://discord.com/api/webhooks/1/abc", "https://discord.com/api/webhooks/***"),
        ("https://api.telegram.org/bot1:abc/sendMessage?chat_id=1", "https://api.telegram.org/***?***"),
        ("http://[::1]:8123/api/webhook/plain", "http://[::1]:8123/api/webhook/***"),
        ("HTTPS://example.test/my-secret-topic#key", "HTTPS://example.test/***#***"),
        ("https://user:p@ss@example.test", "https://***@example.test"),
        ("https://user:pa/ss@example.test/", "https://***"),
        ("user:password@example.test/api", "***@example.test/api"),
        ("https://discord.com/api/v10", "https://discord.com/api/v10"),
        ("http://127.0.0.1:9000/hook/", "http://127.0.0.1:9000/hook/"),
        ("", ""),
    ],
)
def test_what_is_hidden_comes_back(url, shown):
    config, hidden = {"api_url": url, "id": "body.a ? b : c"}, {"api_url": shown, "id": "body.a ? b : c"}
    assert masked(config) == hidden
    assert unmasked(hidden, config) == config


def test_urls_are_found_in_any_field_of_any_adapter():
    config = {"targets": [REAL, "redis://:PASSWORD@example.test"], "more": {"sink": REAL}}
    assert "PASSWORD" not in json.dumps(masked(config))
    assert unmasked({"targets": masked(config)["targets"][1:]}, config) == {"targets": config["targets"][1:]}


def test_a_part_can_be_edited_while_the_others_stay_hidden():
    edited = unmasked({"url": "https://***@example.test/replies?***"}, {"url": REAL})
    assert edited == {"url": REAL.replace("/hook", "/replies")}


@pytest.mark.parametrize(
    "url", ["https://***@other.test/hook?***", "http://***@example.test/hook", "https://example.test/hook?***&a=1"]
)
def test_a_hidden_part_is_neither_moved_nor_saved_as_stars(url):
    with pytest.raises(BadRequest, match="in full"):
        unmasked({"url": url}, {"url": REAL})


async def test_a_reply_url_is_hidden_everywhere_and_still_works(server, admin, worker, options):
    async with serving(lambda _: web.Response(status=400)) as receiver:
        url = receiver.url.replace("//", "//user:PASSWORD@") + "/hook/PATHPART?token=QUERYPART"
        saved = await admin.bind("webhook", "provider", config={"secret": SECRET, "reply_url": url})
        await admin.patch(BINDING, {"config": saved["config"]})
        await admin.bind("webhook", "provider", config=saved["config"] | {"secret": SECRET})
        await reply(admin, worker, "hello")
        failed = await admin.outbox(1, "failed")
    [request] = receiver.requests
    assert (request.path_qs, request.headers["Authorization"]) == (
        "/hook/PATHPART?token=QUERYPART",
        "Basic dXNlcjpQQVNTV09SRA==",
    )
    _, account = await server.services.adapters.binding(admin.workspace_id, "agent", "provider")
    listed = await cli("binding", "list", "--json", data=options["data"])
    assert saved["config"]["reply_url"] in listed.out
    shown = [
        json.dumps([saved, failed, await admin.get("/api/v1/signal-bindings")]),
        listed.out,
        account.describe(ValueError(url)),
        account.describe(BadRequest("Echoed: PASSWORD, /hook/PATHPART, QUERYPART")),
    ]
    assert [text for text in shown if "PASSWORD" in text or "PART" in text] == []


@pytest.mark.parametrize(
    "url",
    ["http://user:PASSWORD\u2100@127.0.0.1/", "http://user:PASSWORD/@127.0.0.1/", "ftp://user:PASSWORD@127.0.0.1"],
)
async def test_the_refusal_of_a_bad_url_does_not_quote_it(admin, agent, url):
    body = {"config": {"secret": SECRET, "reply_url": url}}
    refused = await admin.call("PUT", "/api/v1/agents/agent/signal-bindings/webhook/provider", body)
    assert (refused.status, "reply_url" in refused.text, "PASSWORD" in refused.text) == (400, True, False)


@pytest.mark.parametrize("password", ["a@PASSWORD", "a@PASSWORD/b", "a@PASSWORD?b"])
def test_a_database_password_is_not_taken_for_the_host(password):
    with pytest.raises(BadRequest, match="%40") as refused:
        Postgres(f"postgresql://user:{password}@127.0.0.1/db")
    assert "PASSWORD" not in str(refused.value)
