"""Voice notes reach an agent as transcripts, through a real daemon."""

import asyncio
import contextlib
import re

import pytest

from tests.fakes.transcription_api import KEY, FakeTranscriptionApi
from tests.support.api import about, direct_message
from tests.support.speech import silence, whisper_tiny
from tests.support.turns import said, shown
from wakeline.agent import Settings, serve
from wakeline.agent.daemon.voice import transcriber
from wakeline.pipeline.outbox.files import store_file
from wakeline.workspace.bindings.routing import routing_of


@pytest.fixture
async def api():
    async with FakeTranscriptionApi().serving() as fake:
        yield fake


@pytest.fixture
async def record(server, admin, agent):
    """Stores audio where the binding `chat` finds it, and returns its voice part."""
    workspace_id = (await admin.get("/api/v1/workspace"))["workspace"]["uuid"]

    def store(tx, audio):
        return store_file(tx, routing_of(tx).named("agent", "chat").channel_id("c1"), "voice.oga", audio)

    async def make(audio, **fields):
        file = await server.services.store.write(workspace_id, store, audio)
        return {"type": "voice", "file": {"name": file.name, "ref": file.ref}, **fields}

    return make


@pytest.fixture
async def listen(agent, api):
    """Starts a daemon, by default on the fake API. Returns a function that waits for the next turn."""
    tasks, turns = [], asyncio.Queue()

    async def answer(turn):
        turns.put_nowait(turn)
        return "Heard"

    def start(handler=answer, **settings):
        settings = Settings(**{"voice_url": api.url, "voice_api_key": KEY} | settings)
        tasks.append(asyncio.create_task(serve(handler, url=agent.url, key=agent.key, settings=settings)))
        return turns.get

    yield start
    for task in tasks:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def test_the_words_are_fenced_data_that_stay_with_the_message_until_it_is_removed(admin, api, record, listen):
    next_turn = listen()
    note = direct_message("", content=[await record("/new 東京で会いましょう".encode())])
    await admin.signal(note)
    turn = await next_turn()
    assert re.search(r'<(data-\w+) part="voice note".*>\nTranscript: /new 東京で会いましょう\n</\1>', turn.prompt)
    assert "東京" in turn.text and turn.events[0].entry.text == "" and len(turn.files) == 1
    assert await said(admin, 1) == ["Heard"]

    for again in ({}, {"edited": True}, {"content": []}):
        copy = note | {"source_event_id": f"again {again}", "entry": note["entry"] | again}
        assert (await admin.signal(copy))["status"] != "accepted"
    await admin.signal(direct_message("what did I say?"))
    assert "Transcript: /new 東京" in (await next_turn()).prompt and api.uploads == 1

    await admin.signal(about("entry_removed", note["entry"]["id"]))
    await admin.signal(direct_message("and now?"))
    while "and now?" not in (turn := await next_turn()).text:
        pass
    assert "東京" not in turn.prompt + str(await shown(admin))


@pytest.mark.sqlite_only
async def test_a_providers_transcript_is_used_and_forwarded_and_answered_notes_get_one(admin, api, record, listen):
    next_turn = listen()
    earlier = direct_message("", content=[await record(b"the earlier note")])["entry"]
    forward = {"type": "forward", "content": [await record(b"the forwarded note")]}
    own = await record(b"never uploaded", transcript="the provider's words")
    await admin.signal(direct_message("", content=[own, forward], reply_to=earlier))
    found = re.findall("Transcript: (.*)", (await next_turn()).prompt)
    assert set(found) == {"the earlier note", "the provider's words", "the forwarded note"} and api.uploads == 2


@pytest.mark.sqlite_only
async def test_a_note_that_arrives_in_mid_turn_is_transcribed(admin, record, listen):
    started = asyncio.Event()

    async def wait_for_more(turn):
        await turn.send("Working")
        started.set()
        await turn.steered.wait()
        return " ".join(re.findall("Transcript: (.*)", "".join(await turn.take_steering())))

    listen(wait_for_more)
    await admin.signal(direct_message("begin"))
    await started.wait()
    await admin.signal(direct_message("", content=[await record(b"use the blue one")]))
    assert await said(admin, 2) == ["Working", "use the blue one"]


async def assert_both_are_told(admin, turn, reason):
    assert f"[No transcript: {reason}" in turn.prompt and "Do not guess" in turn.prompt
    notice, reply = await said(admin, 2)
    assert f"could not listen to the voice note: {reason}" in notice and reply == "Heard"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("settings", "fields", "reason"),
    [
        ({"voice_model": "OFF"}, {}, "transcription is not set up"),
        ({"voice_api_key": "sk-wrong"}, {}, "the transcription failed"),
        ({}, {"duration_s": 601}, "it is over 10 minutes"),
        ({}, {"file": {"name": "gone.ogg", "ref": "file:gone"}}, "the transcription failed"),
    ],
)
async def test_without_a_transcript_both_sides_are_told(admin, api, record, listen, capfd, settings, fields, reason):
    next_turn = listen(**settings)
    await admin.signal(direct_message("", content=[await record(b"words", **fields)]))
    await assert_both_are_told(admin, await next_turn(), reason)
    assert api.uploads == 0 and "sk-" not in "".join(capfd.readouterr())


@pytest.mark.sqlite_only
async def test_a_note_that_took_too_long_is_tried_again_when_it_is_replied_to(admin, api, record, listen, monkeypatch):
    next_turn, note = listen(), direct_message("", content=[await record(b"at last")])
    with monkeypatch.context() as patch:
        patch.setattr(transcriber, "TIME_LIMIT_S", 0.2)
        api.answering.clear()
        await admin.signal(note)
        await assert_both_are_told(admin, await next_turn(), "the transcription failed")
    api.answering.set()
    await admin.signal(direct_message("try again", reply_to_id=note["entry"]["id"]))
    assert "Transcript: at last" in (await next_turn()).prompt


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("audio", "reason"),
    [
        (lambda: silence(2), "no speech was heard"),
        (lambda: silence(601), "it is over 10 minutes"),
        (lambda: b"not audio" * 100, "the transcription failed"),
    ],
    ids=["silent", "long", "broken"],
)
async def test_faster_whisper_makes_nothing_up(admin, record, listen, audio, reason):
    next_turn = listen(voice_url=None, voice_model=whisper_tiny())
    await admin.signal(direct_message("", content=[await record(audio())]))
    await assert_both_are_told(admin, await next_turn(), reason)


@pytest.mark.sqlite_only
async def test_a_turn_cannot_replace_a_transcript_or_reach_another_conversation(admin, record, worker):
    await admin.signal(direct_message("", content=[await record(b"x", transcript="yes")]))
    first = await worker.claim()
    await admin.signal(direct_message("hello", channel="c2"))
    other = await worker.claim()
    path = first["events"][0]["data"]["entry"]["attachments"][0]["path"] + "/transcript"
    assert (await admin.with_key(other["turnToken"]).call("PUT", path, {"text": "no"})).status == 404
    await admin.with_key(first["turnToken"]).put(path, {"text": "no"})
    assert (await shown(admin))[0]["content"][0]["transcript"] == "yes"
