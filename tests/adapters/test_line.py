from dataclasses import replace

import pytest

from tests.fakes.line import GROUP, GROUP_ID, MENTION, OTHER, PERSON, ROOM, ROOM_ID, FakeLine, Refused, checked
from wakeline.adapters.api import Card, Option, Permanent, Retryable, UnknownOutcome
from wakeline.adapters.line.config import LineConfig
from wakeline.testing.rig import open_rig

CARD_ID = "card_" + "a" * 32


@pytest.fixture
async def rig():
    async with open_rig(FakeLine()) as rig:
        yield rig


async def fact_of(rig, event):
    await rig.fake.deliver(event)
    return rig.context.facts[-1]


def ways(rig):
    return [way for way, _ in rig.fake.sent]


@pytest.mark.parametrize(
    "message", [{"type": "text"}, {"type": "text", "text": "a", "quote_token": "b"}, {"type": "x"}]
)
def test_the_sdk_refuses_a_missing_field_an_unknown_field_and_an_unknown_type(message):
    with pytest.raises(Refused):
        checked("PushMessageRequest", {"to": PERSON, "messages": [message]})


async def test_a_token_is_used_once_on_any_instance_and_then_a_push_follows(rig):
    fact = await rig.converse()
    for text in ("One", "Two"):
        await rig.make_adapter().send(rig.answer(fact, text=text))
    assert ways(rig) == ["reply", "push"] and rig.fake.used == 1
    assert not rig.context.state, "Tokens are secrets"


async def test_in_a_group_each_answer_quotes_its_question_and_is_free(rig):
    questions = [rig.fake.message(f"{MENTION} {text}", GROUP) for text in ("one", "two")]
    await rig.fake.deliver(*questions)
    for fact in rig.context.facts:
        await rig.adapter.send(rig.answer(fact, text="Yes"))
    assert ways(rig) == ["reply", "reply"]
    assert [it[0]["quoteToken"] for _, it in rig.fake.sent] == [it["message"]["quoteToken"] for it in questions]


async def test_a_late_answer_uses_the_token_of_a_newer_message(rig):
    fact = await fact_of(rig, rig.fake.message(f"{MENTION} slow", GROUP))
    rig.fake.reply_tokens.clear()
    await rig.fake.say("chatter", GROUP)
    await rig.adapter.send(rig.answer(fact, text="Done"))
    assert ways(rig) == ["reply"]


async def test_a_push_in_doubt_is_not_repeated_even_with_a_fresh_token(rig):
    send = rig.answer(await rig.converse(), text="Once")
    rig.fake.reply_tokens.clear()
    rig.fake.faults.append("reset_after_accept")
    with pytest.raises(UnknownOutcome):
        await rig.adapter.send(send)
    await rig.converse("Well?")
    sent = await rig.make_adapter().send(replace(send, in_doubt=True, text="(Possible duplicate) Once"))
    assert [(it.id, it.text) for it in rig.fake.delivered] == [(sent.entry_id, "Once")]


@pytest.mark.parametrize(("source", "chat_id", "name"), [(GROUP, GROUP_ID, "Ops"), (ROOM, ROOM_ID, None)])
async def test_only_a_mention_of_the_account_addresses_it(rig, source, chat_id, name):
    own = await fact_of(rig, rig.fake.message(f"😀 {MENTION} look here", source))
    assert (own.entry.text, own.entry.addressed, own.entry.mentions_others) == ("😀 @Wake_Bot look here", True, False)
    assert (own.channel.id, own.channel.kind, own.channel.name) == (chat_id, "im_group", name)
    assert (own.entry.author.name, own.entry.author.trusted) == ("Ada", False)
    other = await fact_of(rig, rig.fake.message("@Bo look", source, quotedMessageId=own.entry.id))
    assert (other.entry.addressed, other.entry.mentions_others, other.entry.reply_to_id) == (False, True, own.entry.id)


async def test_senders_whom_line_withholds_share_no_id(rig):
    nameless = {"type": "group", "groupId": GROUP_ID}
    first, second = [(await fact_of(rig, rig.fake.message("hi", nameless))).entry.author for _ in range(2)]
    assert first.id != second.id and not first.authenticated


async def test_names_are_asked_for_once_and_never_hold_a_message_up(rig):
    rig.fake.answers_lookups.clear()
    assert (await rig.converse("slow")).entry.author.name is None
    rig.fake.answers_lookups.set()
    for _ in range(2):
        assert (await fact_of(rig, rig.fake.message("hi"))).entry.author.name == "Ada"
        assert (await fact_of(rig, rig.fake.message("hi", GROUP | {"userId": OTHER}))).entry.author.name is None
    assert rig.fake.lookups == 3


async def test_an_edit_and_an_unsend_name_their_message(rig):
    first = await fact_of(rig, rig.fake.message("tpyo", GROUP))
    edit = await fact_of(rig, rig.fake.message("typo", GROUP, event="messageEdited", id=first.entry.id))
    assert (edit.entry.id, edit.entry.text, edit.entry.edited) == (first.entry.id, "typo", True)
    removal = await fact_of(rig, rig.fake.event("unsend", GROUP, unsend={"messageId": first.entry.id}))
    assert (removal.kind, removal.channel.id, removal.entry.id) == ("entry_removed", GROUP_ID, first.entry.id)


async def test_probes_standby_and_unreadable_events_lose_nothing_beside_them(rig):
    await rig.fake.deliver()
    follow = rig.fake.event("follow", follow={"isUnblocked": False})
    newer = rig.fake.message("x") | {"message": {"id": "7", "type": "hologram"}}
    broken = rig.fake.message("x") | {"timestamp": 10**30}
    await rig.fake.deliver(follow, None, broken, rig.fake.message("theirs", mode="standby"), newer)
    [fact] = rig.context.facts
    assert "hologram" in fact.entry.content[0].label


async def test_ten_long_options_fit_and_a_press_brings_a_free_reply(rig):
    fact = await rig.converse()
    options = tuple(Option(str(number), f"{number}{'😀' * 74}") for number in range(10))
    sent = await rig.adapter.send(rig.answer(fact, "card", text="字" * 5000, card=Card(CARD_ID, options)))
    assert sent.entry_id == rig.fake.delivered[0].id
    await rig.fake.press(options[7].label)
    action = rig.context.facts[-1].action
    assert (action.id, action.value, action.actor_id, action.actor_name) == (CARD_ID, "7", PERSON, "Ada")
    await rig.adapter.send(rig.answer(fact, text="Thanks"))
    assert ways(rig) == ["reply", "reply"]


async def test_a_rich_menus_postback_is_an_action(rig):
    fact = await fact_of(rig, rig.fake.event("postback", postback={"data": "book", "params": {"date": "2027-02-01"}}))
    assert (fact.action.id, fact.action.value) == ("postback", {"data": "book", "date": "2027-02-01"})


async def test_the_loading_animation_is_only_for_direct_chats(rig):
    for fact in (await fact_of(rig, rig.fake.message("hi", GROUP)), await rig.converse()):
        await rig.adapter.send(rig.answer(fact, "typing"))
    assert rig.fake.loading == [PERSON]


async def test_a_voice_note_is_fetched_once_it_is_ready_and_until_it_is_unsent(rig):
    async def fetched():
        return b"".join([chunk async for chunk in rig.adapter.download(voice.file)])

    entry = (await fact_of(rig, rig.fake.message(type="audio", duration=1500, contentProvider={"type": "line"}))).entry
    [voice] = entry.content
    rig.fake.files[entry.id], rig.fake.preparing = b"sound", {entry.id}
    with pytest.raises(Retryable, match="preparing"):
        await fetched()
    rig.fake.preparing.clear()
    assert (await fetched(), voice.duration_s) == (b"sound", 1.5)
    rig.fake.files.clear()
    with pytest.raises(Permanent, match="410"):
        await fetched()


def test_lines_own_files_come_from_its_data_host():
    assert LineConfig(channel_secret="a", channel_access_token="b").files_url == "https://api-data.line.me"


async def test_the_check_names_each_step_that_is_left_and_the_webhook_is_registered(rig):
    async def problems():
        return " ".join((await rig.adapter.check()).problems)

    assert "only https" in await problems() and rig.fake.webhook is None
    rig.context.door_url = "https://gateway.example/door"
    rig.fake.webhook = {"endpoint": "https://other.example/hook", "active": False}
    assert "leads elsewhere" in await problems()
    await rig.adapter.maintain()
    assert rig.fake.webhook["endpoint"] == "https://gateway.example/door/events"
    assert "Use webhook" in await problems()
    rig.fake.webhook["active"] = True
    assert await problems() == ""
    rig.fake.used = rig.fake.quota
    assert "used up" in await problems()
