"""Replies that stream: how soon their first words show, and what many of them cost the gateway."""

import asyncio
import re
import shutil
import time
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
from aiohttp import web
from playwright.async_api import async_playwright

from bench.coding_agents import MODELS, coding_daemon
from bench.installation import Installation, fresh_server
from bench.processes import cpu_seconds
from bench.report import heading, medians, row
from tests.fakes.discord import FakeDiscord
from tests.fakes.models import Say
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import DIRECT, PERSON, FakeTelegram
from tests.support.waiting import until

PROVIDERS = {"Slack": FakeSlack, "Telegram": FakeTelegram, "Discord": FakeDiscord}
FIRST_WORD = "Certainly"
ANSWER = Say(f"{FIRST_WORD} " + "and so on " * 40, seconds=6)
REPLIES = 200
WINDOW_S = 8

# Resolves with the wall clock's time at the first frame in which the page has one more copy of the word.
_FIRST_PAINT = """word => {
  const copies = () => document.getElementById("transcript").textContent.split(word).length;
  const before = copies();
  window.painted = new Promise(resolve => new MutationObserver(() => {
    if (copies() > before) requestAnimationFrame(() => resolve(Date.now() / 1000));
  }).observe(document.body, {subtree: true, childList: true, characterData: true}));
}"""


def streaming(postgres, rounds):
    heading("Ms from the model's first words to their showing", "Runner", "Console", *PROVIDERS, "Target")
    for runner in MODELS:
        found = medians(rounds, {runner: lambda runner=runner: asyncio.run(first_words_ms(runner))})
        console, *providers = (found[runner, place] for place in ("Console", *PROVIDERS))
        row(runner, console, *providers, "met" if console < 500 and max(providers) < 1000 else "MISSED")

    heading(
        f"{REPLIES} replies streaming at once", "Where", "Cores", "Commits a second", "Updates shown a second", "Target"
    )
    for name, engine, place, length in (
        ("Web chats", None, _web_chats, 0),
        ("Web chats, 30,000 characters each", None, _web_chats, 30_000),
        ("Web chats, PostgreSQL", postgres, _web_chats, 0),
        ("Telegram", None, _telegram_chats, 0),
    ):
        found = medians(rounds, {name: lambda given=(engine, place, length): asyncio.run(many_replies(*given))})
        cores, commits, updates = (found[name, part] for part in ("cores", "commits", "updates"))
        row(name, cores, commits, updates, "met" if cores < 0.5 else "MISSED")


async def first_words_ms(runner):
    with fresh_server() as server:
        async with MODELS[runner]().running() as model, AsyncExitStack() as stack:
            agent = server.add_agent()
            stack.enter_context(coding_daemon(agent, runner, model))
            ask = {"Console": await _console(stack, agent)}
            for name, fake in PROVIDERS.items():
                ask[name] = partial(_ask_at_provider, *await _connect(stack, agent, fake()))
            waits = {}
            for name, shown_at in ask.items():
                model.script.append(ANSWER)
                waits[name] = (await shown_at() - model.first_words_at) * 1000
                await asyncio.to_thread(agent.wait_until_done)
            return waits


async def _console(stack, agent):
    playwright = await stack.enter_async_context(async_playwright())
    browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
    stack.push_async_callback(browser.close)
    page = await browser.new_page(locale="en-US")
    link = agent.server.call("POST", "/api/v1/sign-in-links", {})["url"]
    await page.goto(link)
    await page.goto(f"{agent.server.url}/chat/{agent.uid}")

    async def ask():
        await page.evaluate(_FIRST_PAINT, FIRST_WORD)
        await page.locator("#text").fill("Hello")
        await page.keyboard.press("Enter")
        return await asyncio.wait_for(page.evaluate("painted"), 120)

    return ask


async def _connect(stack, agent, fake):
    """Returns the fake, and a list that gets the time of each call to it that carries the reply's first word."""
    times, routes = [], fake.routes()

    async def timed(handler, request):
        if FIRST_WORD.encode() in await request.read():
            times.append(time.time())
        return await handler(request)

    fake.routes = lambda: [web.route(it.method, it.path, partial(timed, it.handler), **it.kwargs) for it in routes]
    await stack.enter_async_context(fake)
    path = f"/api/v1/agents/{agent.uid}/signal-bindings/{fake.adapter_id}/{fake.adapter_id}"
    rules = {"config": fake.config(), "sender_policy": "anyone"}
    fake.webhook_urls = (await asyncio.to_thread(agent.server.call, "PUT", path, rules))["signal_binding"][
        "webhook_urls"
    ]
    return fake, times


async def _ask_at_provider(fake, times):
    await fake.say("Hello")
    return (await until(lambda: times, timeout_s=120))[0]


async def many_replies(postgres, place, length):
    """Measures while all are being written, so that the turns' starts and ends are left out."""
    with Installation(postgres) as installation, installation.serve(metrics_token="bench") as server:
        agent = server.add_agent()

        def totals():
            _, metrics = server.fetch("GET", "/metrics", headers={"Authorization": "Bearer bench"})
            commits = float(re.search(rb"(?m)^wakeline_commits_total (\S+)", metrics)[1])
            return {"cores": cpu_seconds(server.pid), "commits": commits, "updates": len(shown), "s": time.monotonic()}

        async with AsyncExitStack() as stack:
            stack.enter_context(agent.daemon("write", REPLIES))
            shown = await place(stack, agent, str(length))
            await until(lambda: shown and agent.state()["running_turns"] == REPLIES, timeout_s=120)
            await asyncio.sleep(2)
            before = totals()
            await asyncio.sleep(WINDOW_S)
            spent = {name: total - before[name] for name, total in totals().items()}
            assert agent.state()["running_turns"] == REPLIES
            return {name: amount / spent["s"] for name, amount in spent.items()}


async def _web_chats(stack, agent, text):
    """One stream follows all the chats, so that each draft is rendered as for a console that shows it."""
    server, shown = agent.server, []
    http = await stack.enter_async_context(aiohttp.ClientSession(headers=server.authorization, read_bufsize=1 << 20))
    stream = await stack.enter_async_context(http.get(f"{server.url}/api/events?include=drafts-html"))

    async def count():
        async for line in stream.content:
            if line == b"event: draft\n":
                shown.append(time.time())

    stack.callback(asyncio.create_task(count()).cancel)
    for number in range(REPLIES):
        message = {"text": text, "conversation": str(number)}
        await asyncio.to_thread(server.call, "POST", f"/api/v1/agents/{agent.uid}/messages", message)
    return shown


class _CrowdedTelegram(FakeTelegram):
    def _chat(self, fields):
        return DIRECT | {"id": int(fields["chat_id"])}


async def _telegram_chats(stack, agent, text):
    fake, shown = await _connect(stack, agent, _CrowdedTelegram())
    for number in range(1000, 1000 + REPLIES):
        message = fake.message(DIRECT | {"id": number}, text=text)
        await fake.push(message=message | {"from": PERSON | {"id": number}})
    # Drafts start at the pace that Telegram allows, and a start is stored.
    await until(
        lambda: len({fields["chat_id"] for _, fields in fake.calls if "text" in fields}) == REPLIES, timeout_s=120
    )
    return shown
