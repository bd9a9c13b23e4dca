import json
import re

import pytest
from pydantic import ValidationError

from tests.fakes.slack import BOT_TOKEN, CHANNEL, GUEST, FakeSlack
from wakeline.adapters.api import (
    Attachment,
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    Retryable,
    UnknownOutcome,
)
from wakeline.adapters.slack import SlackAdapter, SlackConfig
from wakeline.testing.rig import open_rig

CARD = Card("card_" + "a" * 32, (Option("yes", "Yes"), *(Option(f"n{n}", "Long " * 20) for n in range(30))))


@pytest.fixture
async def rig():
    async with open_rig(FakeSlack()) as rig:
        yield rig


@pytest.fixture
async def asked(rig):
    await rig.fake.mention("hello")
    return rig.context.facts[0]


async def test_a_reply_is_markdown_in_the_thread(rig, asked):
    sent = await rig.adapter.send(rig.answer(asked, text="**a** <b>"))
    message = rig.fake.find(CHANNEL, sent.entry_id)
    assert message["thread_ts"] == asked.entry.id
    assert (message["blocks"], message["text"]) == ([{"type": "markdown", "text": "**a** <b>"}], "**a** &lt;b&gt;")


@pytest.mark.parametrize(
    "ping", ["<!channel>", "<!HERE|x>", "<!everyone>", "<!subteam^S1>", "@here", "&lt;!channel>", r"<\!here>"]
)
async def test_an_agent_cannot_ping_a_crowd(rig, asked, ping):
    await rig.adapter.send(rig.answer(asked, text=f"{ping} <!-- ops@here.test -->"))
    broken, rest = rig.fake.delivered[0].text.split(" ", 1)
    # An entity is also escaped, so that Slack shows it as it was written.
    assert "\u200b" in broken
    assert broken.replace("\u200b", "") == ping.replace("&", "\\&")
    assert rest == "<!-- ops@here.test -->"


@pytest.mark.parametrize("operation", ["reply", "card"])
async def test_rejected_markdown_is_sent_as_plain_text(rig, asked, operation):
    rig.fake.errors["chat.postMessage"] = ["invalid_blocks"]
    text = "# 1 < 2\n" * 600
    await rig.adapter.send(rig.answer(asked, operation, text=text, card=CARD))
    assert [message.text for message in rig.fake.delivered] == [text]


@pytest.mark.parametrize("transport", FakeSlack.transports)
async def test_a_card_is_pressed_and_then_loses_its_buttons(transport):
    async with open_rig(FakeSlack(transport)) as rig:
        await rig.fake.mention("hello")
        asked = rig.context.facts[0]
        sent = await rig.adapter.send(rig.answer(asked, "card", text="Deploy?", card=CARD))
        await rig.fake.press(sent.entry_id, "Yes")
        await rig.fake.press(sent.entry_id, "Yes", user=GUEST)
        by_member, by_guest = rig.context.facts[-2:]
        assert (by_member.action.id, by_member.action.value, by_member.entry.id) == (CARD.id, "yes", sent.entry_id)
        assert by_member.action.trusted and not by_guest.action.trusted
        await rig.adapter.send(rig.answer(asked, "edit", text="&" * 2000, target_entry_id=sent.entry_id))
        assert [block["type"] for block in rig.fake.find(CHANNEL, sent.entry_id)["blocks"]] == ["markdown"]


async def test_reacting_and_deleting_twice_is_no_error(rig, asked):
    sent = await rig.adapter.send(rig.answer(asked, text="Oops"))
    for reaction in ("👀", ":eyes:"):
        await rig.adapter.send(rig.answer(asked, "react", reaction=reaction, target_entry_id=asked.entry.id))
        await rig.adapter.send(rig.answer(asked, "delete", target_entry_id=sent.entry_id))
    assert rig.fake.reactions == [(asked.entry.id, "eyes")]
    assert rig.fake.find(CHANNEL, sent.entry_id) is None


async def test_files_come_in_from_slack_only(rig):
    await rig.fake.share("notes.txt", b"content")
    [attachment] = rig.context.facts[0].entry.attachments
    assert (attachment.name, attachment.size) == ("notes.txt", 7)
    assert [chunk async for chunk in rig.adapter.download(attachment)] == [b"content"]
    with pytest.raises(Permanent, match="own hosts"):
        await anext(rig.adapter.download(Attachment(name="x", ref=rig.context.door_url)))


async def test_a_file_of_unknown_outcome_is_read_back(rig, asked):
    send = rig.answer(asked, "file", text="Here", file=File("report.csv", "text/csv", b"a,b"))
    assert await rig.adapter.find_sent(send) is None
    rig.fake.faults.append("reset_after_accept")
    with pytest.raises(UnknownOutcome):
        await rig.adapter.send(send)
    [delivered] = rig.fake.delivered
    assert (await rig.adapter.find_sent(send)).entry_id == delivered.id
    assert (delivered.thread_id, rig.fake.files["F0"]["content"]) == (asked.entry.id, b"a,b")


async def test_read_back_pages_and_believes_only_its_own_marker(rig, asked):
    rig.fake.page_size = 1
    send = rig.answer(asked, text="Once")
    rig.fake.record("A copy", thread=asked.entry.id, metadata={"event_payload": {"key": send.key}})
    assert await rig.adapter.find_sent(send) is None
    sent = await rig.adapter.send(send)
    assert await rig.adapter.find_sent(send) == sent


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("not_in_channel", Permanent),
        ("fatal_error", UnknownOutcome),
        ("service_unavailable", Retryable),
        ("account_inactive", CredentialsRefused),
    ],
)
async def test_errors_are_classified(rig, asked, code, kind):
    rig.fake.errors["chat.postMessage"] = [code]
    with pytest.raises(kind, match=code):
        await rig.adapter.send(rig.answer(asked, text="Hello"))


async def test_check_names_missing_scopes_and_wrong_tokens(rig):
    account = await rig.adapter.check()
    assert (account.name, account.problems) == ("@agent in Example", ())
    rig.fake.scopes.remove("users:read")
    [problem] = (await rig.adapter.check()).problems
    assert "users:read" in problem
    with pytest.raises(CredentialsRefused, match="app_token"):
        await rig.make_adapter(app_token=BOT_TOKEN).check()
    with pytest.raises(CredentialsRefused):
        await rig.make_adapter(bot_token="xoxb-wrong").check()


def test_the_manifest_asks_for_what_the_api_needs():
    manifest = json.loads(re.search(r"```json(.*)```", SlackAdapter.setup_guide('My "agent"'), re.DOTALL)[1])
    assert manifest["display_information"]["name"] == 'My "agent"'
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == FakeSlack().scopes


def test_a_config_needs_a_way_in():
    with pytest.raises(ValidationError, match="signing_secret"):
        SlackConfig(bot_token=BOT_TOKEN, app_token=" ")
