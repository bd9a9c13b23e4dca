import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.api import message

pytestmark = pytest.mark.sqlite_only


async def test_without_a_server_it_says_how_to_start_one(wakeline):
    assert "wakeline up" in await wakeline.refusal("agent", "list")
    assert "no database" in await wakeline.refusal("sign-in-link")
    assert not wakeline.data.exists()


async def test_the_folders_token_goes_to_no_other_url(wakeline, admin):
    heard = []

    async def elsewhere(request):
        heard.append(request.headers["Authorization"])
        return web.Response(status=401)

    async with RawTestServer(elsewhere) as other:
        assert "needs a key" in await wakeline.refusal("agent", "list", "--url", other.make_url(""))
        assert "does not accept" in await wakeline.refusal("agent", "list", url=other.make_url(""), api_key="cho_x")
    assert heard == ["Bearer cho_x"]


async def test_the_workspace_is_the_oldest_or_the_named_one_or_the_keys(wakeline, agent, new_workspace, tmp_path):
    second = await new_workspace()
    await second.add_agent("other")
    (tmp_path / "key").write_text(f"\ufeff{second.key}\r\n")
    lists = await asyncio.gather(
        wakeline.json("agent", "list", api_key=agent.key),
        wakeline.json("agent", "list", "--workspace", second.workspace_id),
        wakeline.json("agent", "list", api_key=second.key),
        wakeline.json("agent", "list", "--url", second.url, "--key-file", tmp_path / "key", data=tmp_path / "none"),
    )
    assert [found["uid"] for [found] in lists] == ["agent", "other", "other", "other"]
    assert "another workspace" in await wakeline.refusal("agent", "list", "--workspace", "x", api_key=second.key)


async def test_people_agents_and_keys(wakeline, admin):
    async def status_of(key):
        return (await admin.with_key(key).call("GET", "/api/v1/me")).status

    user = (await wakeline.json("user", "add", "[red]Mei\x1b]0;x\x07"))["user"]
    assert "[red]Mei\\u001b]0;x\\u0007" in await wakeline.out("user", "list")
    assert (await wakeline.json("user", "change", user["uuid"], "--role", "Admin"))["role"] == "admin"
    await wakeline.out("user", "remove", user["uuid"])
    assert len((await admin.get("/api/v1/users"))["users"]) == 1

    first = (await wakeline.json("agent", "add", "翻訳"))["api_key"]
    assert (await wakeline.json("agent", "change", "翻訳", "--name", "Translator"))["name"] == "Translator"
    second = await wakeline.json("key", "add", "--agent", "翻訳", "--label", "laptop")
    third = await wakeline.json("key", "rotate", second["uuid"])
    assert [await status_of(key) for key in (first, second["api_key"], third["api_key"])] == [200, 401, 200]
    table = await wakeline.out("key", "list")
    assert "agent 翻訳  laptop" in table
    await wakeline.out("key", "remove", third["uuid"])
    assert await status_of(third["api_key"]) == 401


async def test_bindings_take_secrets_from_elsewhere_and_never_show_them(wakeline, admin, agent):
    add = ["binding", "add", "agent", "webhook", "--name", "alerts", "--set", "auth=Bearer"]
    added = await wakeline.json(*add, "--set-file", "secret=-", "--deliver-to", "chat:19:x", stdin="\ufeffone\r\n")
    assert added["deliver_to"] == {"binding": "chat", "channel_id": "19:x"}

    async def knock(secret):
        return (await admin.with_key(secret).call("POST", added["webhook_urls"]["events"], {})).status < 300

    assert await knock("one")
    assert "binding change" in await wakeline.refusal(*add, "--set", "secret=other")
    change = ["binding", "change", "agent", "Alerts"]
    shown = await wakeline.out(*change, "--set-env", "secret=MINE", "--deliver-to", "", "--disabled", MINE="s3cret")
    assert "s3cret" not in shown
    assert [await knock("one"), await knock("s3cret")] == [False, True]
    changed = await wakeline.json("binding", "show", "agent", "alerts")
    assert (changed["enabled"], changed["deliver_to"], changed["config"]["auth"]) == (False, None, "bearer")
    assert "filters.cel" in await wakeline.refusal(*change, "--filter", "((")
    assert "s3cret" not in await wakeline.refusal(*change, "--set", "s3cret")
    await wakeline.out("binding", "remove", "agent", "alerts")
    assert [binding["name"] for binding in await wakeline.json("binding", "list")] == ["chat"]


async def test_approving_a_sender_releases_the_message_and_the_trace_shows_its_way(wakeline, admin, worker):
    await admin.signal(message("let me in", author={"id": "new", "trusted": False}))
    [held] = await wakeline.json("sender", "list", "--status", "held")
    assert "released: 1" in await wakeline.out("sender", "approve", held["uuid"])
    await worker.answer("welcome")
    await admin.outbox(1)

    [fact] = await wakeline.json("trace", "--agent", "Agent", "--binding", "chat")
    way = await wakeline.out("trace", fact["uuid"])
    steps = ["from new in c1", "Attempt 1: ended", "is sent", "welcome"]
    assert sorted(steps, key=way.index) == steps
    [channel] = await wakeline.json("channels")
    assert "let me in" in await wakeline.out("channels", channel["uuid"])
    [reply] = await wakeline.json("outbox", "list")
    assert "is sent" in await wakeline.refusal("outbox", "retry", reply["uuid"])

    await wakeline.out("sender", "block", "U/1", "--on", "agent/chat")
    assert (await admin.signal(message(author={"id": "U/1"})))["status"] == "ignored"


async def test_lists_follow_the_cursor(wakeline, admin, agent):
    await asyncio.gather(*(admin.signal(message()) for _ in range(520)))
    assert len({turn["uuid"] for turn in await wakeline.json("turns", "list", "--limit", "0")}) == 520
    usual = await wakeline.run("turns", "list")
    assert len(usual.out.splitlines()) == 51
    assert "--limit 0" in usual.err
