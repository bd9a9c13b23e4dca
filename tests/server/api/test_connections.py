"""Clients that connect and then say nothing, say it slowly, or do not listen."""

import asyncio
import json
import os
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from yarl import URL

from chaos.clients import change_body
from tests.support.api import Api, direct_message
from tests.support.processes import cli
from tests.support.waiting import until
from wakeline.common.settings import Settings
from wakeline.server import connections
from wakeline.server.lifecycle import run_server

pytestmark = pytest.mark.sqlite_only

FACTS = "/api/v1/agents/agent/signals/chat"
POST = "POST /sign-in HTTP/1.1\r\nSec-Fetch-Site: same-origin\r\nContent-Type: application/x-www-form-urlencoded\r\n"
UNFINISHED = {
    "silent": "",
    "half a head": "GET /healthz HTTP/1.1\r\nHost: x\r\n",
    "answered": "GET /healthz HTTP/1.1\r\n\r\n",
    "a stalled body": f"{POST}Content-Length: 5000\r\n\r\nemail=",
    "a refused body": "POST /api/projects HTTP/1.1\r\nContent-Length: 500000\r\n\r\n{",
}


@pytest.fixture
def quick_seconds(monkeypatch):
    monkeypatch.setattr(connections, "_SWEEP_S", 0.02)


@pytest.fixture
async def cramped(spawn_server, options, http, monkeypatch):
    """A server that may open 256 files, and its admin."""
    start = asyncio.create_subprocess_exec

    def start_cramped(*arguments, **more):
        return start(*arguments, **more, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))

    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "create_subprocess_exec", start_cramped)
        process = await spawn_server()
    assert resource.prlimit(process.process.pid, resource.RLIMIT_NOFILE) == (256, 256)
    made = json.loads((await cli("workspace", "create", "Test", "--json", **options)).out)
    return process, Api(http, process.url, made["apiKey"])


async def begin(url, opening):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(url).port)
    writer.write(opening.encode())
    return reader, writer


def fact_head(admin, body):
    return f"POST {FACTS} HTTP/1.1\r\nAuthorization: Bearer {admin.key}\r\nContent-Length: {len(body)}\r\n\r\n"


async def test_a_flood_of_unfinished_requests_displaces_only_its_own_kind(cramped):
    process, admin = cramped
    await admin.add_agent()
    await admin.bind()
    for kind, opening in UNFINISHED.items():
        body = json.dumps(direct_message("x" * 10_000)).encode()
        uploading, upload = await begin(process.url, fact_head(admin, body))
        upload.write(body[:5000])
        async with admin.stream("/api/events") as stream:
            with ExitStack() as flood:
                for _ in range(6):
                    for _ in range(60):
                        idle = flood.enter_context(socket.create_connection(("127.0.0.1", URL(process.url).port)))
                        idle.sendall(opening.encode())
                    reader, writer = await begin(process.url, "GET /readyz HTTP/1.1\r\n\r\n")
                    assert b" 200 " in await reader.readline(), kind
                    writer.close()
                    assert len(os.listdir(f"/proc/{process.process.pid}/fd")) < 220
                upload.write(body[5000:])
                assert b" 200 " in await uploading.readline(), kind
                upload.close()
            await admin.post("/api/events", change_body(kind))
            assert (await stream.data())["entityUuid"] == kind

    with ExitStack() as streams:
        statuses = []
        for key in [admin.key, (await admin.add_agent("other")).key] * 90:
            reader, writer = await begin(
                process.url, f"GET /api/events HTTP/1.1\r\nAuthorization: Bearer {key}\r\n\r\n"
            )
            streams.callback(writer.close)
            statuses.append(int((await reader.readline()).split()[1]))
        assert statuses == [200] * 154 + [503] * 26
        reader, writer = await begin(process.url, "GET /readyz HTTP/1.1\r\n\r\n")
        assert b" 200 " in await reader.readline()
        writer.close()


async def test_unfinished_requests_time_out_even_if_they_drip_and_a_stream_does_not(quick_seconds, admin):
    async def last_words(opening, drip):
        reader, writer = await begin(admin.url, opening)
        heard = b""
        with suppress(ConnectionError):
            while not (reader.at_eof() and (writer.is_closing() or not drip)):
                writer.write(drip)
                with suppress(TimeoutError):
                    heard += await asyncio.wait_for(reader.read(1000), 0.02)
                await asyncio.sleep(0.01)
        writer.close()
        return heard[9:12]

    async with admin.stream("/api/events") as stream, asyncio.timeout(60):
        stalled = await asyncio.gather(*(last_words(opening, b"") for opening in UNFINISHED.values()))
        assert stalled == [b"", b"", b"200", b"408", b"401"]
        drips = [b"\r\n", b"X: y\r\n", b"\r\n", b"x", b" "]
        await asyncio.gather(*map(last_words, UNFINISHED.values(), drips))
        await admin.post("/api/events", change_body("later"))
        assert (await stream.data())["entityUuid"] == "later"


async def test_a_slow_upload_may_take_as_long_as_it_needs(quick_seconds, admin, agent):
    body = json.dumps(direct_message("x" * 100_000)).encode()
    reader, writer = await begin(admin.url, fact_head(admin, body))
    # 1,000 bytes for each of the server's seconds, for 100 of them.
    for start in range(0, len(body), 1000):
        writer.write(body[start : start + 1000])
        await asyncio.sleep(0.02)
    assert b" 200 " in await reader.readline()
    writer.close()


@pytest.mark.parametrize("ending", ["", "Connection: close\r\n"])
async def test_a_client_that_never_reads_its_answer_is_dropped(quick_seconds, admin, agent, ending):
    await admin.signal(direct_message("x" * 900_000))
    channel = (await admin.get("/api/v1/channels"))["channels"][0]["uuid"]
    request = f"GET /api/v1/channels/{channel}/entries HTTP/1.1\r\nAuthorization: Bearer {admin.key}\r\n{ending}\r\n"
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        # The kernel sizes the server's send buffer by this, so it fills soon.
        deaf.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 200)
        deaf.connect(("127.0.0.1", URL(admin.url).port))
        deaf.sendall(request.encode())
        ports = f":{URL(admin.url).port:04X} 0100007F:{deaf.getsockname()[1]:04X} "

        def is_open_at_the_server():
            return f"{ports}01" in Path("/proc/net/tcp").read_text()

        await until(is_open_at_the_server)
        await until(lambda: not is_open_at_the_server())


async def test_a_stalled_body_does_not_hold_up_a_stop(options):
    async with run_server(Settings(**options)) as server:
        reader, writer = await begin(server.url, f"{POST}Content-Length: 50\r\nExpect: 100-continue\r\n\r\n")
        assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
    # A request that outlasts the drain is cancelled, and gets 500.
    assert b" 408 " in await reader.readline()
    writer.close()
