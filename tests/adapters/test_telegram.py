import copy
import json

import msgspec
import pytest
from pydantic import ValidationError

from tests.fakes.telegram import BOT, DIRECT, GROUP, TOKEN, TOPIC, FakeTelegram, Refused
from tests.support.samples import SAMPLES, sample
from wakeline.adapters.api import (
    Attachment,
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    PlaceGone,
    Retryable,
    Sent,
)
from wakeline.adapters.telegram.inbound import facts_of
from wakeline.adapters.telegram.markdown import measure, render
from wakeline.adapters.telegram.payloads import Peer, Update
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of

CARD = Card("card_" + "b" * 32, (Option("yes", "Yes"), Option("no", "No")))
FORUM = "-1001234567489"
# Kind, channel, entry, thread, quoted entry and text of each fact.
SAMPLE_FACTS = {
    "bare_message.media_group": [("entry", "250918540", "198283", None, None, "")],
    "bare_message.migrate_from_chat_id": [],
    "bare_message.migrate_to_chat_id": [],
    "callback_query": [("action", "222222222", "69587", None, None, "")],
    "callback_query_inaccessible_message": [("action", "222222222", "69587", None, None, "")],
    "channel_post": [("entry", "456", "123", None, None, "Ciao")],
    "edited_message": [("entry", "999999999", "23762", None, "23758", "Editing this message")],
    "entities": [("entry", "321654", "123", None, None, "test bold underline 😆👍 [look here](http://google.it/)")],
    "message": [("entry", "456", "123", None, None, "Ciao")],
    "message.mention": [("entry", "7527593", "133", None, None, "@vercelchatsdkbot hi")],
    "message_different_topic_reply": [("entry", FORUM, "72", "topic:33", "70", "bbbb")],
    "message_general_topic_reply": [("entry", FORUM, "68", None, "66", "bbbb")],
    "message_reaction": [("reaction", "456", "123", None, None, "")] * 2,
    "message_topic": [("entry", FORUM, "35", "topic:33", None, "lòklò")],
    "photo": [("entry", "11111111", "456901", None, None, "asdasdasdasdasdasd")],
}


def sample_facts(name):
    payload = json.loads(sample("telegram", f"{name}.json"))
    update = {"update_id": 1, "message": payload} if name.startswith("bare_") else payload
    return facts_of(msgspec.convert(update, Update), Peer(1, username="VercelChatSdkBot"))


@pytest.fixture
async def rig(request):
    async with open_rig(FakeTelegram(getattr(request, "param", "polling"))) as rig:
        yield rig


both_transports = pytest.mark.parametrize("rig", FakeTelegram.transports, indirect=True)


def last_call(rig):
    return next(call for call in reversed(rig.fake.calls) if call[0] != "getUpdates")


@pytest.mark.parametrize("name", SAMPLE_FACTS)
def test_a_sample_yields_its_facts(name):
    assert [
        (fact.kind, fact.channel.id, fact.entry.id, fact.entry.thread_id, fact.entry.reply_to_id, fact.entry.text)
        for fact in sample_facts(name)
    ] == SAMPLE_FACTS[name]


@pytest.mark.parametrize("name", [name for name, facts in SAMPLE_FACTS.items() if facts and facts[0][0] == "entry"])
def test_all_that_a_sample_shows_is_in_the_prompt(name):
    payload = json.loads(sample("telegram", f"{name}.json"))
    assert missing_from(prompt_of(sample_facts(name)), Sample(name, payload), FakeTelegram.invisible) == []


def test_the_particulars_of_the_samples():
    assert sample_facts("message.mention")[0].entry.addressed
    assert {path.stem for path in (SAMPLES / "telegram").iterdir()} == set(SAMPLE_FACTS)
    edit = sample_facts("edited_message")[0].entry
    assert (edit.edited, edit.provider_time.timestamp()) == (True, 1584985245)
    assert [(file.ref, file.content_type) for file in sample_facts("photo")[0].entry.attachments] == [
        ("SAAS", "image/jpeg")
    ]
    assert sample_facts("bare_message.media_group")[0].entry.attachments[0].size == 1381334
    assert [fact.reaction.key for fact in sample_facts("message_reaction")] == ["1234567890123456789", "🤡"]
    assert sample_facts("callback_query")[0].action.id == "thedata"
    assert sample_facts("message_topic")[0].channel.public


@pytest.mark.parametrize(
    ("written", "fields", "read", "addressed", "mentions_others"),
    [
        ("😀 @Wake_Bot look", {}, "😀 @Wake_Bot look", True, False),
        ("/stop@wake_bot now", {}, "/stop now", True, False),
        ("/stop@other_bot", {}, "/stop@other_bot", False, True),
        ("@bob look", {}, "@bob look", False, True),
        ("yes", {"reply_to_message": {"message_id": 5, "chat": GROUP, "from": BOT}}, "yes", True, False),
    ],
)
async def test_who_is_addressed_in_a_group(rig, written, fields, read, addressed, mentions_others):
    await rig.fake.say_in_group(written, **fields)
    entry = (await rig.context.wait_for_facts(1))[0].entry
    assert (entry.text, entry.addressed, entry.mentions_others) == (read, addressed, mentions_others)


async def test_an_anonymous_administrator_is_the_chat_and_not_a_bot(rig):
    await rig.fake.say_in_group("Notice", sender_chat=GROUP, **{"from": {"id": 1087968824, "is_bot": True}})
    author = (await rig.hear("Notice")).entry.author
    assert (author.id, author.bot) == (str(GROUP["id"]), False)


async def test_a_reply_goes_to_its_topic_and_an_entry_is_not_taken_for_one(rig):
    await rig.fake.say_in_group("in topic", message_thread_id=TOPIC, is_topic_message=True)
    await rig.fake.say_in_group("at the top")
    for text in ("in topic", "at the top"):
        fact = await rig.hear(text)
        await rig.adapter.send(rig.answer(fact, text="Hi"))
        assert last_call(rig)[1]["reply_parameters"]["message_id"] == int(fact.entry.id)
    assert [message.thread_id for message in rig.fake.delivered] == [f"topic:{TOPIC}", None]


@both_transports
async def test_an_album_shares_a_thread_and_its_files_can_be_fetched(rig):
    rig.fake.files = {"one": b"1", "two": b"2"}
    for file_id, caption in [("one", "@wake_bot compare"), ("two", "")]:
        message = rig.fake.message(GROUP, media_group_id="7", caption=caption, photo=[{"file_id": file_id}])
        await rig.fake.push(message=message)
    first, second = [fact.entry for fact in await rig.context.wait_for_facts(2)]
    assert (second.thread_id, second.addressed) == (first.id, True)
    assert [chunk async for chunk in rig.adapter.download(second.attachments[0])] == [b"2"]


@pytest.mark.parametrize("mode", ["local", "remote"])
async def test_files_of_an_own_server_come_from_files_url(rig, mode):
    rig.fake.own_server, rig.fake.files = mode, {"one": b"1", "../../other": b"2"}
    file = Attachment(name="a", ref="one")
    with pytest.raises(Permanent, match="set `files_url`"):
        await anext(rig.adapter.download(file))
    adapter = rig.make_adapter(files_url=f"{rig.fake.url}/disk/")
    assert [chunk async for chunk in adapter.download(file)] == [b"1"]
    with pytest.raises(Permanent, match="outside this bot's folder"):
        await anext(adapter.download(Attachment(name="a", ref="../../other")))


@pytest.mark.parametrize(
    ("refusal", "gone"),
    [
        (Refused(400, "Bad Request: message thread not found"), ("thread", True)),
        (Refused(400, "Bad Request: TOPIC_CLOSED"), ("thread", True)),
        (Refused(403, "Forbidden: bot was kicked from the supergroup chat"), ("channel", False)),
        (Refused(400, "Bad Request: message is too long"), None),
    ],
)
async def test_a_place_that_is_gone_is_named(rig, refusal, gone):
    send = rig.answer(await rig.converse(), channel_id=str(GROUP["id"]), thread_id=f"topic:{TOPIC}", text="Hi")
    await rig.stop()
    rig.fake.refusals.append(refusal)
    with pytest.raises(Permanent) as raised:
        await rig.adapter.send(send)
    error = raised.value
    assert ((error.gone, error.open_to_channel) if isinstance(error, PlaceGone) else None) == gone


async def test_a_send_follows_a_chat_that_became_a_supergroup(rig):
    rig.fake.migrated["-5"] = GROUP["id"]
    sent = await rig.adapter.send(rig.answer(await rig.converse(), "reply", channel_id="-5", text="Moved"))
    assert sent == Sent()
    assert rig.fake.delivered[0].channel_id == str(GROUP["id"])
    assert "reply_parameters" not in last_call(rig)[1]


@both_transports
async def test_a_press_comes_back_and_is_answered(rig):
    sent = await rig.adapter.send(rig.answer(await rig.converse(), "card", text="Go?", card=CARD))
    await rig.fake.press(1)
    fact = (await rig.context.wait_for_facts(2))[1]
    assert (fact.action.id, fact.action.value, fact.entry.id) == (CARD.id, "no", sent.entry_id)
    await rig.until(lambda: rig.fake.answered, "the press to be answered")


async def test_the_backlog_is_ingested_after_a_stop_and_only_once(rig):
    await rig.converse("before")
    await rig.stop()
    for number in range(150):
        await rig.fake.say(f"queued {number}")
    await rig.start()
    await rig.until(lambda: not rig.fake.pending, "the backlog to be confirmed")
    assert [fact.entry.text for fact in rig.context.facts] == ["before", *(f"queued {n}" for n in range(150))]


@pytest.mark.parametrize("change", [{"saved_at": 0}, {"bot_id": 1}])
async def test_an_old_offset_or_another_bots_confirms_nothing(rig, change):
    await rig.converse()
    await rig.stop()
    rig.context.state["position"] |= {"offset": 10**9, **change}
    await rig.fake.say("Still here")
    await rig.start()
    assert await rig.hear("Still here")


async def test_a_conflict_is_retryable_and_polling_recovers(rig):
    await rig.converse()
    rig.fake.refusals += [Refused(409, "Conflict: terminated by other getUpdates request")] * 2
    await rig.converse("One more poll")
    await rig.until(lambda: len(rig.errors) == 2, "two conflicts")
    assert all(isinstance(error, Retryable) for error in rig.errors)
    await rig.converse("Recovered")


async def test_polling_removes_a_webhook_and_keeps_its_backlog(rig):
    await rig.start(transport="webhook")
    await rig.fake.say("Waiting")
    assert "polling removes" in (await rig.make_adapter().check()).problems[0]
    await rig.start()
    assert await rig.hear("Waiting")


@both_transports
async def test_no_odd_update_holds_up_the_next(rig):
    good = rig.fake.message(text="@a", photo=[{"file_id": "x"}], reply_to_message={"message_id": 1, "chat": DIRECT})
    for key in good:
        for odd in (None, 10**30, "\ud800", [[]], {"id": {}}):
            await rig.fake.push(message={**copy.deepcopy(good), key: odd})
    await rig.converse()
    assert not rig.errors


@pytest.mark.parametrize(
    "text", ["v1.2 (a-b)!", "List<T> and <div>x</div>", "$HOME/$USER", "a || b || c", "<!-- note -->", "```\n```"]
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert render(text).text == text


def test_markdown_becomes_entities():
    formatted = render("😀 **b** [site](https://example.org/$a) [file](a.md) `<$>`")
    assert formatted.text == "😀 b site [file](a.md) <$>"
    assert formatted.entities == [
        {"type": "bold", "offset": 3, "length": 1},
        {"type": "text_link", "offset": 5, "length": 4, "url": "https://example.org/$a"},
        {"type": "code", "offset": 23, "length": 3},
    ]
    assert measure("**a** " * 110) > 4096


async def test_refused_formatting_falls_back_to_plain_text(rig):
    await rig.adapter.send(rig.answer(await rig.converse(), text="See [this](http://intranet/x)"))
    assert [message.text for message in rig.fake.delivered] == ["See [this](http://intranet/x)"]


@pytest.mark.parametrize(("content", "field"), [(b"\x89PNG", "photo"), (b"broken", "document")])
async def test_an_image_is_a_photo_if_telegram_takes_it(rig, content, field):
    await rig.adapter.send(rig.answer(await rig.converse(), "file", file=File("é 1.png", "image/png", content)))
    assert last_call(rig)[1][field] == ("é 1.png", content)


async def test_a_long_caption_is_a_message_of_its_own_and_is_sent_once(rig):
    send = rig.answer(await rig.converse(), "file", text="x" * 2000, file=File("a.txt", "text/plain", b"a"))
    rig.fake.faults.extend([None, "rate_limit"])
    with pytest.raises(Retryable):
        await rig.adapter.send(send)
    await rig.adapter.send(send)
    assert [message.text for message in rig.fake.delivered] == ["x" * 2000, ""]


async def test_repeating_an_edit_or_a_deletion_succeeds(rig):
    fact = await rig.converse()
    sent = await rig.adapter.send(rig.answer(fact, text="Same"))
    for operation in ("edit", "delete", "delete"):
        await rig.adapter.send(rig.answer(fact, operation, target_entry_id=sent.entry_id, text="Same"))
    assert not rig.fake.delivered


async def test_the_token_is_taken_out_of_an_error_that_echoes_it(rig):
    send = rig.answer(await rig.converse(), text="Hi")
    await rig.stop()
    rig.fake.refusals.append(Refused(400, f"No route for /bot{TOKEN}/sendMessage"))
    with pytest.raises(Permanent, match="No route for /bot7000001:…/sendMessage"):
        await rig.adapter.send(send)


async def test_check_names_the_bot_and_refuses_a_wrong_token(rig):
    assert (await rig.make_adapter(bot_token=f" {TOKEN}\n").check()).name == "@wake_bot"
    with pytest.raises(CredentialsRefused):
        await rig.make_adapter(bot_token="1:wrong").check()
    with pytest.raises(ValidationError, match="BotFather"):
        rig.make_adapter(bot_token="1:a/../b")
