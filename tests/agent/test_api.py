"""The Python API, `wakeline turn` and the examples, against the real gateway."""

import asyncio
import json
import re
import sys
import threading
from pathlib import Path

import pytest

from tests.agent.daemon.support import WAKELINE
from tests.fakes.slack import DM
from tests.support.waiting import until
from wakeline.agent import GatewayError

pytestmark = pytest.mark.sqlite_only

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"


@pytest.fixture
async def turn(desk):
    return await held_turn(desk)


async def held_turn(desk):
    """A turn that runs for as long as the test does."""
    turns = []

    async def hold(turn):
        turns.append(turn)
        await asyncio.Event().wait()

    desk.serve(hold)
    await desk.slack.say("hello")
    return (await until(lambda: turns))[0]


async def test_a_turn_says_what_happened(turn):
    [event] = turn.events
    assert (turn.text, turn.attempt, event.type) == ("hello", 1, "im.message.addressed")
    assert (event.entry.author.name, event.entry.author.trusted) == ("Sam Member", True)
    assert "hello" in turn.prompt


async def test_messages_files_reactions_and_progress_reach_the_conversation(turn, desk):
    await turn.send("first")
    await turn.send_file(b"1,2", name="数.csv", comment="the figures")
    await turn.react("👍")
    await turn.progress("thinking")
    await desk.hears("the figures")
    await desk.hears("thinking")
    await until(lambda: any(name in ("+1", "thumbsup") for _, name in desk.slack.reactions))
    assert [(file["name"], file["content"]) for file in desk.slack.files.values()] == [("数.csv", b"1,2")]
    asked, answered, *_ = await turn.conversation()
    assert [(entry.text, entry.own) for entry in (asked, answered)] == [("hello", False), ("first", True)]
    assert await turn.conversation(limit=1, before=answered.uuid) == [asked]


async def test_a_question_is_answered_or_expires(turn, desk):
    asking = asyncio.create_task(turn.ask("Tea?", ["Yes", "No"]))
    await desk.slack.press(await desk.card("Tea?"), "No", channel=DM)
    assert (await asking).answer == "No"
    assert (await turn.ask("Coffee?", ["Yes"], timeout_s=0.1)).status == "expired"


async def test_a_question_waits_through_a_restart_of_the_gateway(remote_desk):
    desk, turn = remote_desk, await held_turn(remote_desk)
    asking = asyncio.create_task(turn.approve("Launch?"))
    card = await desk.card("Launch?")
    await turn.send("The card is recorded as sent once this is out.")
    await desk.hears("The card is recorded as sent once this is out.")
    await desk.gateway.kill()
    await desk.gateway.restart()
    await desk.slack.press(card, "Allow", channel=DM)
    assert await asking is True


async def test_callbacks_and_schedules_are_listed_and_cancelled(turn):
    callback = await turn.create_callback("CI finished", mode="standing")
    schedule = await turn.schedule("stand-up", cron="0 9 * * 1-5", timezone="Asia/Tokyo")
    assert "/wh_" in callback.url
    assert [(made.uuid, made.url) for made in await turn.callbacks()] == [(callback.uuid, None)]
    assert await turn.schedules() == [schedule]
    assert await turn.pause_schedule(schedule.uuid) != schedule
    assert await turn.resume_schedule(schedule.uuid) == schedule
    await turn.cancel_callback(callback.uuid)
    await turn.cancel_schedule(schedule.uuid)
    assert await turn.callbacks() + await turn.schedules() == []


async def test_steering_is_signalled_and_taken(turn, desk):
    await desk.slack.say("!steer faster")
    await until(turn.steered.is_set)
    [prompt] = await turn.take_steering()
    assert "faster" in prompt


async def test_a_stopped_synchronous_handler_is_told_and_can_do_nothing_more(desk):
    turns, refusals, ended = [], [], threading.Event()

    def handle(turn):
        turns.append(turn)
        ended.wait(60)
        try:
            turn.wait(turn.send("too late"))
        except GatewayError as error:
            refusals.append(error.status)

    desk.serve(handle)
    await desk.slack.say("hello")
    await until(lambda: turns)
    await desk.slack.say("!stop")
    await desk.has_turns("interrupted", 1)
    ended.set()
    assert (await until(lambda: refusals), turns[0].stopped) == ([401], True)


async def test_a_session_gets_its_backend_id_back(desk):
    def count(turn):
        turn.backend_session_id = (turn.backend_session_id or "") + "|"
        return turn.backend_session_id

    desk.serve(count)
    for expected in ("|", "||"):
        await desk.slack.say("count")
        await desk.hears(expected)


async def test_cancelling_serve_hands_its_turn_back(desk):
    serving = desk.serve(lambda turn: asyncio.Event().wait())
    await desk.slack.say("hello")
    await desk.has_turns("running", 1)
    serving.cancel()
    await asyncio.wait([serving])
    assert len(await desk.turns("pending")) == 1


async def test_an_attachment_is_a_local_file_for_as_long_as_the_turn(desk):
    turns = []

    async def handle(turn):
        turns.append(turn)
        assert await turn.attachment(turn.events[0].entry.uuid) == b"contents"
        return turn.files[0].path.read_text()

    desk.serve(handle)
    await desk.slack.share("../my notes.txt", b"contents")
    await desk.hears("contents")
    [file] = turns[0].files
    assert file.path.name == "1-my_notes.txt"
    assert str(file.path) in turns[0].prompt and str(file.path) in turns[0].resume_prompt
    assert not file.path.parent.exists()


async def test_cwd_picks_the_directory_of_a_session(desk):
    for name in "ab":
        (desk.home / name).mkdir()
    desk.serve(lambda turn: f"in {turn.directory.name}", cwd=[f"{name}={desk.home / name}" for name in "ab"])
    await desk.slack.say("where?")
    await desk.hears("in a")
    await desk.slack.say("!cwd b")
    await desk.slack.say("and now?")
    await desk.hears("in b")


async def test_the_turn_commands(turn, desk):
    async def run(*arguments, stdin=b"", token=turn.token, status=0):
        pipe, env = asyncio.subprocess.PIPE, {"WAKELINE_URL": turn.url, "WAKELINE_TURN_TOKEN": token}
        process = await asyncio.create_subprocess_exec(
            WAKELINE, "turn", *arguments, env=env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        output, errors = await process.communicate(stdin)
        assert process.returncode == status, errors
        return json.loads(output) if output else errors.decode()

    (desk.home / "report.txt").write_text("all well")
    assert await run("send", "-", stdin="\ufeffこんにちは".encode()) == ""
    await run("send-file", str(desk.home / "report.txt"), "--comment", "the report")
    await desk.hears("こんにちは")
    await desk.hears("the report")
    await asyncio.gather(run("react", "tada"), run("progress", "thinking"))
    await desk.hears("thinking")
    await until(lambda: any(name == "tada" for _, name in desk.slack.reactions))
    await desk.slack.share("given.json", b'["contents"]')
    asked, *_, shared = await run("conversation")
    assert (asked["text"], shared["attachments"][0]["name"]) == ("hello", "given.json")
    assert await run("attachment", shared["uuid"]) == ["contents"]
    question = await run("ask", "Tea?", "Yes", "No", "--no-wait")
    await desk.slack.press(await desk.card("Tea?"), "No", channel=DM)
    assert (question["status"], (await run("question", question["uuid"]))["answer"]) == ("open", "No")
    await run("approve", "Launch?", "--timeout-s", "0.1", status=1)
    callback = await run("callback", "create", "done", "--expires-at", "2999-01-01T00:00:00Z")
    assert "/wh_" in callback["url"]
    schedule = await run("schedule", "create", "tea", "--in-s", "600")
    schedules, callbacks = await asyncio.gather(run("schedule", "list"), run("callback", "list"))
    assert (schedules, [it["uuid"] for it in callbacks]) == ([schedule], [callback["uuid"]])
    for change, statuses in [("pause", ["paused"]), ("resume", ["active"]), ("cancel", [])]:
        await run("schedule", change, schedule["uuid"])
        assert [it.status for it in await turn.schedules()] == statuses
    await asyncio.gather(run("callback", "cancel", callback["uuid"]), desk.slack.say("!steer faster"))
    assert await turn.callbacks() == []
    assert "faster" in (await run("steering"))[0]
    assert "only inside a turn" in await run("steering", token="", status=1)


async def test_the_deploy_example_is_woken_by_its_callback_in_the_same_thread(desk):
    await desk.start("--handler", f"{EXAMPLES}/deploy.py:handle")
    thread = await desk.slack.mention("deploy")
    await desk.slack.press(await desk.card("Where to?"), "Staging")
    url = await until(lambda: re.search(r"http[^`\s]+wh_[^`\s]+", "\n".join(desk.heard)))
    async with desk.slack.http.post(url[0]) as response:
        assert response.status == 204
    assert (await desk.hears("CI has called back. The deployment is over.")).thread_id == thread


async def test_the_reminder_example(desk):
    await desk.start_program(sys.executable, EXAMPLES / "reminder.py")
    await desk.slack.say("in 1 second: tea")
    await desk.hears("Reminder: tea")


async def test_the_shell_example(desk):
    await desk.start("--", EXAMPLES / "shout.sh")
    await desk.slack.say("hello")
    await desk.hears("HELLO")
    assert desk.heard == ["Clearing my throat…", "HELLO"]
