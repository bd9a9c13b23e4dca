"""From a message at Slack's door to the model call, with the real Claude Code and Codex, beside a client kept open."""

import asyncio
import contextlib
import os
import statistics
import time
from functools import partial
from unittest import mock

import claude_agent_sdk as claude
from openai_codex.client import CodexClient, CodexConfig

from bench.coding_agents import MODELS, coding_daemon, empty_home
from bench.installation import fresh_server
from bench.report import heading, medians, row
from tests.fakes import models
from tests.fakes.slack import CHANNEL, FakeSlack
from tests.support.waiting import until

_CONVERSATIONS = 5
_FOLLOW_UPS = 3
# Each pause gives a spare, and the client that is kept open, time to start.
_PAUSE_S = 2
_FOLLOW_UP_PAUSE_S = 0.5


def model_call(_postgres, rounds):
    heading("ms from a message to the model call", "Message", "Wakeline", "Client kept open", "Over", "Target", "")
    for runner, title in (("claude", "Claude Code"), ("codex", "Codex")):
        sides = {"ours": _through_wakeline, "open": _through_open_client}
        found = medians(rounds, {side: partial(_measure, measure, runner) for side, measure in sides.items()})
        # Both targets are relative to the open client's follow-up. Its own first message is shown for comparison.
        for message, most_ms in (("follow-up", 50), ("first", 150)):
            over = found["ours", message] - found["open", "follow-up"]
            cells = found["ours", message], found["open", message], f"{over:.0f}", f"≤ {most_ms}"
            row(f"{title}, {message}", *cells, "met" if over <= most_ms else "MISSED")


def _measure(side, runner):
    async def measure():
        async with MODELS[runner]().running() as model, side(runner, model) as conversation:
            return await _time_messages(model, conversation)

    return asyncio.run(measure())


async def _time_messages(model, conversation):
    """`conversation` is a context that yields a function, which sends a message and waits for its answer."""

    async def timed(exchange, pause_s):
        await asyncio.sleep(pause_s)
        model.script.append(models.Say(f"Answer {len(model.requests)}."))
        started = time.monotonic()
        await exchange(model.script[-1].text)
        return (model.called_at - started) * 1000

    firsts, follow_ups = [], []
    for _ in range(_CONVERSATIONS):
        async with conversation() as exchange:
            firsts.append(await timed(exchange, _PAUSE_S))
            follow_ups += [await timed(exchange, _FOLLOW_UP_PAUSE_S) for _ in range(_FOLLOW_UPS)]
    return {"first": statistics.median(firsts), "follow-up": statistics.median(follow_ups)}


@contextlib.asynccontextmanager
async def _through_wakeline(runner, model):
    @contextlib.asynccontextmanager
    async def thread():
        root = None

        async def exchange(answer):
            nonlocal root
            if root:
                await slack.mention("And then?", channel=CHANNEL, thread=root)
            else:
                root = await slack.mention("Hello", channel=CHANNEL)
            await until(lambda: any(answer in message.text for message in slack.delivered))

        yield exchange

    async with FakeSlack() as slack:
        with fresh_server() as server:
            # The server calls the fake Slack, which needs this event loop to be free.
            agent = await asyncio.to_thread(server.add_agent, "slack", config=slack.config())
            slack.webhook_urls = agent.binding["webhook_urls"]
            with coding_daemon(agent, runner, model):
                yield thread


@contextlib.asynccontextmanager
async def _through_open_client(runner, model):
    with empty_home(model) as (work, environment), mock.patch.dict(os.environ, environment, clear=True):
        yield partial(_open_claude if runner == "claude" else _open_codex, work)


@contextlib.asynccontextmanager
async def _open_claude(work):
    async def exchange(_answer):
        await client.query("Hello")
        async for _ in client.receive_response():
            pass

    options = claude.ClaudeAgentOptions(cwd=work, system_prompt={"type": "preset", "preset": "claude_code"})
    async with claude.ClaudeSDKClient(options) as client:
        yield exchange


@contextlib.asynccontextmanager
async def _open_codex(work):
    def exchange(_answer):
        turn = client.turn_start(thread.id, "Hello").turn
        while client.next_turn_notification(turn.id).method != "turn/completed":
            pass

    with CodexClient(CodexConfig(cwd=str(work))) as client:
        client.initialize()
        thread = client.thread_start({"cwd": str(work)}).thread
        yield partial(asyncio.to_thread, exchange)
