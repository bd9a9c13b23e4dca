import io
import json
import zipfile
from dataclasses import replace

import pytest

from tests.fakes.dingtalk import BOT, GROUP, MEMBER, MESSAGES, FakeDingTalk
from wakeline.adapters.api import (
    CARD_ID_PREFIX,
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    Retryable,
    UnknownOutcome,
    WindowClosed,
    full_text,
)
from wakeline.testing.conformance import AdapterConformance
from wakeline.testing.rig import open_rig

CARD = Card(CARD_ID_PREFIX + "a" * 32, (Option("1", "Now"), Option("2", "Later: *maybe*")))


class TestDingTalk(AdapterConformance):
    fake = FakeDingTalk


@pytest.fixture
async def rig():
    async with open_rig(FakeDingTalk()) as rig:
        yield rig


async def heard(rig, words="Hello", **fields):
    await rig.fake.deliver(rig.fake.message(words, **fields))
    return rig.context.facts[-1]


async def test_a_message_is_acknowledged_only_once_it_is_stored_and_a_late_copy_has_the_same_id(rig):
    rig.context.ingest_error = OSError("The database is down")
    message = rig.fake.message("Slow")
    ack = await rig.fake.push(message)
    await rig.until(lambda: rig.context.refused_ingests > 1, "a second try")
    assert not ack.done()
    rig.context.ingest_error = None
    assert await ack == await rig.fake.deliver(message) == {"response": None}
    assert [fact.source_event_id for fact in rig.context.facts] == [message["msgId"]] * 2


@pytest.mark.parametrize(("group", "chat"), [(False, MEMBER), (True, GROUP)])
async def test_a_reminder_arrives_after_the_reply_address_has_expired_and_can_be_recalled(rig, group, chat):
    fact = await heard(rig, group=group, sessionWebhookExpiredTime=1)
    sent = await rig.make_adapter().send(rig.answer(fact, text="Time to go"))
    assert [(it.channel_id, it.text) for it in rig.fake.delivered] == [(chat, "Time to go")]
    await rig.adapter.send(rig.answer(fact, "delete", target_entry_id=sent.entry_id))
    assert not rig.fake.delivered and not rig.context.secrets


async def test_it_answers_a_ping_skips_what_it_cannot_read_and_reconnects_when_asked(rig):
    assert await rig.fake.deliver({"opaque": "123"}, "ping", "SYSTEM") == {"opaque": "123"}
    [socket] = rig.fake.sockets
    for frame in ("{", "[]", json.dumps({"headers": {"topic": 1}})):
        await socket.send_str(frame)
    assert await rig.fake.deliver({"msgId": 5}, MESSAGES) == {"response": None}
    await rig.fake.push({"reason": "connection is expired"}, "disconnect", "SYSTEM")
    await rig.until(lambda: rig.fake.sockets and socket not in rig.fake.sockets, "a new connection")
    await rig.converse()
    assert len(rig.context.facts) == 1 and not rig.errors


@pytest.mark.parametrize("fields", [{"senderStaffId": None}, {"senderCorpId": "dingother"}, {"senderCorpId": None}])
async def test_an_outsider_is_not_trusted_and_never_has_a_members_id(rig, fields):
    author = (await heard(rig, group=True, **fields)).entry.author
    assert (author.id, author.trusted) == ("$:LWCP_v1:$sam", False)


async def test_someone_without_a_user_id_is_answered_at_their_reply_address_while_it_lasts(rig):
    fact = await heard(rig, senderStaffId=None)
    assert "sendBySession" not in repr(fact) and rig.adapter.drafter(rig.draft(fact)) is None
    await rig.make_adapter().send(rig.answer(fact, "card", text="When?", card=CARD))
    assert rig.fake.delivered[0].text.split("\n")[-2:] == ["Now", "Later: *maybe*"]
    with pytest.raises(WindowClosed):
        await rig.adapter.send(rig.answer(await heard(rig, senderStaffId=None, sessionWebhookExpiredTime=1), text="a"))


async def test_a_quote_of_the_robots_message_names_that_send(rig):
    sent = await rig.adapter.send(rig.answer(await heard(rig, group=True), text="It is red"))
    replied = {"msgType": "text", "msgId": "msgOther==", "senderId": BOT, "content": {"text": "It is red"}}
    text = {"content": " Why?", "isReplyMsg": True, "repliedMsg": replied}
    fact = await heard(rig, group=True, text=text, originalProcessQueryKey=sent.entry_id)
    assert (fact.entry.text, fact.entry.reply_to_id, fact.entry.addressed) == ("Why?", sent.entry_id, True)
    assert (fact.channel.name, fact.entry.mentions_others) == ("测试群", False)


async def test_a_spent_quota_is_named_in_messages_in_sends_and_in_the_check(rig):
    fact = await heard(rig, None, errorCode=20001)
    assert "quota" in full_text(fact.entry.text, fact.entry.content)
    rig.fake.quota_spent = True
    with pytest.raises(Permanent, match="this month's calls"):
        await rig.adapter.send(rig.answer(fact, text="Hello"))
    assert "this month's calls" in (await rig.adapter.check()).problems[0]


@pytest.mark.parametrize(
    ("code", "error"),
    [("send.too.fast", Retryable), ("unknown.send.result", UnknownOutcome), ("invalid.openConversationId", Permanent)],
)
async def test_a_400_is_classified_by_its_code(rig, code, error):
    rig.fake.refusals.append((400, code))
    with pytest.raises(error, match=code):
        await rig.adapter.send(rig.answer(await heard(rig), text="Hello"))


async def test_a_200_that_lists_the_person_as_not_reached_is_a_failure(rig):
    rig.fake.throttled.add(MEMBER)
    with pytest.raises(Retryable):
        await rig.adapter.send(rig.answer(await heard(rig), text="Hello"))
    gone = await heard(rig, senderStaffId="left")
    for send in (rig.answer(gone, text="Hello"), rig.answer(gone, "card", text="Hello", card=CARD)):
        with pytest.raises(Permanent):
            await rig.adapter.send(send)


async def test_the_check_names_each_missing_permission_and_opens_no_socket(rig):
    await rig.stop()
    await rig.until(lambda: not rig.fake.sockets, "the socket to close")
    assert (await rig.adapter.check()).problems == ()
    rig.fake.scopes = {"Card.Instance.Write"}
    first, second = (await rig.adapter.check()).problems
    assert "qyapi_robot_sendmsg" in first and "Card.Streaming.Write" in second and not rig.fake.sockets
    with pytest.raises(CredentialsRefused):
        await rig.make_adapter(client_secret="wrong").check()


@pytest.mark.parametrize(("corp", "actor"), [("dingcorp1", (MEMBER, True)), ("other", (f"other:{MEMBER}", False))])
async def test_a_press_says_who_pressed_also_after_a_restart(rig, corp, actor):
    sent = await rig.adapter.send(rig.answer(await heard(rig, group=True), "card", text="When?", card=CARD))
    [socket] = rig.fake.sockets
    await rig.start()
    await rig.until(lambda: socket not in rig.fake.sockets, "the old socket to close")
    await rig.fake.press(sent.entry_id, "Later: *maybe*", corp=corp)
    action = rig.context.facts[-1].action
    assert (action.id, action.value, (action.actor_id, action.trusted)) == (CARD.id, "2", actor)
    assert rig.fake.buttons(sent.entry_id) == {}


async def test_without_the_permission_for_cards_the_options_are_listed(rig):
    rig.fake.scopes.remove("Card.Instance.Write")
    await rig.adapter.send(rig.answer(await heard(rig), "card", text="When?", card=CARD))
    assert rig.fake.delivered[0].text.endswith("Now\nLater: *maybe*")


async def test_files_are_fetched_and_a_type_that_dingtalk_refuses_is_zipped(rig):
    rig.fake.files["code1"] = b"the plan"
    fact = await heard(rig, None, msgtype="file", content={"fileName": "plan.pdf", "downloadCode": "code1"})
    assert [chunk async for chunk in rig.adapter.download(fact.entry.content[0].file)] == [b"the plan"]
    rig.fake.tokens.clear()
    for file in (File("a.PDF", "application/pdf", b"1"), File("b.png", "image/png", b"2"), File("c.py", "", b"3")):
        await rig.adapter.send(rig.answer(fact, "file", file=file))
    assert [it.get("fileName") for it in rig.fake.contents] == ["a.PDF", None, "c.py.zip"]
    pdf, image, archive = rig.fake.uploads.values()
    assert (pdf, image, zipfile.ZipFile(io.BytesIO(archive)).read("c.py")) == (b"1", b"2", b"3")


async def test_a_retried_file_does_not_repeat_its_caption(rig):
    send = rig.answer(await heard(rig), "file", text="Here", file=File("a.pdf", "application/pdf", b"1"))
    rig.fake.faults.extend([None, "rate_limit"])
    with pytest.raises(Retryable):
        await rig.adapter.send(send)
    await rig.adapter.send(send)
    assert [it.text for it in rig.fake.delivered] == ["Here", ""]


@pytest.mark.parametrize(
    ("markdown", "lines"),
    [
        ("one\ntwo", ["one", "two"]),
        ("| a | b |\n|---|---|\n| 1 | 2 |", ["| a | b |", "| 1 | 2 |"]),
        ("```py\n# *a*\n  - <b>\n1. c\n```\nafter", ["# *a*", "\xa0\xa0- <b>", "1. c", "after"]),
        ("- item\n  ```\n  __a__\n  ```\n- next", ["item", "__a__", "next"]),
        ("![chart](https://a.example/b.png)", ["chart"]),
    ],
)
async def test_lines_tables_code_and_images_stay_readable(rig, markdown, lines):
    await rig.adapter.send(rig.answer(await heard(rig), text=markdown))
    assert [line for line in rig.fake.delivered[0].text.split("\n") if line] == lines


async def test_a_draft_in_a_group_is_one_card_that_ends_as_finished(rig):
    fact = await heard(rig, group=True)
    draft = rig.draft(fact)
    drafter = rig.adapter.drafter(draft)
    draft = replace(draft, handle=await drafter.show(replace(draft, text="One")), shown="One")
    await drafter.show(replace(draft, text="One two"))
    assert [(it.channel_id, it.text) for it in rig.fake.delivered] == [(GROUP, "One two")]
    assert await drafter.finish(draft, rig.answer(fact, text="long " * 700)) is None
    await drafter.finish(draft, rig.answer(fact, text="Done"))
    assert (rig.fake.cards[draft.key]["values"]["flowStatus"], rig.fake.delivered[0].text) == ("3", "Done")
