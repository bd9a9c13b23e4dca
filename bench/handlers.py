"""What the daemon runs in the benchmarks."""

import asyncio
import itertools
import os

import aiohttp

from bench.work import report_start

_PARAGRAPH = (
    "Certainly, the **staging** build failed because `make test` found two faults, which are these:\n\n- one\n- two\n\n"
)


async def nothing(turn):
    return None


async def report(turn):
    report_start(int(turn.events[-1].text))


async def triage(turn):
    await (asyncio.sleep(1) if turn.text == "alert" else report(turn))


async def skim(turn):
    if turn.text != "alert":
        await report(turn)


async def call_model(turn):
    request = {"model": "m", "messages": [{"role": "user", "content": turn.prompt}]}
    async with aiohttp.request("POST", os.environ["MODEL_URL"], json=request) as response:
        return (await response.json())["choices"][0]["message"]["content"]


async def reply(turn):
    return "Done."


async def write(turn):
    """Begins with as many characters as the message says, and then adds 20 words a second until it is stopped."""
    yield _PARAGRAPH * (int(turn.text) // len(_PARAGRAPH))
    for word in itertools.cycle(_PARAGRAPH.split(" ")):
        yield f"{word} "
        await asyncio.sleep(0.05)


async def receiver(scope, receive, send):
    """An ASGI application that stands in for the far end of `reply_url`."""
    if scope["type"] == "http":
        await receive()
        await send({"type": "http.response.start", "status": 204 if scope["path"] == "/accept" else 401})
        await send({"type": "http.response.body"})
