"""Messages that arrive while a turn runs, on a binding without `settle_ms`, and what those who wait are told.

The server's clock is stopped, so that no window closes by itself on a slow machine.
"""

import asyncio

import pytest
from sqlalchemy import select

from tests.support.api import direct_message, message
from tests.support.turns import said
from tests.support.waiting import until
from tests.support.worker import texts
from wakeline.common import clock
from wakeline.pipeline.turns.deadlines import turn_jobs
from wakeline.store.schema.outbox import outbox

KIM = {"id": "u2", "name": "Kim"}
FOLLOW_UPS = "steering?follow_ups=true"


@pytest.fixture
async def wait(server, admin, agent, travel):
    await admin.bind(settle_ms=None)
    jobs = turn_jobs(server.services.store)

    async def seconds(count):
        await travel(count)
        for job in jobs:
            await job.run_once(clock.now())

    await seconds(16)  # Notices have a grace period at start-up.
    return seconds


async def sent(admin, count):
    return [(row["operation"], row["text"]) for row in await admin.outbox(count)]


async def test_a_whole_message_is_answered_while_the_clock_stands_still(admin, worker, wait):
    await admin.signal(direct_message(more_follows=False))
    await worker.answer("hi")
    assert await said(admin, 1) == ["hi"]


async def test_an_instant_reply_to_a_lone_message_is_held_only_briefly(admin, wait, begin):
    turn = await begin()
    finishing = asyncio.create_task(turn.finish("hi"))
    await wait(0.35)
    assert (await finishing)["status"] == "ended"
    assert await said(admin, 1) == ["hi"]


@pytest.mark.settings(turn_attempts=1)
@pytest.mark.parametrize("result", [{"text": "half"}, {"status": "interrupted", "interruptedReason": "user"}])
async def test_a_later_part_supersedes_the_attempt_once_and_at_no_cost(admin, worker, wait, begin, result):
    turn = await begin(direct_message("one"))
    finishing = asyncio.create_task(turn.finish(**result)) if "text" in result else None
    await wait(0.3)
    await admin.signal(direct_message("two"))
    assert (await worker.stream.data(command="interrupt"))["turnUuid"] == turn.uuid
    assert (await (finishing or turn.finish(**result)))["status"] == "pending"
    await wait(0.4)
    await admin.signal(direct_message("three"))
    await wait(0.4)
    assert await worker.pending() == []
    await wait(0.1)
    claimed = await worker.answer("whole")
    assert texts(claimed) == ["one", "two", "three"] and "came in parts" in claimed["prompt"]
    assert await said(admin, 1) == ["whole"]


async def test_a_part_extends_the_window_of_the_turn_that_it_joined(admin, worker, wait):
    await admin.signal(direct_message("one"))
    await wait(0.4)
    await admin.signal(direct_message("two"))
    claimed = await worker.claim()
    await wait(0.4)
    await admin.signal(direct_message("three"))
    assert (await worker.finish(claimed))["status"] == "pending"


async def test_a_hint_delays_the_start_until_the_parts_have_come(admin, worker, wait):
    for text in ("one", "two"):
        await admin.signal(direct_message(text, more_follows=True))
        await wait(0.7)
        assert await worker.pending() == []
    await wait(0.05)
    claimed = await worker.answer("whole")
    assert (texts(claimed), claimed["turn"]["attempt"]) == (["one", "two"], 1)


@pytest.mark.parametrize("hints", [(True, True, False), (None, True, None)], ids=["paste", "comment and forwards"])
async def test_in_a_group_the_later_parts_need_no_mention(admin, worker, wait, hints):
    for number, hint in enumerate(hints):
        await admin.signal(message(str(number), addressed=number == 0, more_follows=hint))
    assert (await admin.signal(message("chatter", addressed=False)))["status"] == "recorded"
    await wait(1)
    assert texts(await worker.claim()) == ["0", "1", "2"]


async def test_stop_ends_a_superseded_attempt_for_good(admin, wait, begin):
    turn = await begin()
    for text in ("two", "/stop"):
        await admin.signal(direct_message(text))
    assert (await turn.finish("half"))["status"] == "interrupted"


@pytest.mark.parametrize("case", ["late", "has spoken", "another person", "explicit settle_ms", "webhook"])
async def test_other_messages_supersede_nothing(admin, wait, begin, case):
    kind = "webhook_endpoint" if case == "webhook" else "im_dm"
    if case == "explicit settle_ms":
        await admin.bind(settle_ms=0)
    turn = await begin(direct_message("one", kind=kind))
    if case == "late":
        await wait(0.5)
    if case == "has spoken":
        await turn.post("messages", {"text": "On it"})
    await admin.signal(direct_message("two", kind=kind, author=KIM if case == "another person" else None))
    assert (await turn.finish())["status"] == "ended"


async def test_only_the_answered_persons_follow_up_is_taken_and_a_retry_carries_it(admin, worker, wait, begin):
    turn = await begin(message("paint it", thread_id="t"))
    await wait(1)
    await admin.signal(message("mine too", thread_id="t", author=KIM))
    await admin.signal(message("in red", thread_id="t"))
    assert (await worker.stream.data(command="follow_up"))["turnUuid"] == turn.uuid
    assert (await turn.post("steering"))["prompts"] == []  # A released daemon asks like this.
    taken = await turn.post(FOLLOW_UPS + "&key=k")
    assert texts(taken) == ["in red"] and taken == await turn.post(FOLLOW_UPS + "&key=k")
    assert (await turn.post(FOLLOW_UPS))["prompts"] == []
    await turn.finish(status="interrupted", interruptedReason="shutdown")
    assert sorted(texts(await worker.claim())) == ["in red", "mine too", "paint it"]


async def test_the_reply_answers_the_follow_up_that_was_taken(server, admin, worker, wait, begin):
    turn = await begin(message("paint it", thread_id="t"))
    await wait(1)
    await admin.signal(message("in red", thread_id="t", id="taken"))
    await turn.post(FOLLOW_UPS)
    await admin.signal(message("too late", thread_id="t"))
    await turn.finish("done")
    replied_to = await server.services.store.read(lambda reader: reader.all(select(outbox.c.reply_to_id)))
    assert [row[0] for row in replied_to] == ["taken"]
    assert texts(await worker.claim()) == ["too late"]


async def test_a_message_after_new_is_no_follow_up(admin, wait, begin):
    turn = await begin()
    for text in ("/new", "another matter"):
        await admin.signal(direct_message(text))
    assert (await turn.post(FOLLOW_UPS))["prompts"] == []


@pytest.mark.parametrize(
    ("behind", "words"),
    [("person", "someone else"), ("approval", "allowed or denied"), ("other session", "a slot")],
)
async def test_a_wait_is_explained_once_and_the_notice_is_removed(admin, worker, wait, begin, behind, words):
    turn = await begin()
    if behind == "approval":
        await turn.post("questions", {"text": "May I?", "options": ["Allow"], "kind": "approval", "timeout_s": 600})
    where = {"author": KIM, "channel": "c2" if behind == "other session" else "c1"}
    await admin.signal(direct_message("me too", **where))

    async def explanations():
        return [row for row in (await admin.get("/api/v1/outbox"))["outbox"] if words in row["text"]]

    await wait(4.9)
    assert await explanations() == []
    for _ in range(2):
        await wait(6)
        assert len(await explanations()) == 1
    await admin.signal(direct_message("/status", **where))
    assert len(await explanations()) == 2
    await turn.finish()
    await worker.claim()
    await wait(0)

    async def deleted():
        return ("delete", "") in await sent(admin, 1)

    await until(deleted)


@pytest.mark.parametrize("case", ["public", "bot", "webhook"])
async def test_no_notice_goes_to_a_public_place_or_a_machine(admin, worker, wait, case):
    for author in (None, KIM | {"bot": case == "bot"}):
        fact = direct_message(author=author, kind="webhook_endpoint" if case == "webhook" else "im_dm")
        fact["channel"]["public"] = case == "public"
        await admin.signal(fact)
        if author is None:
            await worker.claim()
    await wait(6)
    assert (await admin.get("/api/v1/outbox"))["outbox"] == []
