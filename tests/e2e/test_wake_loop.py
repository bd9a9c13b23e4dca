from tests.support.api import direct_message, message
from tests.support.worker import texts


async def test_a_fact_wakes_a_turn_and_its_reply_is_sent(admin, worker):
    accepted = await admin.signal(message("hello"))
    assert accepted["status"] == "accepted"
    assert (await worker.stream.data(command="deliver_turn"))["turnUuid"] == accepted["turn_uuid"]
    claimed = await worker.answer("hi")
    assert texts(claimed) == ["hello"]
    assert [row["text"] for row in await admin.outbox(1)] == ["hi"]


async def test_the_prompt_holds_the_conversation(admin, worker):
    await admin.signal(direct_message("first question"))
    await worker.answer("first answer")
    await admin.outbox(1)
    await admin.signal(direct_message("second question"))
    prompt = (await worker.claim())["prompt"]
    assert prompt.index("first question") < prompt.index("first answer") < prompt.index("second question")
