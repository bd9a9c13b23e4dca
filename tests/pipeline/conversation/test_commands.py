import re
from types import SimpleNamespace

import pytest

from tests.fakes.slack import FakeSlack
from tests.support.api import about, direct_message, message
from tests.support.replies import attach
from tests.support.turns import HeldTurn, said
from tests.support.worker import connect, texts
from wakeline.pipeline.inbound.commands import _COMMANDS, Command, parse

BINDING = SimpleNamespace(agent_uid="rel", agent_name="Release Bot")


@pytest.mark.parametrize(
    "text",
    [
        "/stop",
        "!STOP",
        "\ufeff  /Stop\r\n",
        "！ｓｔｏｐ",
        "/stop!",
        "/stop@rel_bot",
        "<@U1> !stop",
        "@someone, @rel: /stop",
        "@Release Bot /stop",
        "release bot:\n!stop",
    ],
)
def test_spellings_of_a_command(text):
    assert parse(text, BINDING) == Command("stop", "")


@pytest.mark.parametrize("text", ["stop", "please /stop", "/stopwatch", "/stop/here", "/usr/bin", "!", "`/stop`"])
def test_what_is_no_command(text):
    assert parse(text, BINDING) is None


@pytest.mark.parametrize(("pairs", "expected"), [(50, Command("steer", "Go\nleft")), (150_000, None)])
def test_a_command_may_follow_up_to_a_hundred_mentions(pairs, expected):
    assert parse("@a rel " * pairs + "/steer Go\nleft", BINDING) == expected


@pytest.fixture
def write(admin):
    return lambda text, **fields: admin.signal(direct_message(text, **fields))


async def test_an_unknown_command_and_a_bots_command_are_plain_text(worker, write):
    await write("/deploy now")
    await write("/stop", author={"id": "b", "bot": True})
    assert texts(await worker.claim()) == ["/deploy now", "/stop"]


async def test_stop_ends_the_running_turn_for_good_and_the_session_goes_on(admin, worker, turn, write):
    assert (await write("/stop", author={"id": "x", "trusted": False}))["status"] == "held"
    assert (await worker.heartbeat())["stop"] == []
    await write("next")
    stop = direct_message("/stop")
    await admin.signal(stop)
    assert (await worker.stream.data(command="interrupt"))["turnUuid"] == turn.uuid
    assert (await worker.pending(), (await worker.heartbeat())["stop"]) == ([], [turn.uuid])
    assert (await turn.finish("too late"))["status"] == "interrupted"
    following = await worker.claim()
    assert (await admin.signal(stop))["status"] == "duplicate"
    await worker.finish(following, "Next")
    assert await said(admin, 2) == ["Stopped.", "Next"]


@pytest.mark.parametrize("claimed", [False, True])
async def test_a_doubled_stop_spares_the_next_turn(admin, worker, turn, write, travel, claimed):
    following = (await write("next"))["turn_uuid"]
    await write("/stop")
    await turn.finish(status="interrupted", interruptedReason="user")
    if claimed:
        await worker.claim()
    await write("/stop")
    assert (await worker.heartbeat())["stop"] == []
    assert (await admin.turn(following))["status"] == ("running" if claimed else "pending")
    assert (await said(admin, 2))[1].startswith("Already stopped.")
    await travel(4)
    await write("/stop")
    assert (await said(admin, 3))[2] == "Stopped."


async def test_what_was_asked_after_a_stop_can_be_stopped_at_once(worker, turn, begin, write):
    await write("/stop")
    await turn.finish(status="interrupted", interruptedReason="user")
    second = await begin(direct_message("try this instead"))
    await write("/stop")
    assert (await worker.heartbeat())["stop"] == [second.uuid]


async def test_with_nothing_running_stop_cancels_what_waits(admin, worker, write):
    waiting = await write("later")
    for _ in range(2):
        await write("/stop")
    assert (await admin.turn(waiting["turn_uuid"]))["status"] == "cancelled"
    assert await said(admin, 2) == ["Stopped.", "Nothing is running."]


async def test_stop_in_a_thread_means_that_thread_and_at_the_top_level_the_channel(admin, worker, begin):
    first, second, _ = [await begin(message(id=name, channel=where)) for name, where in ("ac", "bc", "xd")]
    await admin.signal(message("/stop", channel="c", thread_id="a"))
    assert (await worker.heartbeat())["stop"] == [first.uuid]
    await admin.signal(message("/stop", channel="c"))
    assert sorted((await worker.heartbeat())["stop"]) == [first.uuid, second.uuid]


@pytest.mark.parametrize("while_running", [False, True])
async def test_new_forgets_the_conversation_and_the_backends(begin, write, while_running):
    turn = await begin(direct_message("my name is Sam"))
    steps = [lambda: turn.finish(backendSessionId="old"), lambda: write("/new")]
    for step in steps[::-1] if while_running else steps:
        await step()
    fresh = await begin(direct_message("who am I?"))
    assert fresh.claimed["turn"]["backendSessionId"] is None
    assert "my name" not in fresh.claimed["prompt"] + str(await fresh.get("conversation"))


@pytest.mark.parametrize("claimed_first", [True, False])
async def test_a_turn_from_before_new_is_answered_and_then_forgotten(admin, worker, begin, write, claimed_first):
    await write("my name is Sam")
    old = await worker.claim() if claimed_first else None
    await write("/new")
    await worker.finish(old or await worker.claim(), "Hello, Zebedee", backendSessionId="old")
    assert "Hello, Zebedee" in await said(admin, 2)
    fresh = await begin(direct_message("who am I?"))
    assert fresh.claimed["turn"]["backendSessionId"] is None
    assert "Zebedee" not in fresh.claimed["prompt"] + str(await fresh.get("conversation"))
    await fresh.finish("A stranger", backendSessionId="new")
    await said(admin, 3)
    later = (await begin(direct_message("sure?"))).claimed
    assert (later["turn"]["backendSessionId"], "A stranger" in later["prompt"]) == ("new", True)


async def test_messages_from_both_sides_of_new_share_no_turn(worker, write):
    for text in ("before", "/new", "after"):
        await write(text)
    old, fresh = await worker.answer(), await worker.answer()
    assert (texts(old), texts(fresh)) == (["before"], ["after"])


async def test_words_after_new_begin_the_fresh_conversation(worker, turn, write):
    await turn.finish(backendSessionId="old")
    await write("/new tell me a joke")
    fresh = await worker.answer()
    assert (texts(fresh), fresh["turn"]["backendSessionId"]) == (["tell me a joke"], None)
    assert "/new" not in fresh["prompt"]


@pytest.mark.settings(turn_attempts=1)
async def test_retry_runs_the_failed_turn_again_and_no_other(admin, worker, turn, write):
    assert (await turn.finish(status="interrupted", interruptedReason="crash"))["status"] == "dead"
    assert (await write("!retry"))["turn_uuid"] == turn.uuid
    assert texts(await worker.answer("At last")) == ["hello"]
    await write("!retry")
    assert "nothing to retry" in (await said(admin, 3))[-1]


async def test_status_answers_while_a_turn_runs(admin, turn, write):
    await write("more")
    await write("/status")
    [text] = await said(admin, 1)
    assert (
        text.startswith("Online. Working for") and "attempt 1. Waiting: 1. In all my conversations: 1 waiting" in text
    )
    assert text.endswith("(It waits for an earlier turn).")


async def test_steering_is_taken_once_and_a_retry_carries_it(worker, turn, write):
    await write("later")
    await write("/steer make it red")
    assert (await worker.stream.data(command="steer"))["turnUuid"] == turn.uuid
    [prompt] = (await turn.post("steering"))["prompts"]
    assert "make it red" in prompt and "later" not in prompt
    assert (await turn.post("steering"))["prompts"] == []
    await turn.finish(status="interrupted", interruptedReason="shutdown")
    assert texts(await worker.claim())[:2] == ["hello", "/steer make it red"]


async def test_steering_whose_answer_was_lost_is_given_again_for_the_same_key(turn, write):
    await write("/steer make it red")
    [lost] = (await turn.post("steering?key=one"))["prompts"]
    await write("/steer and round")
    again, new = (await turn.post("steering?key=one"))["prompts"]
    assert again == lost and "and round" in new
    assert (await turn.post("steering?key=two"))["prompts"] == []


async def test_steering_that_is_not_taken_goes_first(worker, turn, write):
    for text in ("later", "/steer one", "/steer two"):
        await write(text)
    await turn.finish()
    assert texts(await worker.claim()) == ["/steer one", "/steer two", "later"]


async def test_cwd_takes_only_a_name_that_a_daemon_offers(admin, agent, write):
    async with connect(agent, cwdNames="App,docs") as worker:
        for text in ("/cwd /etc", "/cwd app", "go"):
            await write(text)
        assert (await worker.claim())["turn"]["cwd"] == "App"
    assert await said(admin, 2) == ["The directories are `App`, `docs`.", "Working in `App` from now on."]


async def test_cwd_runs_the_text_after_the_name(admin, agent, write):
    async with connect(agent, cwdNames="App,docs") as worker:
        for text in ("/cwd nowhere delete it all", "@agent /CWD docs: fix\nthe index "):
            await write(text)
        claimed = await worker.claim()
    assert (claimed["turn"]["cwd"], [it.strip() for it in texts(claimed)]) == ("docs", ["fix\nthe index"])
    assert await said(admin, 1) == ["The directories are `App`, `docs`. I have not run your message."]


async def test_help_lists_every_command_and_wakes_nobody(admin, worker, write):
    await write("/help")
    [listed] = await said(admin, 1)
    assert set(re.findall(r"`/(\w+)", listed)) == set(_COMMANDS)
    assert await worker.pending() == []


async def test_help_shows_commands_as_slack_needs_them_typed(admin, agent):
    async with FakeSlack() as slack:
        await attach(admin, slack)
        await slack.say("!help")
        [listed] = await slack.wait_for_delivered(1)
    assert "`!stop`" in listed.text and "`/" not in listed.text


async def test_a_running_turn_stops_when_its_last_message_is_removed(admin, worker, write):
    for name in "ab":
        await write(name, id=name)
    turn = HeldTurn(worker, await worker.claim())
    for name, stopped in [("a", []), ("b", [turn.uuid])]:
        await admin.signal(about("entry_removed", name))
        assert (await worker.heartbeat())["stop"] == stopped
    assert (await turn.finish("About that"))["status"] == "interrupted"
    assert (await admin.turn(turn.uuid))["outbox"] == []


async def test_a_turn_that_ends_after_cwd_leaves_no_conversation_of_the_old_directory(agent, write):
    async with connect(agent, cwdNames="app,docs") as worker:
        await write("go")
        running = await worker.claim()
        await write("/cwd docs")
        await worker.finish(running, backendSessionId="in-app")
        resumed = []
        for _ in range(2):
            await write("more")
            claimed = await worker.claim()
            resumed.append(claimed["turn"]["backendSessionId"])
            await worker.finish(claimed, backendSessionId="in-docs")
    assert resumed == [None, "in-docs"]
