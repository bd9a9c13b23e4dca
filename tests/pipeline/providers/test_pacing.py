"""No loop spins on an empty answer. Each test bounds a number of calls, which a busy machine only lowers."""

import asyncio
import itertools
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from aiohttp import web
from pydantic import SecretStr

from tests.fakes.telegram import BOT, TOKEN
from tests.support.serving import serving
from tests.support.waiting import until
from wakeline.adapters.api import Pager, pagination
from wakeline.adapters.discord.history import History as DiscordHistory
from wakeline.adapters.github.client import Client as GitHubClient
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.lark.client import Client as LarkClient
from wakeline.adapters.slack.client import Client as SlackClient
from wakeline.adapters.slack.history import History as SlackHistory
from wakeline.adapters.telegram.adapter import TelegramAdapter
from wakeline.adapters.telegram.config import TelegramConfig
from wakeline.agent.client import Client
from wakeline.agent.daemon.stream import Stream
from wakeline.cli.listing import Listing
from wakeline.testing.context import MemoryContext


async def time_until(condition, work):
    """The seconds that `work` takes to make `condition` true."""
    started, task = time.monotonic(), asyncio.ensure_future(work)
    try:
        await until(lambda: condition() or (task.done() and task.result()))
        return time.monotonic() - started
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def telegram_polling(http, url):
    context = MemoryContext(http)
    return TelegramAdapter(TelegramConfig(bot_token=TOKEN, api_url=url, transport="polling"), context).listen(context)


@pytest.mark.parametrize("updates", [[], [{}], [{"update_id": 7}]])
async def test_telegram_pauses_after_a_poll_that_brought_nothing_new(http, updates):
    def answer(request):
        return web.json_response({"ok": True, "result": updates if "getUpdates" in request.path else BOT})

    async with serving(answer) as provider:
        assert await time_until(lambda: len(provider.requests) >= 4, telegram_polling(http, provider.url)) > 0.9


async def test_telegram_asks_for_fewer_updates_when_a_batch_is_too_large(http):
    offsets = []

    async def answer(request):
        if "getMe" in request.path:
            return web.json_response({"ok": True, "result": BOT})
        fields = await request.json()
        offsets.append(fields.get("offset"))
        return web.json_response(
            {"ok": True, "result": [{"update_id": 7, "x": "x" * 90_000}] * fields.get("limit", 100)}
        )

    async with serving(answer) as provider:
        await time_until(lambda: 8 in offsets, telegram_polling(http, provider.url))
    assert offsets[:3] == [None, None, 8]


async def test_empty_pages_with_ever_new_cursors_end(monkeypatch):
    monkeypatch.setattr(pagination, "SHORTEST_PAUSE_S", 0)
    pager = Pager()
    assert [await pager.goes_on(f"c{number}", empty=True) for number in range(101)] == [True] * 100 + [False]


async def test_slack_stops_at_a_cursor_that_comes_round_again(http):
    cursors = itertools.cycle("ab")

    def answer(_):
        return web.json_response({"ok": True, "messages": [], "response_metadata": {"next_cursor": next(cursors)}})

    async with serving(answer) as provider:
        client = SlackClient(MemoryContext(http), provider.url, SecretStr("xoxb-made-up"))
        assert [message async for message in client.history("C1", None, 0)] == []
    assert len(provider.requests) == 3


async def test_slack_waits_even_when_told_to_wait_no_time(http):
    async with serving(lambda _: web.Response(status=429, headers={"Retry-After": "0"})) as provider:
        client = SlackClient(MemoryContext(http), provider.url, SecretStr("xoxb-made-up"))
        catching_up = SlackHistory(client, None, None).run(1, asyncio.Event())
        assert await time_until(lambda: len(provider.requests) >= 3, catching_up) > 0.45


async def test_github_stops_at_a_repeated_link(http):
    async with serving(lambda _: web.json_response([], headers={"Link": '</x?page=2>; rel="next"'})) as provider:
        config = GitHubConfig(token="made-up", webhook_secret="made-up", api_url=provider.url)
        assert [page async for page in GitHubClient(config, MemoryContext(http)).pages("/x")] == [[], []]


async def test_discord_stops_at_a_page_that_does_not_advance(http):
    async def look_up(path, _shape):
        return [{"id": "5"}] * 100 if "messages" in path else []

    history = DiscordHistory(SimpleNamespace(look_up=look_up), MemoryContext(http))
    assert len([page async for page in history.pages(1, ["room"])]) == 2


async def test_lark_stops_at_a_repeated_token():
    async def request(*_, **__):
        return {"items": [], "has_more": True, "page_token": "same"}

    pages = LarkClient.pages(SimpleNamespace(request=request), "im/v1/chats", {})
    assert [page async for page in pages] == [[], []]


async def test_a_listing_stops_at_a_repeated_cursor():
    page = {"success": True, "data": {"rows": [], "next_cursor": "same"}}
    async with serving(lambda _: web.json_response(page)) as gateway, Client(gateway.url, "key") as client:
        assert await Listing("/rows", "rows", {}).fetch(client) == []
    assert len(gateway.requests) == 2


async def test_a_daemon_backs_off_from_a_stream_that_registers_and_closes():
    frame, frames = b'data: {"type":"connection_registered","connectionUuid":"c","connectedAt":""}\n\n', []
    async with serving(lambda _: web.Response(body=frame)) as gateway, Client(gateway.url, "key") as client:
        following = Stream(client, [], silence_s=30, repositories=[]).follow(frames.append, lambda: None)
        assert await time_until(lambda: len(frames) >= 6, following) > 1.5
