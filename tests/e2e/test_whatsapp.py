"""WhatsApp through the real server: the handshake, late failures, the 24-hour window and buttons."""

import pytest

from tests.fakes.whatsapp import NO_NUMBER, FakeWhatsApp, body
from tests.support.waiting import until
from tests.support.worker import texts

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def whatsapp(site):
    return await site.connect(FakeWhatsApp(), sender_policy="anyone", settle_ms=0)


async def test_the_handshake_needs_the_verify_token(whatsapp):
    assert await whatsapp.verify() == (200, "1158201444")
    for wrong in ({"token": "wrong"}, {"token": ""}, {"mode": "unsubscribe"}):
        status, text = await whatsapp.verify(**wrong)
        assert status == 403 and "1158201444" not in text


async def test_a_reply_that_is_accepted_and_then_fails_shows_as_failed(site, whatsapp):
    await whatsapp.say("hello", NO_NUMBER)
    whatsapp.undeliverable = True
    await site.worker.answer("hi")
    await site.admin.outbox(1)
    await whatsapp.report()
    [failed] = await site.admin.outbox(1, "failed")
    assert "Message undeliverable" in failed["error"]
    told = (await site.admin.get("/api/notifications"))["notifications"]
    assert [notification["action"] for notification in told] == ["delivery_failed"]


async def test_a_reply_after_24_hours_is_sent_when_the_person_writes_again(site, whatsapp):
    await whatsapp.say("tell me tomorrow")
    whatsapp.open_windows.clear()
    await site.worker.answer("It is done")
    await site.admin.outbox(1)
    await whatsapp.report()
    [failed] = await site.admin.outbox(1, "failed")
    assert "24 hours" in failed["error"] and not whatsapp.delivered
    await whatsapp.say("any news?")
    assert [message.text for message in await whatsapp.wait_for_delivered(1)] == ["It is done"]


async def test_a_message_in_a_delivery_of_three_megabytes_shows_typing_and_wakes_the_agent(site, whatsapp):
    others = [whatsapp.change(body("text", {"body": "x" * 4000}), number_id="1") for _ in range(660)]
    await whatsapp.deliver(*others, ours := whatsapp.change(body("text", {"body": "hello"})))
    assert texts(await site.worker.answer()) == ["hello"]
    assert await until(lambda: whatsapp.typing) == [ours["value"]["messages"][0]["id"]]


async def test_a_button_answers_a_question(site, whatsapp):
    await whatsapp.say("deploy")
    turn = site.agent.with_key((await site.worker.claim())["turnToken"])
    question = await turn.post("/api/v1/turn/questions", {"text": "Ship it?", "options": ["Now", "Later"]})
    await site.admin.outbox(1)
    await whatsapp.press(1)
    assert (await turn.get(f"/api/v1/turn/questions/{question['uuid']}", wait=30))["answer"] == "Later"
