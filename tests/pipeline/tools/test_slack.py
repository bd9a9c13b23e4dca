"""The turn's operations as a Slack user meets them."""

import pytest

from tests.fakes.slack import CHANNEL, DM, GUEST, FakeSlack
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only


def standing(desk, channel):
    return [message["text"] for message in desk.slack.channels[channel] if "bot_id" in message]


async def test_a_receipt_comes_before_any_daemon_does(desk):
    asked = await desk.slack.mention("hello")
    await until(lambda: (asked, "eyes") in desk.slack.reactions)


async def test_progress_and_an_answered_card_leave_a_tidy_thread(desk):
    async def handle(turn):
        await turn.progress("Thinking")
        await desk.hears("Thinking")
        return "Approved" if await turn.approve("Launch?") else "Denied"

    desk.serve(handle)
    thread = await desk.slack.mention("go")
    card = await desk.card("Launch?")
    await desk.slack.press(card, "Deny", user=GUEST)
    await desk.slack.press(card, "Allow")
    await desk.hears("Approved")
    await until(lambda: "Thinking" not in desk.heard)
    _, refusal, reply = standing(desk, CHANNEL)
    assert refusal.startswith("That answer did not count") and reply == "Approved"
    assert "Allow" in desk.slack.find(CHANNEL, card)["text"]
    assert "actions" not in [block["type"] for block in desk.slack.find(CHANNEL, card)["blocks"]]
    assert {message.thread_id for message in desk.slack.delivered} == {thread}


async def test_progress_that_is_refused_holds_up_no_reply_and_alarms_nobody(desk):
    async def handle(turn):
        await turn.progress("Thinking")
        await until(lambda: not desk.slack.faults)
        return "Done"

    desk.slack.faults.append("permanent")
    desk.serve(handle)
    await desk.slack.say("go")
    await desk.hears("Done")
    assert (standing(desk, DM), await desk.notices()) == (["Done"], [])


async def test_a_file_is_fetched_only_from_the_providers_own_host(desk):
    desk.serve(lambda turn: f"{len(turn.files)} files. {turn.prompt.splitlines()[-1]}")
    async with FakeSlack() as elsewhere:
        elsewhere.files["F0"] = {"name": "a.txt", "content": b"theirs"}
        file = {"name": "a.txt", "size": 6, "url_private": f"{elsewhere.url}/files/F0"}
        await desk.slack.write("see", channel=DM, subtype="file_share", files=[file])
        [reply] = await until(lambda: desk.heard)
    assert reply.startswith("0 files") and "could not be fetched" in reply


@pytest.mark.settings(max_attachment_bytes=10)
async def test_a_file_that_is_larger_than_it_claims_is_refused_and_not_cut(desk):
    desk.serve(lambda turn: turn.prompt.splitlines()[-1])
    desk.slack.files["F0"] = {"name": "a.txt", "content": b"x" * 11}
    file = {"name": "a.txt", "size": 1, "url_private": f"{desk.slack.url}/files/F0"}
    await desk.slack.write("see", channel=DM, subtype="file_share", files=[file])
    await desk.message("WAKELINE_MAX_ATTACHMENT_BYTES")
