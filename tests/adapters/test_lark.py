import copy
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.fakes import lark
from tests.fakes.lark import BOT_MENTION, DIRECT, GROUP, FakeLark, seal
from tests.support.samples import SAMPLES, sample
from tests.support.waiting import until
from wakeline.adapters.api import (
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    PlaceGone,
    Retryable,
    UnknownOutcome,
)
from wakeline.adapters.lark import LarkConfig, frames
from wakeline.adapters.lark import markdown as writing
from wakeline.adapters.lark.client import compact
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of

CARD = Card("card_" + "a" * 32, (Option("yes", "Yes"), Option("no", "No")))
REACTED_TO = "om_dc1326***************51dba21dcf"
# kind, channel id, entry id
SAMPLE_FACTS = {
    "im.message.receive_v1.json": (
        "entry",
        "oc_5ce6d572455d361153b7xx51da133945",
        "om_5ce6d572455d361153b7cb51da133945",
    ),
    "im.message.recalled_v1.json": (
        "entry_removed",
        "oc_5ad11d72b830411d72b836c20",
        "om_dc13264520392913993dd051dba21dcf",
    ),
    "im.message.reaction.created_v1.json": ("reaction", GROUP, REACTED_TO),
    "im.message.reaction.deleted_v1.json": ("reaction", GROUP, REACTED_TO),
}


@pytest.fixture
async def rig():
    async with open_rig(FakeLark("webhook")) as rig:
        yield rig


@pytest.fixture
async def connected():
    async with open_rig(FakeLark("socket")) as rig:
        await until(lambda: rig.context.state.get("heard_until"))
        yield rig


async def fact_of(rig, event):
    rig.context.facts.clear()
    await rig.fake.deliver(event)
    (fact,) = await rig.context.wait_for_facts(1)
    return fact


def id_of(event):
    return event["event"]["message"]["message_id"]


@pytest.mark.parametrize("name", SAMPLE_FACTS)
async def test_a_sample_gives_its_fact(rig, name):
    event = json.loads(sample("lark", name))
    assert {path.name for path in (SAMPLES / "lark").iterdir()} == set(SAMPLE_FACTS)
    rig.fake.messages[REACTED_TO] = {"message_id": REACTED_TO, "chat_id": GROUP, "create_time": "1", "deleted": False}
    fact = await fact_of(rig, event)
    entry = fact.entry
    assert (fact.kind, fact.channel.id, entry.id) == SAMPLE_FACTS[name]
    if fact.kind == "entry":
        assert not missing_from(prompt_of([fact]), Sample(name, event), FakeLark.invisible, rig.fake.as_seen)
        assert (entry.text, entry.thread_id) == ("@Tom hello", "om_5ce6d572455d361153b7cb5xxfsdfsdfdsf")
        assert (entry.addressed, entry.mentions_others, entry.author.trusted) == (False, True, False)
        assert entry.provider_time.timestamp() == 1609073151.345
    if fact.kind == "reaction":
        assert (fact.reaction.key, fact.reaction.op) == ("😄", "add" if "created" in name else "remove")


def test_the_config_picks_the_api_and_insists_on_a_webhook_secret():
    assert LarkConfig(app_id="a", app_secret="s", domain=" Feishu").base_url == "https://open.feishu.cn"
    with pytest.raises(ValidationError, match="needs encrypt_key"):
        LarkConfig(app_id="a", app_secret="s", domain="lark", transport="webhook")


async def test_the_handshake_needs_the_key_and_token_but_no_signature(rig):
    handshake = {"type": "url_verification", "challenge": 'a"b', "token": lark.VERIFICATION_TOKEN}
    status, text = await rig.fake.post(seal(handshake)[0])
    assert (status, json.loads(text)) == (200, {"challenge": 'a"b'})
    assert (await rig.fake.post(seal(handshake | {"token": "wrong"})[0]))[0] == 401


async def test_every_unauthentic_event_gets_the_same_refusal(rig):
    event = rig.fake.write("Hi")
    body, headers = seal(event)
    answers = {
        await rig.fake.post(body),
        await rig.fake.post(json.dumps(event)),
        await rig.fake.post(*seal(event, "another key")),
        await rig.fake.post(body, headers | {"X-Lark-Request-Nonce": "other"}),
        await rig.fake.post(*seal(event | {"header": event["header"] | {"token": "wrong"}})),
        await rig.fake.post(json.dumps({"encrypt": "é"})),
    }
    assert [status for status, _ in answers] == [401]
    assert not rig.context.facts


async def test_without_a_key_the_token_decides_and_without_either_nothing_enters(rig):
    event = rig.fake.write("Hi")
    await rig.start(encrypt_key=None)
    assert (await rig.fake.post(json.dumps(event)))[0] == 200
    assert (await rig.fake.post(json.dumps(event | {"header": {}})))[0] == 401
    rig.adapter = rig.make_adapter(encrypt_key=None, verification_token=None, transport="socket")
    assert (await rig.fake.post(json.dumps(event)))[0] == 401


async def test_no_shape_of_event_crashes_the_door(rig):
    whole = rig.fake.write("@_user_1 Hi", mentions=[BOT_MENTION])
    places = [(part, key) for part in ("sender", "message") for key in whole["event"][part]]
    for odd in (None, -1, 10**30, "", "\ud800", "[" * 5000, [[]], {"open_id": {}}):
        for part, key in places:
            event = copy.deepcopy(whole)
            event["event"][part][key] = odd
            assert (await rig.fake.post(*seal(event)))[0] in (200, 400), (key, odd, rig.errors)


async def test_mentions_quotes_and_threads(rig):
    write = rig.fake.write
    tenth = {"key": "@_user_10", "id": {"open_id": "ou_other"}, "name": "张 三"}
    root = (await fact_of(rig, write("@_user_1 ask @_user_10", where=GROUP, mentions=[BOT_MENTION, tenth]))).entry
    assert (root.text, root.addressed, root.mentions_others) == ("@WakeBot ask @张三", True, True)
    assert (root.author.name, root.thread_id) == ("Mem Ber", None)
    quote = (await fact_of(rig, write("@_all look", where=GROUP, parent_id=root.id))).entry
    assert (quote.text, quote.addressed, quote.thread_id, quote.reply_to_id) == ("@all look", False, None, root.id)
    inside = (await fact_of(rig, write("More", where=GROUP, parent_id=root.id, in_thread=True))).entry
    assert (inside.thread_id, inside.reply_to_id) == (root.id, None)


async def test_quoting_the_bot_addresses_it(rig):
    sent = await rig.adapter.send(rig.answer(await rig.converse(), channel_id=GROUP, text="News"))
    entry = (await fact_of(rig, rig.fake.write("Why?", where=GROUP, parent_id=sent.entry_id))).entry
    assert (entry.addressed, entry.reply_to_id) == (True, sent.entry_id)


async def test_rich_text_and_files_are_read(rig):
    line = [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " see "}]
    line += [{"tag": "a", "text": "this", "href": "https://a.invalid"}, {"tag": "img", "image_key": "img_1"}]
    post = {"title": "", "content": [line, [{"tag": "code_block", "language": "GO", "text": "x := 1\n"}]]}
    rich = (await fact_of(rig, rig.fake.write(post, kind="post", mentions=[BOT_MENTION]))).entry
    assert rich.text == "@WakeBot see this (https://a.invalid)\n```go\nx := 1\n```"
    document = (await fact_of(rig, rig.fake.write({"file_key": "file_1", "file_name": "a.pdf"}, kind="file"))).entry
    files = rich.attachments + document.attachments
    fetched = [(file.name, b"".join([chunk async for chunk in rig.adapter.download(file)])) for file in files]
    assert fetched == [("image", b"image img_1"), ("a.pdf", b"file file_1")]


async def test_trust_is_by_tenant_and_waits_out_an_outage(rig):
    rig.fake.errors["tenant"] = (1, 503)
    assert (await rig.fake.post(*seal(rig.fake.write("Hi"))))[0] == 500
    rig.fake.errors = {"user": (1, 503)}
    facts = [await fact_of(rig, rig.fake.write("Hi", tenant=tenant)) for tenant in (lark.TENANT, "theirs", None)]
    assert [fact.entry.author.trusted for fact in facts] == [True, False, False]
    assert rig.fake.calls["tenant"] == 2


async def test_check_names_what_is_missing(rig):
    account = await rig.adapter.check()
    assert (account.name, account.problems) == ("Wake Bot", ())
    rig.fake.errors = {"tenant": (99991672,), "history": (230027,)}
    scopes = [problem.split()[-1] for problem in (await rig.adapter.check()).problems]
    assert scopes == ["tenant:tenant:readonly", "im:message.group_msg"]
    assert not (await rig.converse()).entry.author.trusted
    with pytest.raises(CredentialsRefused, match="app_secret"):
        await rig.make_adapter(app_secret="wrong").check()


async def test_a_reply_lands_as_near_to_the_question_as_it_can(rig):
    fake = rig.fake
    threaded, quoted, recalled = [await fact_of(rig, fake.write("Hi", where=GROUP)) for _ in range(3)]
    await rig.adapter.send(rig.answer(threaded, text="In a thread"))
    await rig.adapter.send(rig.answer(threaded, "post", text="In the same"))
    fake.messages[recalled.entry.id]["deleted"] = True
    with pytest.raises(PlaceGone) as gone:
        await rig.adapter.send(rig.answer(recalled, text="Nowhere"))
    assert (gone.value.gone, gone.value.open_to_channel) == ("parent", True)
    fake.has_threads = False
    sent = await rig.adapter.send(rig.answer(quoted, text="As a quote"))
    assert [message.thread_id for message in fake.delivered] == [threaded.entry.id, threaded.entry.id, None]
    assert fake.messages[sent.entry_id]["parent_id"] == quoted.entry.id


async def test_a_card_is_pressed_and_then_loses_its_buttons(connected):
    rig = connected
    fact = await rig.converse()
    sent = await rig.adapter.send(rig.answer(fact, "card", text="Go on?", card=CARD))
    await rig.fake.press(sent.entry_id, "No")
    await rig.fake.press(sent.entry_id, "Yes", tenant="theirs")
    await until(lambda: len(rig.fake.acknowledgements) == 3)
    presses = [
        (each.entry.id, each.action.id, each.action.value, each.action.trusted) for each in rig.context.facts[1:]
    ]
    assert presses == [(sent.entry_id, CARD.id, "no", True), (sent.entry_id, CARD.id, "yes", False)]
    await rig.adapter.send(rig.answer(fact, "edit", target_entry_id=sent.entry_id, text="Declined"))
    assert rig.fake.content_of(sent.entry_id)["body"]["elements"] == [{"tag": "markdown", "content": "Declined"}]


async def test_files_reactions_and_recalls_reach_lark_even_after_a_token_is_revoked(rig):
    fact = await rig.converse()
    for file in (File("简历 1.txt", "text/plain", b"text"), File("a.png", "image/png", b"png")):
        rig.fake.tokens.clear()
        sent = await rig.adapter.send(rig.answer(fact, "file", file=file))
    assert list(rig.fake.uploads.values()) == [("简历 1.txt", b"text"), (None, b"png")]
    with pytest.raises(Permanent, match="not empty"):
        await rig.adapter.send(rig.answer(fact, "file", file=File("a", "text/plain", b"")))
    for reaction in ("eyes", "👍", "❤️", "OnIt"):
        await rig.adapter.send(rig.answer(fact, "react", target_entry_id=fact.entry.id, reaction=reaction))
    assert [name for _, name in rig.fake.reactions] == ["GLANCE", "THUMBSUP", "HEART", "OnIt"]
    await rig.adapter.send(rig.answer(fact, "delete", target_entry_id=sent.entry_id))
    assert rig.fake.messages[sent.entry_id]["deleted"]


@pytest.mark.parametrize(
    ("answer", "error"),
    [((230020, 400), Retryable), ((230049, 400), Retryable), ((230013, 200), Permanent), ((1, 500), UnknownOutcome)],
)
async def test_the_code_decides_the_class_of_an_error(rig, answer, error):
    fact = await rig.converse()
    rig.fake.errors["create"] = answer
    with pytest.raises(error, match=f"error {answer[0]}"):
        await rig.adapter.send(rig.answer(fact, text="Hi"))


async def test_markdown_that_lark_rejects_goes_unformatted(rig):
    tables = "|a|\n|-|\n|b|\n\n" * 5
    await rig.adapter.send(rig.answer(await rig.converse(), text=tables))
    assert [message.text for message in rig.fake.delivered] == [tables]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("List<T> and `List<T>`", "List&#60;T> and `List<T>`"),
        ("![chart](https://a.invalid)", "[chart](https://a.invalid)"),
        ("````\n```\n<b> ![a](b)\n````\n<b>", "````\n```\n<b> ![a](b)\n````\n&#60;b>"),
    ],
)
def test_markdown_is_made_fit_for_a_card(markdown, expected):
    assert writing.to_lark(markdown) == expected


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("text", ["<at id=all></at>", '`<AT user_id="all">`', "```\n<at id=all></at>"])
def test_an_agent_cannot_mention_everyone(text, plain):
    assert "<at" not in writing.card_content(text, None, plain=plain).lower()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["<", "<at ", "!", "[", "\n", "`", "```", "😀", '"', "\\", "\x01"])))
def test_measure_never_counts_too_little(pieces):
    markdown = "".join(pieces)
    assert len(compact(compact(writing.to_lark(markdown))).encode()) <= writing.measure(markdown)


def test_a_ping_has_the_bytes_that_the_official_sdk_sends():
    assert frames.ping(7).hex() == "08001000180720002a0c0a0474797065120470696e67"


async def test_a_split_event_is_joined_and_acknowledged_once(connected):
    text = "你好" * 100
    await connected.fake.push(json.dumps(connected.fake.write(text), ensure_ascii=False).encode(), parts=7)
    await connected.converse("Next")
    await until(lambda: not connected.fake.unacknowledged)
    assert [fact.entry.text for fact in connected.context.facts] == [text, "Next"]
    assert connected.fake.acknowledgements == [200, 200]


async def test_unreadable_frames_block_nothing(connected):
    await connected.fake.socket.send_bytes(b"\xff\xff\xff")
    await connected.fake.socket.send_str("text")
    for payload in (b"{", b"[]", b"\xff", b'{"header": 1}'):
        await connected.fake.push(payload)
    await connected.converse()
    await until(lambda: not connected.fake.unacknowledged)
    assert not connected.errors


async def test_an_event_that_was_not_stored_is_not_acknowledged(connected):
    connected.context.ingest_error = OSError("The database is down")
    await connected.fake.say("Hi")
    await until(lambda: connected.errors)
    assert not connected.fake.acknowledgements


async def test_an_event_that_could_not_be_judged_is_refused_and_then_read_from_history(connected):
    connected.fake.errors["tenant"] = (1, 503)
    await connected.fake.deliver(connected.fake.write("Hi", where=GROUP))
    await until(lambda: connected.fake.acknowledgements == [500])
    connected.fake.errors.clear()
    await connected.fake.pong()
    assert (await connected.hear("Hi")).entry.author.trusted


@pytest.mark.parametrize("transport", FakeLark.transports)
async def test_what_was_said_during_downtime_is_caught_up_on(transport):
    async with open_rig(FakeLark(transport)) as rig:
        fake = rig.fake
        await until(lambda: rig.context.state.get("heard_until"))
        live = await rig.converse("Before")
        question = await fact_of(rig, fake.write("@_user_1 Question", where=GROUP, mentions=[BOT_MENTION]))
        await rig.adapter.send(rig.answer(question, text="Answer"))
        await rig.stop()
        rig.context.facts.clear()

        fake.messages[id_of(fake.write("Ancient", where=GROUP))]["create_time"] = "1000"
        fake.messages[question.entry.id]["create_time"] = "1000"
        missed = [f"Missed {number}" for number in range(60)]
        for text in missed:
            fake.write(text)
        fake.write("@_user_1 In the thread", where=GROUP, parent_id=question.entry.id, mentions=[BOT_MENTION])
        recalled = id_of(fake.write("Recalled", where=GROUP))
        fake.messages[recalled]["deleted"] = True
        await rig.start()

        inside = await rig.hear("@WakeBot In the thread")
        assert (inside.entry.thread_id, inside.entry.addressed) == (question.entry.id, True)
        facts = rig.context.facts
        assert facts[0] == live
        assert [fact.entry.text for fact in facts if fact.channel.id == DIRECT] == ["Before", *missed]
        in_group = [(fact.kind, fact.entry.id) for fact in facts if fact.channel.id == GROUP]
        assert in_group == [("entry_removed", recalled), ("entry", inside.entry.id)]


async def test_a_first_start_reads_no_history(connected):
    await connected.converse()
    assert not connected.fake.calls["history"]


async def test_failing_history_holds_up_no_event_and_is_tried_again(connected):
    rig = connected
    await rig.stop()
    await until(lambda: rig.fake.socket is None)
    since = rig.context.state["heard_until"] = time.time() - 3600
    rig.fake.write("Missed", where=GROUP)
    rig.fake.errors["history"] = (99991400, 429)
    await rig.start()
    await rig.converse("Live")
    assert rig.context.state["heard_until"] == since
    rig.fake.errors.clear()
    await rig.fake.pong()
    await rig.hear("Missed")
    await until(lambda: rig.context.state["heard_until"] > since)
