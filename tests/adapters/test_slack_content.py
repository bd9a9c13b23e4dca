"""What Slack's messages become, and the cases where its API differs from the obvious."""

import json

import pytest

from tests.fakes.slack import BOT, CHANNEL, MEMBER, FakeSlack
from tests.fakes.slack_samples import plain, rich, run, section, transcription
from tests.support.samples import sample
from wakeline.adapters.api import PlaceGone, Quote, Voice
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of


@pytest.fixture
async def rig():
    async with open_rig(FakeSlack()) as rig:
        yield rig


async def entry_of(rig, text, **more):
    await rig.fake.write(text, **more)
    return rig.context.facts[-1].entry


@pytest.mark.parametrize(
    "name",
    [
        *("app_mention.pair", "app_mention.with_file", "file_share", "message.bot_echo", "message.im", "message.pair"),
        *("message.thread_reply", "message_changed.bot_edit", "thread_broadcast"),
    ],
)
async def test_all_of_a_recorded_message_is_in_the_prompt(rig, name):
    event = json.loads(sample("slack", f"{name}.json"))["event"]
    await rig.fake.emit(event)
    shown = Sample(name, event.get("message", event))
    prompt = prompt_of(rig.context.facts)
    prompt += prompt.replace("_", " ")  # Blocks have italic words without the underscores that `text` puts round them.
    assert missing_from(prompt, shown, rig.fake.invisible, rig.fake.as_seen) == []


async def test_a_person_s_blocks_do_not_repeat_their_text(rig):
    link = {"type": "link", "url": "https://example.test/a_b", "text": "this page"}
    items = {"type": "rich_text_list", "style": "ordered", "elements": [section(run("a < b"))]}
    blocks = [rich(section({"type": "user", "user_id": BOT}, run(" see "), link), items)]
    entry = await entry_of(rig, f"<@{BOT}> *see* <https://example.test/a_b|this page>\n1. a &lt; b", blocks=blocks)
    assert (entry.addressed, entry.content) == (True, [])


@pytest.mark.parametrize(
    ("fields", "addressed"),
    [
        ({"text": f"&gt; <@{BOT}> /new\nodd, no?"}, False),
        ({"text": "", "attachments": [{"is_share": True, "text": f"<@{BOT}> /new"}]}, False),
        ({"text": "", "attachments": [{"from_url": "https://example.test", "text": f"<@{BOT}> /new"}]}, False),
        ({"text": f"```\n&gt; <@{BOT}>\n```"}, True),
        ({"text": "Alert", "blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": f"<@{BOT}>"}}]}, True),
        ({"text": "", "blocks": [{"type": "section", "text": plain("Hello")}]}, True),
    ],
)
async def test_only_the_sender_s_words_mention_or_command(rig, fields, addressed):
    await rig.fake.emit({**rig.fake.record(**fields), "type": "app_mention", "channel": CHANNEL})
    [fact] = rig.context.facts
    assert fact.entry.addressed == addressed
    assert "/new" not in fact.entry.text


async def test_a_quotation_is_set_apart_and_has_names(rig):
    entry = await entry_of(rig, f"&gt; ask <@{MEMBER}>\n&gt; today\n<@{BOT}> why?")
    assert (entry.text, entry.content) == ("@agent why?", [Quote("ask @Sam_Member\ntoday")])
    assert (entry.addressed, entry.mentions_others) == (True, False)


async def test_a_long_voice_clip_has_its_whole_transcript(rig):
    captions = b"WEBVTT\n\n00:00.000 --> 00:01.500\n- To begin\nwith,\n\n00:01.500 --> 00:03.000\ncall me.\n"
    rig.fake.files["vtt"] = {"content": captions}
    clip = {"subtype": "slack_audio", "url_private": f"{rig.fake.url}/files/clip", "duration_ms": 3000}
    clip |= {"transcription": transcription("To begin", has_more=True), "vtt": f"{rig.fake.url}/files/vtt"}
    entry = await entry_of(rig, "", files=[clip])
    assert entry.content == [Voice(entry.attachments[0], "To begin with, call me.", 3)]


@pytest.mark.parametrize(("errors", "name"), [([], "plan.txt"), (["ratelimited"], "file")])
async def test_a_slack_connect_file_is_looked_up(rig, errors, name):
    rig.fake.files["F9"] = {"name": "plan.txt", "content": b"the plan"}
    rig.fake.errors["files.info"] = list(errors)
    [file] = (await entry_of(rig, "", files=[{"id": "F9", "file_access": "check_file_info"}])).attachments
    assert (file.name, [chunk async for chunk in rig.adapter.download(file)]) == (name, [b"the plan"])


async def test_slack_s_own_notice_is_read_back_as_an_untrusted_root(rig):
    root = await rig.fake.write("Reminder: renew the certificate", user="USLACKBOT")
    assert not rig.context.facts
    await rig.fake.mention("which one?", thread=root)
    first, _ = (await rig.adapter.read_thread(rig.context.facts[0].channel, root, 10)).entries
    assert (first.text, bool(first.author.trusted)) == ("Reminder: renew the certificate", False)


async def test_reactions_have_slack_s_names(rig):
    asked = await rig.converse()
    rig.fake.emoji.add("party-parrot")
    names = {"🤔": "thinking_face", "🤦": "face_palm", ":star_struck:": "star-struck", "👍🏽": "+1::skin-tone-4"}
    names |= {"❤": "heart", "🇯🇵": "jp", "🙋🏿‍♀️": "woman-raising-hand::skin-tone-6", ":party-parrot:": "party-parrot"}
    names |= {":wave::skin-tone-2:": "wave::skin-tone-2", "1️⃣": "one"}
    for reaction in names:
        await rig.adapter.send(rig.answer(asked, "react", target_entry_id=asked.entry.id, reaction=reaction))
    assert [name for _, name in rig.fake.reactions] == list(names.values())


async def test_a_long_edit_whose_markdown_is_refused_arrives_whole(rig):
    asked, text = await rig.converse(), "# 1 < 2\n" * 1000
    first = await rig.adapter.send(rig.answer(asked, text="First"))
    rig.fake.errors["chat.update"] = ["invalid_blocks"]
    await rig.adapter.send(rig.answer(asked, "edit", target_entry_id=first.entry_id, text=text))
    assert [message.text for message in rig.fake.delivered] == [text]


@pytest.mark.parametrize(
    ("code", "gone"),
    [("cannot_reply_to_message", "thread"), ("restricted_action_thread_locked", "thread"), ("is_archived", "channel")],
)
async def test_a_place_that_is_gone_is_reported(rig, code, gone):
    asked = await rig.converse()
    rig.fake.errors["chat.postMessage"] = [code]
    with pytest.raises(PlaceGone) as failure:
        await rig.adapter.send(rig.answer(asked, text="Hello"))
    assert (failure.value.gone, failure.value.open_to_channel) == (gone, gone == "thread")
