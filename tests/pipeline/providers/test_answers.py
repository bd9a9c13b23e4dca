"""A provider's answers are bounded in time and memory."""

import asyncio
import gzip
import json
import re
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web

from tests.fakes.telegram import BOT, TOKEN
from tests.fakes.webhook import SECRET
from tests.support.replies import binding_when, reply
from tests.support.serving import serving
from tests.support.worker import connect
from wakeline.adapters.api import (
    AnswerTooLarge,
    BadRequest,
    Retryable,
    UnknownOutcome,
    call,
    messages,
    open_socket,
    parse_frame,
)
from wakeline.pipeline.providers.addresses import EVERY_NETWORK
from wakeline.pipeline.providers.clients import open_client
from wakeline.testing.context import MemoryContext

pytestmark = pytest.mark.sqlite_only

MIB = 1 << 20


@pytest.fixture
async def client():
    async with open_client(EVERY_NETWORK) as opened:
        yield opened


async def endless(request, status=200, piece=b" " * (1 << 16), pause_s=0):
    response = web.StreamResponse(status=status)
    await response.prepare(request)
    with suppress(ConnectionError):
        while True:
            await response.write(piece)
            await asyncio.sleep(pause_s)
    return response


def peak_mib(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.process.pid}/status").read_text())[1]) / 1024


async def test_many_compressed_answers_at_once_take_little_memory_and_leave_none(client):
    packed = gzip.compress(b" " * 64 * MIB, 1)
    async with serving(lambda _: web.Response(body=packed, headers={"Content-Encoding": "gzip"})) as provider:
        tracemalloc.start()
        try:
            errors = await asyncio.gather(
                *(call(client, "GET", provider.url) for _ in range(20)), return_exceptions=True
            )
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert {type(error) for error in errors} == {AnswerTooLarge}
    assert kept < 20 * MIB
    assert peak < 50 * MIB


async def test_an_answer_that_trickles_ends_at_the_timeout(client):
    async with serving(lambda request: endless(request, piece=b" ", pause_s=0.01)) as provider:
        with pytest.raises(UnknownOutcome, match="No answer"):
            await call(client, "GET", provider.url, timeout_s=0.3)


async def test_a_failure_is_still_known_by_its_status(client):
    async with serving(lambda request: endless(request, status=429)) as provider:
        assert isinstance((await call(client, "GET", provider.url)).failure(), Retryable)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("item", ["{}", "[[]]", '""', '{"a":1}'])
async def test_json_that_would_swell_is_refused(client, item, encoding):
    body = f'["\u2200",{",".join([item] * 500_001)}]'.encode(encoding)
    async with serving(lambda _: web.Response(body=body)) as provider:
        with pytest.raises(AnswerTooLarge):
            await call(client, "GET", provider.url)
    with pytest.raises(BadRequest, match="too many values"):
        parse_frame(body)


async def test_punctuation_in_peoples_text_does_not_count(client):
    texts = ['{[,:"\\' * 4000] * 100
    async with serving(lambda _: web.json_response(texts)) as provider:
        assert (await call(client, "GET", provider.url)).json() == texts
    assert parse_frame(json.dumps(texts)) == texts


async def test_a_huge_frame_breaks_the_connection(client):
    async def flood(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        with suppress(ConnectionError):
            await socket.send_bytes(bytes(9 * MIB))
        return socket

    async with serving(flood) as provider:
        with pytest.raises(Retryable):
            async with open_socket(client, provider.url) as socket:
                await anext(messages(socket, MemoryContext(client)))


async def test_huge_answers_do_not_grow_the_server(installed):
    process, admin = installed
    updates = b'{"ok":true,"result":[' + b"{}," * 10_000_000 + b"{}]}"

    def telegram(request):
        return (
            web.Response(body=updates)
            if "getUpdates" in request.path
            else web.json_response({"ok": True, "result": BOT})
        )

    async with serving(endless) as receiver, serving(telegram) as provider, connect(await admin.add_agent()) as worker:
        await admin.bind("webhook", "provider", config={"secret": SECRET, "reply_url": receiver.url})
        before = peak_mib(process)
        for number in range(36):
            await reply(admin, worker, "hello", thread_id=f"t{number}")
        await admin.outbox(36)
        assert len(receiver.requests) == 36
        config = {"bot_token": TOKEN, "api_url": provider.url, "transport": "polling"}
        await admin.bind("telegram", "bot", config=config)
        await binding_when(admin, lambda it: it["health"] and "too large" in (it["health"]["detail"] or ""), "bot")
        assert peak_mib(process) - before < 100
