"""How a handler's and a command's text becomes a draft. Part of it follows docs/how-to/stream-a-reply.md."""

import asyncio
import contextlib
import itertools
import re
import runpy
import shlex
import threading

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.docs.pages import ROOT
from tests.support.waiting import until
from wakeline.agent import serve
from wakeline.agent.client import Client
from wakeline.agent.daemon.drafts import DraftSender
from wakeline.agent.runner import TurnFailed
from wakeline.testing.turn import FakeTurn
from wakeline.wire.daemon import MAX_DRAFT_LENGTH

pytestmark = pytest.mark.sqlite_only

HOW_TO = (ROOT / "docs/how-to/stream-a-reply.md").read_text(encoding="utf-8")


@pytest.fixture
def examples(tmp_path, monkeypatch):
    for name, source in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", HOW_TO):
        (tmp_path / name).write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


async def drafts_and_reply(admin):
    drafts = []
    async with admin.stream("/api/events", include="drafts") as stream:
        await admin.post("/api/v1/agents/agent/messages", {"text": "Count me in"})
        while not (draft := await stream.data())["ended"]:
            drafts.append(draft["text"])
    [row] = await admin.outbox(1)
    return drafts, row["text"]


@pytest.mark.parametrize(
    ("start", "first", "reply"),
    [
        ("--handler counter:count", "1…", "1… 2… 3… 4… 5… Go!"),
        ("-- sh -c 'echo Building; sleep 2; echo Done'", "Building", "Building\nDone"),
    ],
)
async def test_the_how_tos_agents_stream(examples, server, admin, agent, spawn, start, first, reply):
    assert f"wakeline up {start}\n" in HOW_TO
    await spawn("daemon", "--url", server.url, *shlex.split(start), api_key=agent.key)
    drafts, sent = await drafts_and_reply(admin)
    assert drafts[0].startswith(first)
    assert all(reply.startswith(draft) for draft in drafts)
    assert sent == reply


async def test_the_how_tos_rewritten_draft_and_its_test(examples, server, admin, agent):
    stop = asyncio.Event()
    edit = runpy.run_path(examples / "editor.py")["edit"]
    serving = asyncio.create_task(serve(edit, url=server.url, key=agent.key, stop=stop))
    assert await drafts_and_reply(admin) == (["A rough answer"], "A polished answer")
    stop.set()
    await serving
    await runpy.run_path(examples / "test_counter.py")["test_it_counts_aloud"]()


async def test_a_plain_generator_streams_and_skips_empty_pieces():
    def handler(turn):
        yield from ("a", None, "", "b")

    turn = FakeTurn()
    assert (await turn.run(handler), turn.drafts) == ("ab", ["a", "ab"])


@pytest.mark.parametrize(("piece", "cause"), [(b"x", "yielded bytes"), ("x" * 10_000, "more than 16 MiB")], ids=[1, 2])
async def test_a_bad_or_endless_generator_fails_and_is_closed(piece, cause):
    closed = []

    async def handler(turn):
        try:
            while True:
                yield piece
        finally:
            closed.append(True)

    turn = FakeTurn()
    with pytest.raises(TurnFailed, match=cause):
        await turn.run(handler)
    assert closed
    assert len(turn.drafts) <= 4


class Gateway:
    """Hands each request's updates to the test, and answers as the test then says."""

    def __init__(self):
        self.requests, self.answers = asyncio.Queue(), asyncio.Queue()

    async def handle(self, request):
        self.requests.put_nowait((await request.json())["drafts"])
        return await self.answers.get()

    async def texts(self):
        return [(it["sequence"], it["text"]) for it in await asyncio.wait_for(self.requests.get(), 30)]

    def accept(self, *unwanted):
        self.answers.put_nowait(web.json_response({"success": True, "data": {"unwanted": unwanted}}))


@pytest.fixture
async def gateway():
    app, gateway = web.Application(), Gateway()
    app.router.add_post("/api/daemon/drafts", gateway.handle)
    async with TestServer(app) as listening, Client(str(listening.make_url("")), "key") as client:
        gateway.sender = DraftSender(client)
        yield gateway


async def test_only_the_newest_text_follows_a_request_and_a_failed_one_is_repeated(gateway):
    with gateway.sender.drafting("turn", "admission") as write:
        threading.Thread(target=write, args=["One"]).start()
        assert await gateway.texts() == [(1, "One")]
        write("One two")
        write("x" * (MAX_DRAFT_LENGTH + 1))
        gateway.accept()
        assert await gateway.texts() == [(2, "x" * MAX_DRAFT_LENGTH)]
        write("")
        gateway.accept()
        assert await gateway.texts() == [(3, "")]
        gateway.answers.put_nowait(web.Response(status=502))
        assert await gateway.texts() == [(4, "")]


async def test_an_unwanted_or_finished_draft_is_sent_no_more(gateway):
    sender = gateway.sender
    with sender.drafting("a", "unwanted") as unwanted, sender.drafting("b", "kept") as kept:
        with sender.drafting("c", "finished") as finished:
            unwanted("One")
        assert await gateway.texts() == [(1, "One")]
        gateway.accept("unwanted")
        unwanted("Two")
        finished("Late")
        kept("Three")
        assert await gateway.texts() == [(1, "Three")]


async def test_many_long_drafts_take_turns_in_bounded_requests(gateway):
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(gateway.sender.drafting("turn", str(number))) for number in range(7)]
        sent = []
        for revision in itertools.count():
            for write in writers:
                write(str(revision) * 30_000)
            await until(lambda: not gateway.requests.empty())
            updates = gateway.requests.get_nowait()
            assert len(updates) <= 3
            sent += [it["admissionUuid"] for it in updates]
            gateway.accept()
            if len(sent) >= 7:
                break
        assert sorted(sent[:7]) == list("0123456")
