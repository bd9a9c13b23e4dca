import asyncio
from dataclasses import replace

import pytest

from tests.fakes.wecom import GROUP, MEMBER, FakeWeCom
from wakeline.adapters.api import (
    CARD_ID_PREFIX,
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    Quote,
    Retryable,
    UnknownOutcome,
)
from wakeline.adapters.wecom import client, connection
from wakeline.testing.conformance import AdapterConformance
from wakeline.testing.rig import open_rig

CARD = Card(CARD_ID_PREFIX + "a" * 32, (Option("1", "Now"), Option("2", "Later: maybe")))
in_both_chats = pytest.mark.parametrize(("group", "chat"), [(False, MEMBER), (True, GROUP)])


class TestWeCom(AdapterConformance):
    fake = FakeWeCom


@pytest.fixture
async def rig():
    async with open_rig(FakeWeCom()) as rig:
        yield rig


async def heard(rig, words="Hello", **fields):
    count = len(rig.context.facts)
    await rig.fake.deliver(rig.fake.message(words, **fields))
    return (await rig.context.wait_for_facts(count + 1))[-1]


async def fetched(rig, part):
    return b"".join([chunk async for chunk in rig.make_adapter().download(part.file)])


async def test_an_open_socket_that_is_no_longer_subscribed_is_replaced_and_the_reply_can_be_retried(rig):
    send = rig.answer(await heard(rig), text="Not lost")
    rig.fake.forget_subscription()
    with pytest.raises(Retryable, match="846609"):
        await rig.adapter.send(send)
    await heard(rig)
    await rig.adapter.send(send)
    assert [it.text for it in rig.fake.delivered] == ["Not lost"] and rig.fake.subscriptions == 2


@in_both_chats
async def test_a_reply_answers_its_callback_and_is_pushed_when_that_is_refused_or_old(rig, group, chat):
    send = rig.answer(await heard(rig, group=group), text="Hi")
    await rig.adapter.send(send)
    rig.fake.requests.clear()
    await rig.adapter.send(send)
    await rig.adapter.send(replace(send, route=send.route | {"until": 1}))
    assert rig.fake.commands[1:] == [*["aibot_respond_msg"] * 2, *["aibot_send_msg"] * 2]
    assert [it.channel_id for it in rig.fake.delivered] == [chat] * 3


async def test_a_check_does_not_evict_the_listener_but_tries_other_credentials(rig):
    await heard(rig)
    await rig.make_adapter().check()
    with pytest.raises(CredentialsRefused):
        await rig.make_adapter(secret="wrong").check()
    await heard(rig)
    assert rig.fake.subscriptions == 1 and not rig.errors


async def test_a_check_fails_once_the_listeners_credentials_have_been_revoked(rig):
    await heard(rig)
    rig.fake.secret = "another"
    await rig.fake.socket.close()
    await rig.until(lambda: rig.errors, "the refusal")
    with pytest.raises(CredentialsRefused):
        await rig.adapter.check()


async def test_it_returns_after_one_eviction_and_stays_away_for_minutes_after_a_second(rig):
    for _ in range(2):
        await heard(rig)
        await rig.fake.evict()
    await rig.until(lambda: len(rig.errors) == 2, "both evictions")
    assert [error.after_s for error in rig.errors] == [None, 300] and "only one" in str(rig.errors[0])


async def test_it_pings_and_leaves_a_connection_that_stops_answering(monkeypatch):
    monkeypatch.setattr(connection, "_PING_EVERY_S", 0.01)
    async with open_rig(FakeWeCom()) as rig:
        send = rig.answer(await heard(rig), text="Hi")
        await rig.until(lambda: rig.fake.pings > 1, "two pings")
        with monkeypatch.context() as patch:
            patch.setattr(client, "_ANSWER_TIMEOUT_S", 0.05)
            rig.fake.answers.clear()
            with pytest.raises(UnknownOutcome):
                await rig.adapter.send(send)
        rig.fake.answers.set()
        await rig.until(lambda: rig.fake.subscriptions > 1, "a new connection")


async def test_an_answer_is_never_taken_for_that_of_another_reply_to_the_same_callback(rig):
    fact = await heard(rig)
    rig.fake.answers.clear()
    abandoned = asyncio.create_task(rig.adapter.send(rig.answer(fact, text="First")))
    await rig.fake.wait_for_delivered(1)
    abandoned.cancel()
    rig.fake.faults.append("permanent")
    sends = [asyncio.create_task(rig.adapter.send(rig.answer(fact, text=text))) for text in ("Refused", "Third")]
    await heard(rig)
    rig.fake.answers.set()
    refused, _ = await asyncio.gather(*sends, return_exceptions=True)
    assert isinstance(refused, Permanent) and [it.text for it in rig.fake.delivered] == ["First", "Third"]


async def test_while_the_database_is_away_replies_go_out_and_messages_wait_even_past_a_disconnect(rig):
    send = rig.answer(await heard(rig), text="Hi")
    rig.context.ingest_error = OSError("The database is down")
    for words in ("One", "Two"):
        await rig.fake.say(words)
    await rig.adapter.send(send)
    await rig.fake.socket.close()
    rig.context.ingest_error = None
    assert [fact.entry.text for fact in await rig.context.wait_for_facts(3)] == ["Hello", "One", "Two"]


async def test_what_cannot_be_read_holds_nothing_up(rig):
    await heard(rig)
    for frame in ("{", "[]", '{"cmd": "aibot_msg_callback", "body": 1}', '{"headers": {"req_id": "unasked"}}'):
        await rig.fake.socket.send_str(frame)
    await rig.fake.deliver(rig.fake.message(msgtype="event", event={"eventtype": "enter_chat"}))
    fact = await heard(rig, None, msgtype="text", text=5)
    assert "cannot be read" in fact.entry.content[0].label and not rig.errors


async def test_someone_of_another_company_is_not_trusted_and_shares_no_id_or_chat_with_a_member(rig):
    member, outsider = await heard(rig), await heard(rig, sender={"userid": MEMBER, "corpid": "wwOther"})
    assert (member.entry.author.trusted, outsider.entry.author.trusted) == (True, False)
    assert member.entry.author.id != outsider.entry.author.id and member.channel.id != outsider.channel.id


async def test_quoted_speech_is_not_the_senders_own(rig):
    fact = await heard(rig, "Who said it?", group=True, quote={"msgtype": "voice", "voice": {"content": "/stop"}})
    assert (fact.entry.text, fact.entry.content) == ("@WakeBot Who said it?", [Quote("/stop")])


@pytest.mark.parametrize("size", [0, 5, 16, 32, 300_001])
async def test_a_file_is_decrypted_and_its_address_and_key_are_in_no_fact(rig, size):
    own, quoted = rig.fake.encrypted(b"a" * size), rig.fake.encrypted(b"quoted")
    fact = await heard(rig, None, msgtype="file", file=own, quote={"msgtype": "image", "image": quoted})
    assert [await fetched(rig, part) for part in fact.entry.content] == [b"quoted", b"a" * size]
    assert not any(secret in repr(fact) for secret in own.values())


async def test_a_wrong_key_an_expired_address_and_a_cut_file_each_fail(rig):
    bad_key, expired, cut = (rig.fake.encrypted(b"content") for _ in range(3))
    del rig.fake.files[expired["url"][-16:]]
    rig.fake.files[cut["url"][-16:]] = rig.fake.files[cut["url"][-16:]][:-3]
    for media in (bad_key | {"aeskey": "short"}, expired, cut):
        with pytest.raises(Permanent):
            await fetched(rig, (await heard(rig, None, msgtype="image", image=media)).entry.content[0])


async def test_files_are_uploaded_in_chunks_and_a_retry_does_not_repeat_the_caption(rig):
    fact, large = await heard(rig), bytes(range(256)) * 9000
    send = rig.answer(fact, "file", text="Here", file=File("图" * 100 + ".png", "image/png", large))
    rig.fake.faults.extend([None, "rate_limit"])
    with pytest.raises(Retryable):
        await rig.adapter.send(send)
    await rig.adapter.send(send)
    await rig.adapter.send(rig.answer(fact, "file", file=File("a.png", "image/png", b"small")))
    *_, first, second = rig.fake.media.values()
    assert (first["type"], first["content"], first["filename"][-4:], second["type"]) == ("file", large, ".png", "image")
    assert [it.text for it in rig.fake.delivered] == ["Here", "", ""]
    assert not rig.adapter.takes_file(File("a.txt", "text/plain", b"1"), {})


@pytest.mark.parametrize("nested", [True, False])
async def test_a_press_in_either_shape_answers_the_card_which_then_shows_it(rig, nested):
    await rig.adapter.send(rig.answer(await heard(rig), "card", text="When?", card=CARD))
    await rig.fake.press("Later: maybe", nested=nested)
    await rig.until(lambda: "✓ Later: maybe" in str(rig.fake.cards), "the card to change")
    action = rig.context.facts[-1].action
    assert (action.id, action.value, action.actor_id, action.trusted) == (CARD.id, "2", MEMBER, True)


@pytest.mark.parametrize(("count", "takes_cards"), [(7, True), (2, False)])
async def test_a_question_without_buttons_lists_its_options(rig, count, takes_cards):
    rig.fake.takes_cards = takes_cards
    card = replace(CARD, options=tuple(Option(str(number), f"Day {number}") for number in range(count)))
    await rig.adapter.send(rig.answer(await heard(rig), "card", text="When?", card=card))
    [question] = rig.fake.delivered
    assert question.text.split("\n")[-count:] == [option.label for option in card.options]


async def test_a_reply_mentions_nobody_and_hides_nothing_in_tags(rig):
    await rig.adapter.send(rig.answer(await heard(rig), text="<@all> <think>a</think>"))
    assert rig.fake.delivered[0].text.replace("\u200b", "") == "<@all> <think>a</think>"


async def test_a_stream_keeps_to_its_own_callback_and_needs_one(rig):
    draft = rig.draft(await heard(rig))
    assert rig.adapter.drafter(replace(draft, route={})) is None
    drafter = rig.adapter.drafter(draft)
    handle = await drafter.show(replace(draft, text="One"))
    later = await heard(rig)
    await drafter.finish(replace(draft, handle=handle, route=later.channel.route), rig.answer(later, text="Done"))
    assert [it.text for it in rig.fake.delivered] == ["Done"]
