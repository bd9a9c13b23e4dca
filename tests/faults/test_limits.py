"""Each limit, at it and far past it, on a server whose memory and processor time are capped."""

import asyncio
import hmac
import json
import socket
from collections import Counter
from contextlib import AsyncExitStack
from hashlib import sha256

import pytest
from yarl import URL

from chaos.clients import change_body
from tests.fakes.github import FakeGitHub
from tests.faults.support import MIB, in_batches, is_cut_off, memory_mib, pour
from tests.support.api import about, direct_message, message
from tests.support.waiting import until
from tests.support.worker import texts

FACTS = "/api/v1/agents/agent/signals/chat"
SECRET = "a-secret"


@pytest.fixture
async def in_turn(admin, worker):
    await admin.signal(direct_message())
    return admin.with_key((await worker.claim())["turnToken"])


async def open_door(admin):
    hook = await admin.bind("webhook", "hook", config={"auth": "bearer", "secret": SECRET})
    return hook["webhook_urls"]["events"]


def padded(size, build, unit="x"):
    """The JSON of `build(text)`, of exactly `size` bytes."""
    room = size - len(json.dumps(build("")))
    body = json.dumps(build(unit * (room // (len(json.dumps(unit)) - 2))))
    return body.ljust(size).encode()


async def chunks(body):
    for start in range(0, len(body), MIB):
        yield body[start : start + MIB]


@pytest.mark.sqlite_only
async def test_an_endless_body_is_refused_on_every_kind_of_route(process, admin, agent, in_turn):
    callback = await in_turn.post("/api/v1/turn/callbacks", {"label": "done"})
    routes = [
        (FACTS, admin.key, MIB),
        (URL(await open_door(admin)).path, SECRET, MIB),
        (URL(callback["url"]).path, "", MIB),
        ("/api/events", admin.key, MIB),
        ("/api/projects", admin.key, MIB),
        ("/api/daemon/turn-advance", agent.key, 16 * MIB),
        ("/api/mcp", agent.key, MIB),
        ("/api/v1/turn/messages", in_turn.key, MIB),
        ("/api/v1/turn/files?name=big", in_turn.key, 50 * MIB),
    ]
    block = b"x" * 0x10000
    framings = {f"Content-Length: {1 << 40}": block, "Transfer-Encoding: chunked": b"10000\r\n%b\r\n" % block}
    for path, key, limit in routes:
        for framing, filler in framings.items():
            head = f"POST {path} HTTP/1.1\r\nHost: {URL(process.url).authority}\r\nAuthorization: Bearer {key}\r\n"
            head += f"Content-Type: application/json\r\nAccept: application/json\r\n{framing}\r\n\r\n"
            answer = await pour(process.url, head, filler)
            assert answer.startswith("HTTP/1.1 413") and f"{limit} bytes (WAKELINE_MAX_" in answer, (path, answer)


@pytest.mark.sqlite_only
async def test_an_endless_head_is_refused(process, admin):
    before = memory_mib(process.process.pid, "VmHWM")
    chunked = "POST /api/projects HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    endless = [
        ("GET /", b"x"),
        ("GET /healthz HTTP/1.1\r\nX-Long: ", b"x"),
        ("GET /healthz HTTP/1.1\r\n", b"X-Many: x\r\n"),
        (f"{chunked}0\r\n", b"X-Trailer: x\r\n"),
        ("", b"GET /healthz HTTP/1.1\r\n\r\n"),
    ]
    for opening, filler in endless:
        assert await is_cut_off(process.url, opening, filler * 10_000), opening
    assert memory_mib(process.process.pid, "VmHWM") - before < 32

    for _ in range(5):
        assert (await admin.call("GET", "/healthz", headers={"Cookie": "x" * 60_000})).status == 200
    answer = await pour(process.url, "GET /healthz HTTP/1.1\r\nCookie: ", b"x" * 1000)
    assert answer.startswith("HTTP/1.1 400") and "larger than 65536 bytes" in answer


async def test_a_full_body_of_awkward_text_goes_all_the_way(admin, worker):
    units = ["x", "\n", "😀", "[", "*a", "`", "> ", "@[a](user:", "<", "\\"]
    for number, unit in enumerate(units):
        ids = {"id": f"m{number}", "event_id": f"e{number}"}
        body = padded(MIB, lambda text, ids=ids: direct_message("." + text, **ids), unit)
        assert (await admin.call("POST", FACTS, data=chunks(body + b" "))).status == 413
        assert (await admin.call("POST", FACTS, data=chunks(body))).data["status"] == "accepted"
        claimed = await worker.claim()
        assert texts(claimed) == [json.loads(body)["entry"]["text"]]
        await worker.finish(claimed, texts(claimed)[0][: len(texts(claimed)[0]) * 9 // 10])
    await until(lambda: _all_sent(admin, len(units)), timeout_s=120)


async def _all_sent(admin, count):
    """Such long replies fill several pages."""
    page = await admin.get("/api/v1/outbox", status="sent")
    sent = len(page["outbox"])
    while cursor := page["next_cursor"]:
        page = await admin.get("/api/v1/outbox", status="sent", cursor=cursor)
        sent += len(page["outbox"])
    return sent == count


async def test_a_full_body_of_awkward_json_gets_through_a_door(admin, worker):
    door, half = await open_door(admin), MIB // 2
    bodies = [
        b"[" * half + b"]" * half,
        b"[" + b"[]," * (MIB // 3 - 2) + b"[]]",
        b"[" + b"0," * (half - 2) + b"0]",
        json.dumps({f"{number:x}": 0 for number in range(80_000)}).encode(),
        b"9" * MIB,
        b"\xff\x00" * half,
    ]
    for body in bodies:
        assert (await admin.with_key(SECRET).call("POST", door, data=chunks(body))).status == 200
        assert len((await worker.answer())["events"]) == 1


@pytest.mark.sqlite_only
async def test_github_may_send_25_mib(admin, worker):
    async with FakeGitHub() as github:
        binding = await admin.bind(
            "github", "code", config=github.config() | {"webhook_secret": SECRET, "wake_on": ["push"]}
        )

        def push(text):
            commits = [{"id": "a" * 40, "message": text}]
            repository = {"id": 1, "full_name": "acme/shop", "private": True}
            sender = {"id": 7, "login": "sam", "type": "User"}
            return {"ref": "refs/heads/main", "commits": commits, "repository": repository, "sender": sender}

        async def deliver(body):
            signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
            headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": signature}
            return await admin.call("POST", binding["webhook_urls"]["events"], data=chunks(body), headers=headers)

        refused = await deliver(padded(25 * MIB + 1, push))
        assert refused.status == 413 and f"{25 * MIB} bytes" in refused.text
        assert (await deliver(padded(25 * MIB, push))).status == 200
        assert len(json.dumps(await worker.claim())) < 2 * MIB


async def test_an_attachment_may_have_50_mib(admin, in_turn):
    content = bytes(range(256)) * (50 * MIB // 256)
    refused = await in_turn.call("POST", "/api/v1/turn/files?name=big", data=chunks(content + b"x"))
    assert refused.status == 413 and "WAKELINE_MAX_ATTACHMENT_BYTES" in refused.text
    assert (await in_turn.call("POST", "/api/v1/turn/files?name=big", data=chunks(content))).status == 200
    await admin.outbox(1)
    own = next(it for it in (await in_turn.get("/api/v1/turn/conversation"))["entries"] if it["own"])
    url, headers = f"{admin.url}/api/v1/turn/attachments/{own['uuid']}/0", {"Authorization": f"Bearer {in_turn.key}"}
    for _ in range(5):
        async with admin.http.get(url, headers=headers) as response:
            assert sha256(await response.read()).digest() == sha256(content).digest()


@pytest.mark.sqlite_only
async def test_a_caller_may_have_100_streams(admin, agent):
    async with AsyncExitStack() as stack:
        for path in ["/api/events", "/api/events/notifications"] * 50:
            await stack.enter_async_context(admin.stream(path))
        refusals = await in_batches(admin.call("GET", "/api/events") for _ in range(1000))
        assert {(it.status, "WAKELINE_MAX_STREAMS_PER_CALLER" in it.text) for it in refusals} == {(429, True)}
        async with agent.stream("/api/events") as others:
            assert (await others.frame()).comment == "connected"
    await until(lambda: is_admitted(admin))


@pytest.mark.sqlite_only
@pytest.mark.settings(max_streams_per_caller=1)
async def test_a_stream_with_a_request_queued_behind_it_frees_its_place(process, admin):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(process.url).port)
    health = "GET /healthz HTTP/1.1\r\n\r\n"
    writer.write(f"{health}GET /api/events HTTP/1.1\r\nAuthorization: Bearer {admin.key}\r\n\r\n{health}".encode())
    await reader.readuntil(b": connected")
    writer.close()
    await until(lambda: is_admitted(admin))


async def is_admitted(admin):
    async with admin.http.get(f"{admin.url}/api/events", headers={"Authorization": f"Bearer {admin.key}"}) as response:
        return response.status == 200


@pytest.mark.sqlite_only
@pytest.mark.settings(max_stream_backlog_bytes=1000)
async def test_a_reader_that_never_reads_is_dropped_and_the_others_go_on(process, admin):
    address, loop = URL(process.url), asyncio.get_running_loop()
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        # The kernel sizes the server's send buffer by this, so it fills soon.
        deaf.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 200)
        deaf.connect((address.host, address.port))
        deaf.sendall(f"GET /api/events HTTP/1.1\r\nAuthorization: Bearer {admin.key}\r\n\r\n".encode())
        deaf.setblocking(False)
        assert (await loop.sock_recv(deaf, 100)).startswith(b"HTTP/1.1 200")
        async with admin.stream("/api/events") as healthy:
            for batch in range(100):
                names = [f"{batch}.{number}".ljust(128, "x") for number in range(50)]
                await asyncio.gather(*(admin.post("/api/events", change_body(name)) for name in names))
                assert {(await healthy.data())["entityUuid"] for _ in names} == set(names)
        received = b""
        while chunk := await asyncio.wait_for(loop.sock_recv(deaf, MIB), 30):
            received += chunk
        assert received.count(b"data: ") < 5000


@pytest.mark.settings(max_pending_turns=1000)
async def test_pending_turns_stop_at_the_limit_and_a_claim_takes_50(admin, worker):
    answers = await in_batches(admin.call("POST", FACTS, direct_message()) for _ in range(1500))
    assert Counter(it.status for it in answers) == {200: 1000, 429: 500}
    assert "WAKELINE_MAX_PENDING_TURNS" in answers[-1].text
    assert len((await admin.get("/api/v1/turns", limit=10**6))["turns"]) == 500

    assert len((await worker.answer())["events"]) == 50
    assert (await admin.signal(direct_message()))["status"] == "accepted"


@pytest.mark.sqlite_only
async def test_a_claim_takes_256_kib(admin, worker):
    for _ in range(5):
        await admin.signal(direct_message("x" * (100 << 10)))
    assert [len((await worker.answer())["events"]) for _ in range(3)] == [2, 2, 1]


async def test_100_senders_are_held_with_5_messages_each(admin, agent):
    def from_stranger(number):
        return admin.signal(direct_message(channel=f"dm{number}", author={"id": f"s{number}", "trusted": False}))

    outcomes = await in_batches(from_stranger(number) for _ in range(7) for number in range(150))
    assert Counter(it["status"] for it in outcomes) == {"held": 500, "ignored": 550}
    reasons = Counter(it["reason"].rpartition(" ")[2] for it in outcomes if it["status"] == "ignored")
    assert reasons == {"(WAKELINE_MAX_HELD_SENDERS)": 350, "(WAKELINE_MAX_HELD_MESSAGES)": 200}
    assert await admin.get("/api/notifications/unread-count") == {"count": 100}
    assert (await admin.get("/api/v1/turns"))["turns"] == []


async def test_a_session_may_have_20_schedules_and_callbacks(in_turn):
    wanted = [("callbacks", {"label": "done"}), ("schedules", {"prompt": "Look", "in_s": 3600})] * 100
    answers = await in_batches(in_turn.call("POST", f"/api/v1/turn/{kind}", body) for kind, body in wanted)
    assert Counter(it.status for it in answers) == {200: 20, 429: 180}
    assert all("WAKELINE_MAX_TRIGGERS_PER_SESSION" in it.text for it in answers if it.status == 429)


async def test_a_standing_callback_takes_50_calls_a_second(admin, in_turn):
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"pace": "off"})
    url = (await in_turn.post("/api/v1/turn/callbacks", {"label": "tick", "mode": "standing"}))["url"]
    answers = []
    while not any(it.status == 429 for it in answers):
        answers += await in_batches((admin.call("POST", url, data=b"x" * 40_000) for _ in range(200)), 200)
    assert all("WAKELINE_MAX_CALLBACK_CALLS_PER_S" in it.text for it in answers if it.status != 204)
    turns = (await admin.get("/api/v1/turns", status="pending", limit=500))["turns"]
    assert len(turns) == min(sum(it.status == 204 for it in answers), 500)
    assert max(Counter(turn["created_at"][:19] for turn in turns).values()) == 50


async def test_bots_cause_10_turns_in_a_row_and_one_notice(admin, agent):
    outcomes = await in_batches(admin.signal(direct_message(author={"id": "b1", "bot": True})) for _ in range(300))
    assert sum(it["status"] == "accepted" for it in outcomes) == 10
    assert [row["purpose"] for row in (await admin.get("/api/v1/outbox"))["outbox"]] == ["notice"]
    assert (await admin.signal(direct_message()))["status"] == "accepted"


@pytest.mark.settings(keep_events_days=1e-5, keep_dedupe_days=1e-5, keep_held_days=1e-5, retention_interval_s=0.2)
@pytest.mark.settings(heartbeat_s=0.01)
async def test_what_is_kept_for_a_time_then_goes(admin, agent):
    await in_batches(admin.post("/api/events", change_body(f"task{number}")) for number in range(1000))
    await admin.signal(about("entry_removed", "removed"))
    assert (await admin.signal(message(author={"id": "stranger", "trusted": False})))["status"] == "held"

    async def is_reset():
        async with admin.stream("/api/events", lastEventId=0) as stream:
            return await stream.data() == {}

    async def has_no_tombstone():
        return (await admin.signal(message(id="removed")))["status"] == "accepted"

    async def is_empty(name, path):
        return not (await admin.get(path))[name]

    await until(lambda: is_empty("facts", "/api/v1/trace"))
    await until(lambda: is_empty("senders", "/api/v1/senders"))
    await until(is_reset)
    await until(has_no_tombstone)
