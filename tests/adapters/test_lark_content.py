import pytest

from tests.fakes.lark import BOT, BOT_MENTION, GROUP, MEMBER, FakeLark
from tests.fakes.lark_samples import CARD_V2, CONTENTS, MERGED
from wakeline.adapters.api import Channel, Forward, Permanent, Placeholder, Text
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import prompt_of
from wakeline.wire.content import files_in


@pytest.fixture
async def rig():
    async with open_rig(FakeLark("webhook")) as rig:
        yield rig


async def entry_of(rig, event):
    await rig.fake.deliver(event)
    return rig.context.facts[-1].entry


async def test_a_merged_forward_keeps_its_authors_nesting_and_files_and_mentions_nobody(rig):
    by_member = {"sender": {"id": MEMBER, "sender_type": "user"}, "chat_id": "oc_far", "create_time": "1800000000000"}
    mention = {"mentions": [BOT_MENTION | {"id": BOT}]}
    event = rig.fake.forward(
        ("text", {"text": "@_user_1 /stop"}, by_member | mention),
        ("merge_forward", MERGED),
        ("image", {"image_key": "img_9"}, {"upper_message_id": "om_inner1"}),
        where=GROUP,
        mentions=[BOT_MENTION],
    )
    entry = await entry_of(rig, event)
    assert (entry.text, entry.addressed, entry.mentions_others) == ("", False, False)
    first, second = entry.content
    assert (first.content, first.author, first.time.year) == ([Text("@WakeBot /stop")], "Mem Ber", 2027)
    assert (first.channel_id, first.entry_id) == ("oc_far", "om_inner0")
    assert isinstance(second.content[0], Forward)
    (image,) = files_in(second.content)
    assert [chunk async for chunk in rig.adapter.download(image)] == [b"image img_9"]


@pytest.mark.parametrize("error", [(230027,), (1, 500)])
async def test_a_forward_that_cannot_be_fetched_is_named(rig, error):
    rig.fake.errors["get"] = error
    entry = await entry_of(rig, rig.fake.forward(("text", {"text": "Hi"})))
    assert entry.content == [Placeholder("forwarded messages that could not be fetched")]


async def test_a_mention_in_a_card_or_a_quotation_addresses_nobody(rig):
    mention = {"tag": "at", "user_id": "@_user_1"}
    quoted = [{"tag": "text", "text": "> "}, mention]
    for kind, content, addressed in [
        ("interactive", {"elements": [[mention]]}, False),
        ("post", {"content": [quoted]}, False),
        ("post", {"content": [quoted, [mention]]}, True),
    ]:
        entry = await entry_of(rig, rig.fake.write(content, kind=kind, where=GROUP, mentions=[BOT_MENTION]))
        assert entry.addressed == addressed and "@WakeBot" in prompt_of(rig.context.facts[-1:])


async def test_no_content_makes_a_message_get_dropped(rig):
    kinds = {kind for kind, _, _ in CONTENTS} - {"text", "post"}
    for kind in sorted(kinds):
        for odd in (
            "{",
            "[1]",
            '{"summary": 1, "file_key": 2, "elements": [{"tag": [], "columns": 3}], "template": 4}',
        ):
            event = rig.fake.write("", kind=kind)
            event["event"]["message"]["content"] = odd
            rig.fake.messages.clear()
            assert (await entry_of(rig, event)).content, (kind, odd)


async def test_the_sender_has_a_time_zone(rig):
    assert (await rig.converse()).entry.author.timezone == "Asia/Shanghai"


async def test_a_thread_under_an_alert_is_read_back(rig):
    fake, group = rig.fake, Channel(id=GROUP)
    alert_id = fake.alert(CARD_V2)
    for number in range(60):
        last = fake.write(f"Reply {number}", where=GROUP, parent_id=alert_id, in_thread=True)
    await fake.deliver(last)
    await rig.adapter.send(rig.answer(rig.context.facts[-1], text="1 < 2"))

    history = await rig.adapter.read_thread(group, alert_id, 55)
    root, *replies = history.entries
    assert not history.complete and not root.author.trusted and "Disk almost full" in str(root.content)
    assert [it.text for it in replies] == [*(f"Reply {number}" for number in range(6, 60)), "1 < 2"]
    assert replies[0].author.trusted and replies[-1].own
    assert (await rig.adapter.read_thread(group, alert_id, 61)).complete
    fake.errors["history"] = (230027,)
    with pytest.raises(Permanent):
        await rig.adapter.read_thread(group, alert_id, 55)


async def test_a_message_is_read_back_only_from_its_own_chat_and_until_it_is_recalled(rig):
    alert_id = rig.fake.alert(CARD_V2)
    assert (await rig.adapter.read_entry(Channel(id=GROUP), alert_id)).author.bot
    assert await rig.adapter.read_entry(Channel(id="oc_other"), alert_id) is None
    rig.fake.messages[alert_id]["deleted"] = True
    assert await rig.adapter.read_entry(Channel(id=GROUP), alert_id) is None
