"""Slack's streams, status and task display, and the Stop button."""

import asyncio

import pytest

from tests.agent.daemon.desk import desk
from tests.fakes.slack import CHANNEL, DM, GUEST
from tests.support.drafts import shows
from tests.support.waiting import until
from wakeline.adapters.slack.drafts import StreamDrafter
from wakeline.pipeline.drafts import writer
from wakeline.pipeline.providers.delivery import Delivery
from wakeline.pipeline.turns import progress

__all__ = ["desk"]
pytestmark = [pytest.mark.sqlite_only, pytest.mark.settings(outbox_backoff_s=0.01)]


class Agent:
    """Lets the test act as the handler."""

    def __init__(self, desk):
        self.turns, self.replies = asyncio.Queue(), asyncio.Queue()
        desk.serve(self.handle)

    async def handle(self, turn):
        self.turns.put_nowait(turn)
        return await self.replies.get()


@pytest.fixture
async def agent(desk, monkeypatch):
    monkeypatch.setattr(StreamDrafter, "interval_s", 0.02)
    monkeypatch.setattr(StreamDrafter, "account_interval_s", 0)
    monkeypatch.setattr(progress, "_BETWEEN_EDITS", 50)
    monkeypatch.setattr(writer, "_FIRST_DRAFT_AGE", 0)
    return Agent(desk)


async def drafting(desk, agent):
    await desk.slack.mention("go")
    turn = await agent.turns.get()
    turn.draft("It is")
    [ts] = await shows(desk.slack, "It is")
    return turn, ts


@pytest.mark.parametrize("reply", ["It is nearly noon.", "Noon."])
async def test_a_reply_in_a_thread_streams_and_ends_as_the_same_message(desk, agent, reply):
    turn, ts = await drafting(desk, agent)
    turn.draft("It is nearly")
    await shows(desk.slack, "It is nearly")
    agent.replies.put_nowait(reply)
    assert await shows(desk.slack, reply) == [ts]
    assert desk.slack.find(CHANNEL, ts)["streaming_state"] == "completed"
    assert "chat.postMessage" not in desk.slack.calls
    assert ("chat.update" in desk.slack.calls) == (reply == "Noon.")


@pytest.mark.parametrize("place", ["direct", "refused"])
async def test_a_draft_is_an_edited_message_where_there_can_be_no_stream(desk, agent, place):
    desk.slack.errors["chat.startStream"] = ["channel_type_not_supported"]
    await (desk.slack.say if place == "direct" else desk.slack.mention)("go")
    (await agent.turns.get()).draft("It is")
    [ts] = await shows(desk.slack, "It is")
    agent.replies.put_nowait("It is noon.")
    assert await shows(desk.slack, "It is noon.") == [ts]


async def test_an_expired_stream_is_overwritten_by_the_reply(desk, agent):
    _, ts = await drafting(desk, agent)
    desk.slack.end_stream(ts)
    agent.replies.put_nowait("It is noon.")
    assert await shows(desk.slack, "It is noon.") == [ts]


async def test_slacks_own_stop_ends_the_turn_and_leaves_no_draft(desk, agent):
    turn, ts = await drafting(desk, agent)
    desk.slack.end_stream(ts, "stopped_by_user")
    turn.draft("It is nearly")
    await desk.has_turns("interrupted", 1)
    await shows(desk.slack)


async def test_a_stream_whose_start_was_not_answered_is_found_and_removed(desk, agent):
    desk.slack.faults.append("reset_after_accept")
    await desk.slack.mention("go")
    (await agent.turns.get()).draft("It is")
    await until(lambda: "chat.startStream" in desk.slack.calls)
    agent.replies.put_nowait("It is noon.")
    await shows(desk.slack, "It is noon.")


async def test_a_remark_that_is_soon_withdrawn_notifies_nobody(desk, agent, monkeypatch):
    monkeypatch.setattr(writer, "_FIRST_DRAFT_AGE", 60_000)
    texts, write = [], writer.DraftWriter.write
    monkeypatch.setattr(writer.DraftWriter, "write", lambda self, raw: (write(self, raw), texts.append(raw)))
    await desk.slack.mention("go")
    turn = await agent.turns.get()
    for text in ("Let me look.", ""):
        turn.draft(text)
        await until(lambda text=text: text in texts)
    agent.replies.put_nowait("It is noon.")
    await shows(desk.slack, "It is noon.")
    assert not {"chat.startStream", "chat.delete"} & set(desk.slack.calls)


async def test_progress_stays_beside_a_remark_and_gives_way_to_an_answer(desk, agent, monkeypatch):
    monkeypatch.setattr(writer, "_SUBSTANTIAL_AGE", 60_000)
    await desk.slack.mention("go")
    turn = await agent.turns.get()
    await turn.progress("Reading")
    await desk.message("Reading")
    turn.draft("It is")
    await desk.message("It is")
    assert len(desk.heard) == 2
    turn.draft(answer := "It is" + " very" * 60 + " late.")
    await shows(desk.slack, answer)


async def test_the_draft_of_a_deleted_binding_is_removed(desk, agent):
    await drafting(desk, agent)
    await desk.admin.request("DELETE", "/api/v1/agents/agent/signal-bindings/chat")
    agent.replies.put_nowait("It is noon.")
    await shows(desk.slack)


async def test_a_deletion_takes_no_slot_from_the_next_message(desk, agent, monkeypatch):
    intervals = []

    async def pace(_delivery, _channel_id, interval, _lease_until):
        intervals.append(interval)

    monkeypatch.setattr(Delivery, "_pace", pace)
    await desk.slack.say("go")
    await (await agent.turns.get()).progress("Reading")
    await desk.message("Reading")
    agent.replies.put_nowait("NO_REPLY")
    await shows(desk.slack)
    assert intervals == [1000, 0]


def tasks_in(message):
    plans = [block for block in message["blocks"] if block["type"] == "plan"]
    return [(task["title"], task["status"]) for plan in plans for task in plan["tasks"]]


@pytest.mark.parametrize("mishap", [None, "expiry", "shorter plan", "lost answer"])
async def test_a_plan_is_ticked_off_in_the_task_display_and_nothing_of_it_stays(desk, agent, mishap):
    slack = desk.slack
    slack.faults.extend(["reset_after_accept"] * (mishap == "lost answer"))
    thread = await slack.mention("go")
    turn = await agent.turns.get()
    steps = [{"text": "Read", "status": "in_progress"}, {"text": "Fix"}]
    await turn.tools.report_progress(text="Reading `a.py`", steps=steps)
    message = slack.find(CHANNEL, await desk.message("Reading a.py"))
    assert tasks_in(message) == [("Read", "in_progress"), ("Fix", "pending")]
    if mishap == "expiry":
        slack.end_stream(message["ts"])
    kept = 1 if mishap == "shorter plan" else 2
    steps = [{"text": "Read", "status": "completed"}, {"text": "Fix", "status": "in_progress"}]
    await turn.tools.report_progress(text="Editing `a.py`", steps=steps[:kept])
    await until(lambda: tasks_in(message) == [("Read", "complete"), ("Fix", "in_progress")][:kept])
    await until(lambda: slack.statuses == {(CHANNEL, thread): "is working…"})
    assert [block["type"] for block in message["blocks"]].count("actions") == 1
    assert ("chat.update" in slack.calls) == (mishap in ("expiry", "shorter plan"))
    agent.replies.put_nowait("NO_REPLY")
    await shows(slack)
    await until(lambda: not slack.statuses)


async def test_stop_obeys_only_the_trusted_and_only_for_its_own_turn(desk, agent):
    slack = desk.slack
    await slack.say("go")
    turn = await agent.turns.get()
    await turn.progress("First")
    ts = await desk.message("First")
    await turn.progress("Second")
    await desk.message("Second")
    button = dict(slack.find(DM, ts))
    for _ in range(2):
        await slack.press(ts, "Stop", channel=DM, user=GUEST)
    refusal = await desk.hears("Not stopped: only people who may talk to me can stop me.")
    assert not turn.stopped

    await slack.press(ts, "Stop", channel=DM)
    await desk.has_turns("interrupted", 1)
    await shows(slack, refusal.text, "Stopped.")

    await slack.say("again")
    await agent.turns.get()
    slack.channels[DM].append(button)  # A client that still shows the deleted message.
    await slack.press(ts, "Stop", channel=DM)
    agent.replies.put_nowait("Done")
    await shows(slack, refusal.text, "Stopped.", "Done")
