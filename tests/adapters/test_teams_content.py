"""What Teams' messages show, and the context that Graph gives."""

import copy
import json

import pytest

from tests.fakes import teams
from tests.fakes.teams import CHANNEL_MESSAGES, GROUP, FakeTeams
from tests.fakes.teams_samples import html_copy
from tests.support.samples import sample
from wakeline.adapters.api import Forward, Permanent, Quote, Table, Text, Voice
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of

BOT_MENTION = '<span itemtype="http://schema.skype.com/Mention" itemid="0">Wake Bot</span>'
BOT_ENTITY = {"type": "mention", "text": "<at>Wake Bot</at>", "mentioned": teams.BOT}


@pytest.fixture
async def rig():
    async with open_rig(FakeTeams()) as rig:
        yield rig


async def entry_of(rig, payload):
    await rig.fake.deliver_sample(Sample("", payload))
    await rig.resolve_deferred()
    return rig.context.facts[-1].entry


def payload_of(rig, name):
    return next(it.payload for it in rig.fake.samples() if it.name == name)


@pytest.mark.parametrize("name", ["personal", "channel_mention", "thread_reply"])
async def test_all_that_a_published_message_shows_is_in_the_prompt(rig, name):
    activity = json.loads(sample("teams", f"message.{name}.json")) | {"serviceUrl": rig.fake.service_url}
    await rig.fake.deliver(activity)
    assert not missing_from(prompt_of(rig.context.facts), Sample(name, activity), FakeTeams.invisible, rig.fake.as_seen)
    assert rig.context.facts[0].entry.author.timezone == activity.get("localTimezone")


async def test_parts_have_their_kind_and_origin(rig):
    reply = await entry_of(rig, payload_of(rig, "reply"))
    assert (reply.text, reply.reply_to_id, reply.content) == ("agreed", "7", [Quote("ship it", "Bo Lund")])
    assert (await entry_of(rig, payload_of(rig, "table"))).content == [Table([["north", "south"], ["86", "97"]])]
    [forward] = (await entry_of(rig, payload_of(rig, "graph forward"))).content
    assert (forward.author, forward.channel_id, forward.entry_id) == ("Bo Lund", "19:elsewhere@thread.v2", "5")
    [voice] = (await entry_of(rig, payload_of(rig, "graph audio"))).content
    assert isinstance(voice, Voice) and voice.duration_s == 4
    assert b"".join([chunk async for chunk in rig.adapter.download(voice.file)]) == b"content of aWQ9"
    image = await entry_of(rig, payload_of(rig, "pasted image"))
    assert (len(image.attachments), image.content) == (1, [])
    await entry_of(rig, payload_of(rig, "card.adaptive"))
    assert "hidden" not in prompt_of(rig.context.facts[-1:])


@pytest.mark.parametrize("kind", ["Forward", "Reply", ""])
async def test_someone_elses_words_are_no_mention_and_no_command(rig, kind):
    theirs = f'<blockquote itemtype="http://schema.skype.com/{kind}">{BOT_MENTION} /stop</blockquote>'
    fields = {"text": "<at>Wake Bot</at> /stop", "entities": [BOT_ENTITY], "where": GROUP}
    bare = await entry_of(rig, html_copy(theirs, **fields))
    assert (bare.text, bare.addressed) == ("", False)
    assert bare.content == [Forward([Text("@WakeBot /stop")]) if kind == "Forward" else Quote("@WakeBot /stop")]
    assert (await entry_of(rig, html_copy(f"{theirs}<p>{BOT_MENTION} ours?</p>", **fields))).addressed

    mention = {"mentionText": "Wake Bot", "mentioned": {"application": {"id": teams.APP_ID}}}
    assert not (await entry_of(rig, {"body": {"content": theirs}, "mentions": [mention]})).addressed


async def test_a_reply_inside_a_forward_is_not_the_senders_reply(rig):
    author = f'<strong itemprop="mri" itemid="{teams.BOT["id"]}">Wake Bot</strong>'
    reply = f'<blockquote itemtype="http://schema.skype.com/Reply" itemid="7">{author}old</blockquote>'
    own = await entry_of(rig, html_copy(reply))
    theirs = await entry_of(
        rig, html_copy(f'<blockquote itemtype="http://schema.skype.com/Forward">{reply}</blockquote>')
    )
    assert [(it.reply_to_id, it.addressed) for it in (own, theirs)] == [("7", True), (None, False)]


@pytest.mark.parametrize("odd", [None, 1, "{", [[]], {"url": {}}], ids=str)
async def test_an_odd_attachment_never_costs_the_message(rig, odd):
    for each in rig.fake.samples():
        payload = copy.deepcopy(each.payload)
        for attachment in payload.get("attachments", ()):
            content = attachment.get("content")
            content = json.loads(content) if "body" in payload and content else content
            attachment["content"] = dict.fromkeys(content, odd) if isinstance(content, dict) else odd
        rig.context.facts.clear()
        entry = await entry_of(rig, payload)
        assert entry.text or entry.content or entry.attachments, each.name


async def test_a_file_that_the_bots_copy_lacks_is_taken_from_graph(rig):
    html, fake = '<p>see</p><attachment id="f1"></attachment>', rig.fake
    file = {"id": "f1", "contentType": "reference", "name": "plan.docx", "contentUrl": "abc"}
    fake.graph_change("2", html, root_id="1", attachments=[file])
    payload = html_copy(html, id="2", root_id="1", where=teams.CHANNEL)
    entry = await entry_of(rig, payload)
    assert ([it.name for it in entry.attachments], entry.content) == (["plan.docx"], [])
    fake.outages["graph_message"] = 403
    entry = await entry_of(rig, payload)
    assert entry.text == "see" and "not give to bots" in entry.content[0].label


async def test_the_time_zone_comes_from_the_activity_or_its_client_info(rig):
    client = [{"type": "clientInfo", "timezone": "Europe/Oslo"}]
    payloads = [{"localTimezone": "Asia/Tokyo"}, {"entities": client}, {"localTimezone": "x" * 65}]
    zones = [(await entry_of(rig, {"text": "Hi", **each})).author.timezone for each in payloads]
    assert zones == ["Asia/Tokyo", "Europe/Oslo", None]


async def test_a_thread_is_read_back_in_order_with_each_authors_trust(rig):
    fake = rig.fake
    fake.graph_change("1", "Disk full", **{"from": {"application": {"id": "monitor", "displayName": "Monitor"}}})
    for number in range(2, 62):
        fake.graph_change(str(number), f"reply {number}", root_id="1")
    fake.graph_change("62", "", root_id="1", deletedDateTime="2026-03-02T00:00:00Z")
    fake.graph_change("63", "guest", root_id="1", **{"from": {"user": {"id": teams.GUEST["aadObjectId"]}}})
    await fake.deliver(fake.mention("Why?", root_id="1"))
    [fact] = rig.context.facts
    await rig.adapter.send(rig.answer(fact, text="Mine"))

    whole = await rig.adapter.read_thread(fact.channel, "1", 200)
    assert whole.complete
    assert [it.text for it in whole.entries] == ["Disk full", *(f"reply {n}" for n in range(2, 62)), "guest", "Mine"]
    cut = await rig.adapter.read_thread(fact.channel, "1", 4)
    assert not cut.complete
    found = [(it.text, it.author.trusted, it.own) for it in cut.entries]
    assert found == [
        ("Disk full", False, False),
        ("reply 61", True, False),
        ("guest", False, False),
        ("Mine", False, True),
    ]

    fact.channel.route = None
    followed = rig.make_adapter(graph_resources=[CHANNEL_MESSAGES])
    assert (await followed.read_entry(fact.channel, "1")).text == "Disk full"
    fake.outages["graph_message"] = 403
    with pytest.raises(Permanent, match="403"):
        await followed.read_thread(fact.channel, "1", 200)
