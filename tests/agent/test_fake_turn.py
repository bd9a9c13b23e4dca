import runpy
from pathlib import Path

import pytest

from wakeline.agent import ConversationEntry, LocalFile
from wakeline.errors import BadRequest, Refusal
from wakeline.testing.turn import FakeTurn, SentFile

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"


def example(name):
    return runpy.run_path(str(EXAMPLES / name))["handle"]


async def test_answers_are_given_in_order_and_then_questions_expire():
    turn = FakeTurn(answers=["Allow", "Deny"])
    assert [await turn.approve("May I?") for _ in range(3)] == [True, False, False]
    assert (await turn.ask("Which?", ["a"])).status == "expired"
    later = await turn.ask("Which?", ["a"], wait=False)
    assert (await turn.question(later.uuid)).status == "open"


async def test_an_answer_that_was_never_offered_fails_the_test():
    with pytest.raises(AssertionError, match="not among the options"):
        await FakeTurn(answers=["Maybe"]).ask("Well?", ["Yes", "No"])


async def test_what_is_sent_is_recorded():
    turn = FakeTurn()
    await turn.send("hello")
    await turn.react("eyes")
    await turn.send_file(b"1,2", name="a.csv", comment="data")
    assert (turn.sent, turn.reactions, turn.sent_files) == (["hello"], ["eyes"], [SentFile("a.csv", b"1,2", "data")])


async def test_bad_input_is_refused_as_by_the_gateway():
    turn = FakeTurn()
    with pytest.raises(BadRequest, match=r"^`text`: "):
        await turn.send("")
    with pytest.raises(Refusal, match="exactly one"):
        await turn.schedule("tea", in_s=1, cron="* * * * *")
    with pytest.raises(Refusal, match="Not found"):
        await turn.cancel_callback("unknown")


async def test_history_is_paged():
    history = [ConversationEntry(uuid=n, id=n, author="a", own=False, text=n, time="") for n in "abcd"]
    turn = FakeTurn(history=history)
    assert await turn.conversation() == history
    assert await turn.conversation(limit=2, before="d") == history[1:3]


async def test_schedules_and_callbacks_come_and_go():
    turn = FakeTurn()
    schedule, callback = await turn.schedule("tea", every_s=60), await turn.create_callback("done")
    await turn.pause_schedule(schedule.uuid)
    assert turn.paused_schedules == {schedule.uuid}
    assert [made.uuid for made in await turn.callbacks() + await turn.schedules()] == [callback.uuid, schedule.uuid]
    await turn.cancel_schedule(schedule.uuid)
    await turn.cancel_callback(callback.uuid)
    assert await turn.callbacks() + await turn.schedules() == []


async def test_steering_is_taken_once():
    turn = FakeTurn()
    turn.steer("faster")
    assert turn.steered.is_set()
    assert (await turn.take_steering(), await turn.take_steering(), turn.steered.is_set()) == (["faster"], [], False)


@pytest.mark.parametrize(
    "output", [None, "", " \r\n", "NO_REPLY\n", "\ufeff NO_REPLY", "`no_reply`.", "Not for me.\nNO_REPLY"]
)
async def test_silence(output):
    assert await FakeTurn().run(lambda turn: output) is None


async def test_a_reply_keeps_the_indentation_of_its_first_line():
    assert await FakeTurn().run(lambda turn: "\n    code\n\n") == "    code"


async def test_wait_in_an_async_handler_is_an_error_and_not_a_deadlock():
    async def handle(turn):
        turn.wait(turn.send("hello"))

    with pytest.raises(RuntimeError, match="use await"):
        await FakeTurn().run(handle)


async def test_the_word_count_example(tmp_path):
    (tmp_path / "a.txt").write_text("three more words")
    turn = FakeTurn("count these", files=[LocalFile("a.txt", tmp_path / "a.txt")])
    assert await turn.run(example("word_count.py")) == "Words: 5"
    assert turn.progress_shown == ["Reading a.txt"]


async def test_the_deploy_example_does_nothing_without_an_answer():
    turn = FakeTurn("Deploy!")
    assert await turn.run(example("deploy.py")) == "Nobody chose, so nothing was deployed."
    assert not turn.open_callbacks
