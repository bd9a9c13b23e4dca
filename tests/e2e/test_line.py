"""LINE through the real server: reply tokens, the monthly quota, groups and buttons."""

import pytest

from tests.fakes.line import GROUP, MENTION, FakeLine
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def line(site):
    return await site.connect(FakeLine(), sender_policy="anyone", settle_ms=0)


async def test_a_turn_that_outlives_its_token_is_pushed_and_a_spent_quota_fails_visibly(site, line):
    async def answer_slowly(text):
        await line.say("take your time")
        line.reply_tokens.clear()
        await site.worker.answer(text)

    line.quota = 1
    await answer_slowly("first")
    await site.admin.outbox(1)
    await answer_slowly("second")
    [failed] = await site.admin.outbox(1, "failed")
    assert "used up" in failed["error"]
    told = (await site.admin.get("/api/notifications"))["notifications"]
    assert [notification["action"] for notification in told] == ["delivery_failed"]

    await line.say("quick one")
    await site.worker.answer("third")
    await site.admin.outbox(2)
    assert [(way, it[0]["text"]) for way, it in line.sent] == [("push", "first"), ("reply", "third")]


async def test_a_quote_of_the_answer_continues_its_session_also_after_a_restart(site, line):
    await line.say(f"{MENTION} is it up?", GROUP)
    await site.restart()
    first = await site.worker.answer("**Yes**, see [the graph](https://example.com/g)")
    await site.admin.outbox(1)
    [answer], [(way, [message])] = line.delivered, line.sent
    assert (way, answer.text, "quoteToken" in message) == ("reply", "Yes, see the graph (https://example.com/g)", True)
    await line.say("chatter", GROUP)
    await line.say("since when?", GROUP, quotedMessageId=answer.id)
    second = await site.worker.answer()
    assert texts(second) == ["since when?"] and second["ids"]["sessionId"] == first["ids"]["sessionId"]


async def test_a_command_follows_a_mention_with_a_space_in_it(site, line):
    await line.say(f"{MENTION} /help", GROUP)
    assert "/stop" in (await line.wait_for_delivered(1))[0].text


async def test_a_button_answers_a_question(site, line):
    await line.say("deploy")
    turn = site.agent.with_key((await site.worker.claim())["turnToken"])
    question = await turn.post("/api/v1/turn/questions", {"text": "Ship it?", "options": ["Now", "Later"]})
    await site.admin.outbox(1)
    await line.press("Later")
    assert (await turn.get(f"/api/v1/turn/questions/{question['uuid']}", wait=30))["answer"] == "Later"
