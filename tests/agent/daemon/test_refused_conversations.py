"""A conversation that the model's API refuses is replaced, and one that met a passing fault is kept."""

import pytest

from tests.agent.daemon.coder import only
from tests.fakes.models import Say
from tests.support.waiting import until

pytestmark = [pytest.mark.sqlite_only, pytest.mark.settings(turn_backoff_s=0.05)]


async def have_one_good_turn(coder, desk, **variables):
    await coder.start(CLAUDE_CODE_MAX_RETRIES="0", **variables)
    await coder.ask("My name is Sam", Say("Hello, Sam"))
    await desk.hears("Hello, Sam")
    await desk.has_turns("ended", 1)


def is_resumed(conversation):
    """Each prompt of a conversation is a message of its own, and only a new conversation's has the earlier reply."""
    return not any("Hello, Sam" in text and "What is my name?" in text for text in conversation.split('", "'))


async def test_a_refused_conversation_starts_afresh_and_says_so(coder, desk):
    await have_one_good_turn(coder, desk)
    coder.model.refusal = lambda conversation: 400 if is_resumed(conversation) else None
    await coder.ask("What is my name?", Say("Still Sam"))
    await desk.hears("Still Sam")
    await until(lambda: any("started afresh" in it.text for it in desk.slack.delivered))
    assert (await desk.has_turns("ended", 2))[0]["attempt"] == 1
    await coder.ask("And now?", Say("Sam again"))
    await desk.hears("Sam again")
    assert sum("started afresh" in it.text for it in desk.slack.delivered) == 1


@pytest.mark.parametrize("statuses", [[500], [400, 400]], ids=["an outage", "a refusal of any conversation"])
async def test_a_passing_fault_keeps_the_conversation(coder, desk, statuses):
    await have_one_good_turn(coder, desk)
    left = list(statuses)
    coder.model.refusal = lambda conversation: left.pop() if left else None
    await coder.ask("What is my name?", Say("Still Sam"))
    await desk.hears("Still Sam")
    assert is_resumed(coder.model.last_input)
    assert not any("started afresh" in it.text for it in desk.slack.delivered)


@only("acp")
async def test_a_failure_without_a_class_is_blamed_on_the_conversation_only_at_the_third_attempt(coder, desk):
    await have_one_good_turn(coder, desk, TERSE="1")
    coder.model.refusal = lambda conversation: 400 if is_resumed(conversation) else None
    await coder.ask("What is my name?", Say("Still Sam"))
    await desk.hears("Still Sam")
    assert (await desk.has_turns("ended", 2))[0]["attempt"] == 3
