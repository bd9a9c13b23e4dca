import pytest
from pydantic import ValidationError

from tests.fakes.whatsapp import ADA, NO_NUMBER, ONLY_NUMBER, FakeWhatsApp, Refused, body, choices_of, media
from wakeline.adapters.api import (
    Card,
    CredentialsRefused,
    File,
    Forward,
    Option,
    Permanent,
    ProviderError,
    Retryable,
    Text,
    UnknownOutcome,
    WindowClosed,
)
from wakeline.adapters.whatsapp.markdown import render
from wakeline.testing.rig import open_rig

CARD_ID = "card_" + "a" * 32


@pytest.fixture
async def rig():
    async with open_rig(FakeWhatsApp()) as rig:
        yield rig


async def fact_of(rig, content, person=ADA):
    await rig.fake.write(content, person)
    return rig.context.facts[-1]


def text(words, **more):
    return body("text", {"body": words}, **more)


def card(*labels):
    return Card(CARD_ID, tuple(Option(str(number), label) for number, label in enumerate(labels, 1)))


def sent(rig):
    return list(rig.fake.sent.values())


@pytest.mark.parametrize(
    ("person", "field", "address"),
    [(ADA, "recipient", "user_id"), (NO_NUMBER, "recipient", "user_id"), (ONLY_NUMBER, "to", "wa_id")],
)
async def test_a_person_is_heard_and_answered_with_or_without_a_number(rig, person, field, address):
    fact = await fact_of(rig, text("hi"), person)
    author = fact.entry.author
    assert (author.id, author.name, author.trusted) == (person[address], person["profile"]["name"], False)
    await rig.adapter.send(rig.answer(fact, "reply", text="Hello"))
    [message] = sent(rig)
    assert {name: message[name] for name in ("to", "recipient") if name in message} == {field: person[address]}
    assert message["context"] == {"message_id": fact.entry.id} and rig.fake.delivered[0].text == "Hello"


async def test_a_person_who_hides_their_number_stays_in_their_chat(rig):
    first = await fact_of(rig, text("hi"))
    second = await fact_of(rig, text("hi"), {name: ADA[name] for name in ("profile", "user_id")})
    assert (first.channel.id, first.entry.author.id) == (second.channel.id, second.entry.author.id)


async def test_one_delivery_gives_all_that_is_for_this_number_and_nothing_else(rig):
    change = rig.fake.change
    await rig.fake.deliver(
        change(text("first")),
        change(text("another number's"), number_id="1"),
        change(text("in a group", group_id="g1")),
        change(body("system", {"body": "User changed their number"})),
        change(text("unreadable", timestamp="soon")),
        change(text("an echo")) | {"field": "smb_message_echoes"},
        {"field": "messages", "value": None},
        change(text("last"), NO_NUMBER),
    )
    assert [(it.entry.author.name, it.entry.text) for it in rig.context.facts] == [("Ada", "first"), ("Bo", "last")]


async def test_a_forward_is_not_the_senders_own_words(rig):
    entry = (await fact_of(rig, text("/stop", context={"frequently_forwarded": True}))).entry
    assert (entry.text, entry.content) == ("", [Forward([Text("/stop")])])


async def test_a_quote_an_edit_and_a_deletion_name_their_message(rig):
    first = await rig.fake.write(text("tpyo"))
    assert (await fact_of(rig, text("see", context={"id": first}))).entry.reply_to_id == first
    edit = (await fact_of(rig, body("edit", {"original_message_id": first, "message": text("typo")}))).entry
    assert (edit.id, edit.text, edit.edited) == (first, "typo", True)
    removal = await fact_of(rig, body("revoke", {"original_message_id": first}))
    assert (removal.kind, removal.entry.id) == ("entry_removed", first)


async def test_a_reaction_replaces_the_last_and_a_late_copy_changes_nothing(rig):
    target = {"message_id": await rig.fake.write(text("hi"))}
    for second, emoji in [(1, {"emoji": "👍"}), (2, {"emoji": "🎉"}), (3, {}), (1, {"emoji": "👍"})]:
        await rig.start()
        await rig.fake.write(body("reaction", target | emoji, timestamp=str(second)))
    changes = [(it.reaction.op, it.reaction.key) for it in rig.context.facts[1:]]
    assert changes == [("add", "👍"), ("add", "🎉"), ("remove", "👍"), ("remove", "🎉")]


async def test_only_our_own_failures_are_reported_and_before_the_acknowledgement(rig):
    fact = await rig.converse()
    await rig.adapter.send(rig.answer(fact, text="Arrives"))
    rig.fake.undeliverable = True
    lost = await rig.adapter.send(rig.answer(fact, text="Lost"))
    rig.fake.statuses.append({"id": "wamid.theirs", "status": "failed", "recipient_id": ADA["wa_id"]})
    report_again = await rig.fake.report()
    [(entry, error)] = rig.context.failures
    assert entry == (fact.channel.id, lost.entry_id) and "131026" in str(error)
    rig.context.ingest_error = OSError("The database is down")
    with pytest.raises(AssertionError, match="500"):
        await report_again()


async def test_errors_are_classified_by_their_code(rig):
    fact = await rig.converse()
    classes = {
        Retryable: (4, 80007, 130429, 131016, 131056),
        CredentialsRefused: (0, 10, 190, 200, 299),
        Permanent: (100, 131026, 131030, 131051),
        WindowClosed: (131047,),
        UnknownOutcome: (131000,),
    }
    for expected, codes in classes.items():
        for code in codes:
            rig.fake.refusals.append(Refused(code))
            with pytest.raises(ProviderError) as raised:
                await rig.adapter.send(rig.answer(fact, text="Hello"))
            assert type(raised.value) is expected, code
            assert getattr(raised.value, "after_s", None) == (6 if code == 131056 else None)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["Allow", "Deny", "x" * 20], "button"),
        (["Allow", "Allow for this thread"], "list"),
        (["a", "b", "c", "d"], "list"),
        (["Same", "Same"], "list"),
        ([f"{'😀' * 74}{number}" for number in range(10)], "list"),
    ],
)
async def test_any_options_fit_and_a_press_names_its_option(rig, labels, kind):
    shown = await rig.adapter.send(rig.answer(await rig.converse(), "card", text="Which?", card=card(*labels)))
    [message] = sent(rig)
    assert (message["interactive"]["type"], len(choices_of(message))) == (kind, len(labels))
    await rig.fake.press(1)
    fact = rig.context.facts[-1]
    assert (fact.entry.id, fact.action.id, fact.action.value) == (shown.entry_id, CARD_ID, "2")


async def test_a_long_question_goes_first_once_for_each_time_that_its_buttons_do(rig):
    send = rig.answer(await rig.converse(), "card", text="x" * 1025, card=card("Yes", "No"))
    rig.fake.refusals += [None, Refused(131056)]
    with pytest.raises(Retryable):
        await rig.adapter.send(send)
    await rig.make_adapter().send(send)
    assert [it["type"] for it in sent(rig)] == ["text", "interactive"]
    await rig.adapter.send(send)
    assert [it["type"] for it in sent(rig)] == ["text", "interactive"] * 2


@pytest.mark.parametrize(
    ("content_type", "caption", "kinds"),
    [
        ("image/png", "Look", ["image"]),
        ("video/mp4", "", ["video"]),
        ("text/markdown; charset=utf-8", "Look", ["document"]),
        ("application/pdf", "x" * 1025, ["text", "document"]),
        ("audio/mpeg", "Listen", ["text", "audio"]),
    ],
)
async def test_a_file_goes_as_its_kind_with_its_text(rig, content_type, caption, kinds):
    file = File("résumé", content_type, b"content")
    await rig.adapter.send(rig.answer(await rig.converse(), "file", text=caption, file=file))
    assert [it["type"] for it in sent(rig)] == kinds and rig.fake.delivered[0].text == caption
    assert rig.fake.files[sent(rig)[-1][kinds[-1]]["id"]][1] == b"content"


async def test_other_files_are_left_to_the_gateways_fallback(rig):
    for file in (File("a.zip", "application/zip", b"PK"), File("a.png", "image/png", bytes(5_000_001))):
        assert not rig.adapter.takes_file(file, {})


async def test_a_voice_note_is_fetched_with_the_token_and_only_from_metas_hosts(rig):
    async def fetched():
        return b"".join([chunk async for chunk in rig.adapter.download(voice.file)])

    [voice] = (await fact_of(rig, media("audio", "audio/ogg; codecs=opus", voice=True))).entry.content
    rig.fake.files[voice.file.ref] = ("audio/ogg", b"sound")
    assert (await fetched(), voice.file.content_type) == (b"sound", "audio/ogg")
    async with FakeWhatsApp() as elsewhere:
        rig.fake.file_host = elsewhere.url
        with pytest.raises(Permanent, match="own hosts"):
            await fetched()


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# Plan\n**Do** *this*, ~~not~~ `that`", "*Plan*\n\n*Do* _this_, ~not~ `that`"),
        ("```sh\nls *.py\n```", "```ls *.py```"),
        ("See [it](https://a.example/_b_)", "See it (https://a.example/_b_)"),
        ("Edit __init__.py in ~5 min, 2*3*4, a_b_c", "Edit `__init__.py` in ~5 min, 2*3*4, a_b_c"),
    ],
)
def test_markdown_becomes_whatsapps_marks(markdown, shown):
    assert render(markdown) == shown


async def test_the_check_names_each_thing_that_is_wrong(rig):
    async def problems():
        return " ".join((await rig.adapter.check()).problems)

    assert "only https" in await problems()
    rig.context.door_url = "https://gateway.example/door"
    assert "callback URL" in await problems()
    rig.fake.number["webhook_configuration"] = {"application": "https://gateway.example/door/events"}
    assert await problems() == ""
    blocked = {"can_send_message": "BLOCKED", "errors": [{"error_code": 141006, "possible_solution": "Add a card."}]}
    rig.fake.number["health_status"]["entities"].append(blocked)
    assert "Add a card." in await problems()
    with pytest.raises(CredentialsRefused, match="app_secret"):
        await rig.make_adapter(app_secret="another app's").check()
    with pytest.raises(ValidationError, match="not the number itself"):
        rig.make_adapter(phone_number_id="+1 555 078 3881")
