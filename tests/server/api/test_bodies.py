"""Request bodies: encodings that we do not decode, and the bounds on those whose sender is not yet known."""

import asyncio
import gzip
import json

import pytest
from yarl import URL

from tests.support.api import direct_message
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.server.api import bodies

pytestmark = pytest.mark.sqlite_only

SECRET = "a-secret"
MIB = 1 << 20


@pytest.fixture
async def door(admin, agent):
    hook = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": SECRET})
    return URL(hook["webhook_urls"]["events"]).path


@pytest.fixture
async def routes(admin, agent, worker, door):
    """One of each kind, with a client that may call it."""
    await admin.signal(direct_message())
    in_turn = admin.with_key((await worker.claim())["turnToken"])
    callback = await in_turn.post("/api/v1/turn/callbacks", {"label": "done"})
    return [
        (admin, "/api/v1/agents/agent/signals/chat"),
        (admin.with_key(SECRET), door),
        (admin.with_key(None), URL(callback["url"]).path),
        (admin, "/api/projects"),
        (admin, "/projects"),
        (admin.with_key(None), "/sign-in"),
        (agent, "/api/daemon/turn-advance"),
        (agent, "/api/mcp"),
        (in_turn, "/api/v1/turn/messages"),
        (in_turn, "/api/v1/turn/files?name=a.txt"),
    ]


async def test_a_body_in_another_encoding_is_refused_on_every_kind_of_route(admin, routes):
    form, text = "application/x-www-form-urlencoded", '{"text": "café"}'
    for client, path in routes:
        cases = [
            ("gzip", {"Content-Encoding": "GZip"}, gzip.compress(text.encode())),
            ("br", {"Content-Encoding": "identity , br"}, b"x"),
            ("utf-16", {"Content-Type": f'{form};Charset="UTF-16"'}, text.encode("utf-16")),
            ("iso-8859-1", {"Content-Type": f"{form}; charset=ISO-8859-1"}, text.encode("latin-1")),
            ("iso-8859-1", {"Content-Type": f"{form}; charset=ISO-8859-1"}, b"name=caf%E9"),
            ("iso-2022-jp", {"Content-Type": f"{form}; charset=iso-2022-jp"}, "日本".encode("iso-2022-jp")),
        ]
        # A file's bytes are kept as they are, in any charset.
        for cause, headers, body in cases[:2] if "/files" in path else cases:
            headers = {"Content-Type": form, "Sec-Fetch-Site": "same-origin"} | headers
            answer = await client.call("POST", path, data=body, headers=headers)
            assert answer.status == 415 and cause in answer.text, (path, answer.text)
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 1


async def test_labels_that_change_nothing_are_accepted(admin, door, worker):
    for text, headers in [
        ("café", {"Content-Encoding": "Identity"}),
        ("café", {"Content-Encoding": ""}),
        ("café", {"Content-Encoding": "UTF-8"}),
        ("café", {"Content-Type": 'text/plain ; CHARSET = "UTF8"'}),
        ("100%ab", {"Content-Type": "text/plain; charset=ISO-8859-1"}),
    ]:
        assert (await admin.with_key(SECRET).call("POST", door, data=text.encode(), headers=headers)).status == 200
        assert texts(await worker.answer()) == [text]


async def begin(admin, path, headers, body=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(admin.url).port)
    writer.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
    return reader, writer


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ("Transfer-Encoding: gzip, chunked", b"1\r\nx\r\n0\r\n\r\n", b" 415 "),
        ("Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nContent-Length: 5", b"hello", b" 400 "),
    ],
)
async def test_a_body_that_the_parser_would_spoil_is_refused(admin, door, headers, body, status):
    reader, writer = await begin(admin, door, f"Authorization: Bearer {SECRET}\r\n{headers}", body)
    assert status in await reader.readline()
    writer.close()
    assert (await admin.get("/api/v1/turns"))["turns"] == []


async def test_a_stranger_is_refused_before_the_body_is_read(admin):
    multipart = "Sec-Fetch-Site: same-origin\r\nContent-Type: multipart/form-data; boundary=x\r\n"
    for path, status in [("/api/projects", b" 401 "), ("/api/v1/turn/files?name=a", b" 401 "), ("/sign-in", b" 413 ")]:
        reader, writer = await begin(admin, path, f"{multipart}Content-Length: 100000")
        assert status in await reader.readline()
        writer.close()


async def test_stalled_bodies_share_64_mib_and_give_way_to_a_prompt_one(admin, door, worker):
    stalled = [await begin(admin, door, f"Content-Length: {MIB}", b"x" * (MIB - 1)) for _ in range(80)]
    answers = [asyncio.create_task(reader.readline()) for reader, _ in stalled]
    await until(lambda: sum(answer.done() for answer in answers) >= 16)
    assert {answer.result() for answer in answers if answer.done()} == {b"HTTP/1.1 503 Service Unavailable\r\n"}

    body = json.dumps({"text": "prompt"}).ljust(MIB // 2).encode()
    assert (await admin.with_key(SECRET).call("POST", door, data=body)).status == 200
    assert texts(await worker.answer()) == ["prompt"]
    for _, writer in stalled:
        writer.transport.abort()
    await asyncio.gather(*answers, return_exceptions=True)


async def test_an_anonymous_body_has_a_time_limit(admin, door, monkeypatch):
    monkeypatch.setattr(bodies, "_ARRIVAL_S", 0.05)
    reader, writer = await begin(admin, door, "Content-Length: 100", b"x")
    assert b"did not arrive within 0.05 s" in await reader.read()
    writer.close()
