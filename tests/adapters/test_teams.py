import copy
import json
import time
from datetime import UTC, datetime

import jwt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.fakes import teams
from tests.fakes.teams import CHANNEL, CHANNEL_MESSAGES, GROUP, FakeTeams
from tests.support.samples import SAMPLES, sample
from wakeline.adapters.api import (
    Attachment,
    BadRequest,
    Card,
    CredentialsRefused,
    File,
    Option,
    Permanent,
    PlaceGone,
    Retryable,
    UnknownOutcome,
    utf16_length,
)
from wakeline.adapters.teams import TeamsConfig, auth, reactions
from wakeline.adapters.teams import markdown as writing
from wakeline.adapters.teams.message_html import read_html
from wakeline.pipeline.inbound.facts import checked
from wakeline.testing.rig import open_rig

CARD = Card("card_" + "a" * 32, (Option("yes", "Yes"), Option("no", "No")))
MINIMAL = {"app_id": teams.APP_ID, "tenant_id": teams.TENANT, "app_secret": "secret"}
# kind, channel kind, entry id, thread id, text, addressed
SAMPLE_FACTS = {
    "message.personal.json": ("entry", "im_dm", "1767378504354", None, "Hey", False),
    "message.channel_mention.json": ("entry", "im_group", "1766459963017", None, "@ChatSDKDemo test", True),
    "message.thread_reply.json": ("entry", "im_group", "1766459970384", "1766459963017", "test", False),
    "message.card_submit.json": (
        "action",
        "im_group",
        "f:975cac46-e795-f39b-0c0d-491c14495a9b",
        "1767326091220",
        "",
        False,
    ),
    "messageReaction.added.json": ("reaction", "im_group", "1767326111492", None, "", False),
    "installationUpdate.add.json": None,
    "conversationUpdate.membersAdded.json": None,
}


@pytest.fixture
async def rig():
    async with open_rig(FakeTeams()) as rig:
        yield rig


async def fact_of(rig, activity):
    rig.context.facts.clear()
    await rig.fake.deliver(activity)
    (fact,) = rig.context.facts
    return fact


async def download(rig, attachment):
    return b"".join([chunk async for chunk in rig.adapter.download(attachment)])


@pytest.mark.parametrize("name", SAMPLE_FACTS)
async def test_a_sample_gives_its_fact(rig, name):
    activity = json.loads(sample("teams", name)) | {"serviceUrl": rig.fake.service_url}
    assert {path.name for path in (SAMPLES / "teams").iterdir()} == set(SAMPLE_FACTS)
    await rig.fake.deliver(activity)
    found = [
        (fact.kind, fact.channel.kind, fact.entry.id, fact.entry.thread_id, fact.entry.text, fact.entry.addressed)
        for fact in rig.context.facts
    ]
    assert found == ([SAMPLE_FACTS[name]] if SAMPLE_FACTS[name] else [])
    for fact in rig.context.facts:
        assert fact.channel.id == activity["conversation"]["id"].split(";")[0]
        assert fact.kind != "action" or fact.action.id == "info"
        assert fact.kind != "reaction" or (fact.reaction.key, fact.reaction.op) == ("👍", "add")


@pytest.mark.parametrize(
    "flaw",
    [
        {"iss": "someone else"},
        {"aud": "another app"},
        {"exp": 1},
        {"exp": None},
        {"nbf": 2**32},
        {"serviceurl": None},
        {"serviceurl": "another service"},
        {"key_id": "unpublished", "signed_with": "forger"},
        {"signed_with": "forger"},
    ],
    ids=str,
)
async def test_a_flawed_token_is_refused(rig, flaw):
    assert await rig.fake.post(rig.fake.activity("Hi"), rig.fake.bearer(**flaw)) == 403
    assert not rig.context.facts


async def test_other_credentials_are_refused(rig):
    claims = jwt.decode(rig.fake.bearer().split()[1], options={"verify_signature": False})
    unsigned = jwt.encode(claims, None, "none", headers={"kid": "first"})
    given_headers = ["", "Basic abc", "Bearer é", "Bearer a.b.c", f"Bearer {unsigned}"]
    assert [await rig.fake.post(rig.fake.activity("Hi"), each) for each in given_headers] == [401, 401, 401, 403, 403]


async def test_a_slightly_wrong_clock_is_allowed(rig):
    assert await rig.fake.post(rig.fake.activity("Hi"), rig.fake.bearer(exp=int(time.time()) - 60)) == 200


async def test_the_key_must_be_endorsed_for_teams(rig):
    rig.fake.keys["first"] = ["webchat"]
    assert await rig.fake.post(rig.fake.activity("Hi")) == 403
    assert await rig.fake.post(rig.fake.activity("Hi", channelId="webchat")) == 200
    assert not rig.context.facts


async def test_keys_are_cached_and_follow_a_rotation(rig, monkeypatch):
    fake = rig.fake
    monkeypatch.setattr(auth, "_REFRESH_PAUSE_S", 3600)
    await fake.say("One")
    await fake.say("Two")
    assert await fake.post(fake.activity("Hi"), fake.bearer("forger")) == 403
    assert fake.calls["keys"] == 1
    monkeypatch.setattr(auth, "_REFRESH_PAUSE_S", 0)
    fake.keys = {"second": ["msteams"]}
    assert await fake.post(fake.activity("Hi"), fake.bearer("second")) == 200
    assert await fake.post(fake.activity("Hi"), fake.bearer("first")) == 403


async def test_known_keys_outlast_an_outage_and_unknown_ones_are_not_called_forged(rig, monkeypatch):
    fake = rig.fake
    await fake.say("One")
    monkeypatch.setattr(auth, "_REFRESH_PAUSE_S", 0)
    monkeypatch.setattr(auth, "_KEYS_FRESH_S", 0)
    fake.outages["keys"] = 503
    assert await fake.post(fake.activity("Hi")) == 200
    assert await fake.post(fake.activity("Hi"), fake.bearer("second")) == 500


async def test_the_token_goes_to_no_other_service(rig):
    fact = await rig.converse()
    async with FakeTeams() as other:
        activity = rig.fake.activity("Hi", serviceUrl=other.service_url)
        assert await rig.fake.post(activity, rig.fake.bearer(serviceurl=other.service_url)) == 403
        with pytest.raises(Permanent, match="service URL"):
            await rig.adapter.send(rig.answer(fact, text="Hi", route={"service_url": other.service_url}))
        for source in ("bot", "graph", "signed"):
            with pytest.raises(Permanent, match="own hosts"):
                await download(rig, Attachment(name="x", ref=f"{source} {other.url}/v3/attachments/1/views/original"))
        assert not other.calls


def test_only_microsoft_or_only_the_stand_in_counts_as_a_bot_service():
    usual, local = TeamsConfig(**MINIMAL), TeamsConfig(**MINIMAL, api_url="http://127.0.0.1:9/")
    urls = {
        "https://smba.trafficmanager.net/amer/": True,
        "https://smba.infra.gcc.teams.microsoft.com/teams": True,
        "http://smba.trafficmanager.net/amer/": False,
        "https://other.trafficmanager.net/": False,
        "https://x.smba.trafficmanager.net/": False,
        "https://smba.trafficmanager.net@example.invalid/": False,
    }
    assert {url: usual.is_bot_service(url) for url in urls} == urls
    assert not any(map(local.is_bot_service, urls))
    assert all(url.startswith("http://127.0.0.1:9") for url in (local.login_url, local.openid_url, local.graph_url))


def test_the_config_takes_what_people_paste():
    config = TeamsConfig(
        **MINIMAL | {"app_id": f" {teams.APP_ID.upper()}\n"}, graph_resources="/a, /b", client_state="s"
    )
    assert (config.app_id, config.graph_resources) == (teams.APP_ID, ("/a", "/b"))
    with pytest.raises(ValidationError, match="needs client_state"):
        TeamsConfig(**MINIMAL, graph_resources=["/a"])


async def test_only_full_members_of_the_tenant_are_trusted(rig):
    people = [teams.MEMBER, teams.GUEST, teams.OUTSIDER, {"id": "29:unlisted"}, {"id": "28:bot"}, teams.MEMBER]
    facts = [await fact_of(rig, rig.fake.mention("Hi", sender=person)) for person in people]
    assert [fact.entry.author.trusted for fact in facts] == [True, False, False, False, False, True]
    assert rig.fake.calls["member"] == 4


async def test_a_member_is_not_taken_for_a_stranger_during_an_outage(rig):
    rig.fake.outages["member"] = 503
    assert await rig.fake.post(rig.fake.activity("Hi")) == 200
    with pytest.raises(Retryable):
        await rig.resolve_deferred()
    assert not rig.context.facts
    rig.context.ingest_error = OSError("The database is down")
    assert await rig.fake.post(rig.fake.activity("Not stored")) == 500
    rig.context.ingest_error = None
    rig.fake.outages.clear()
    await rig.resolve_deferred()
    assert [(fact.entry.text, fact.entry.author.trusted) for fact in rig.context.facts] == [("Hi", True)]


async def test_edits_removals_and_reactions_name_their_message(rig):
    activity = rig.fake.activity
    first = await fact_of(rig, activity("Old", id="1"))
    edit = await fact_of(rig, activity("New", id="1", type="messageUpdate"))
    assert (edit.entry.id, edit.entry.text, edit.entry.edited) == ("1", "New", True)
    assert edit.entry.provider_time > first.entry.provider_time
    removal = await fact_of(rig, activity(id="1", type="messageDelete"))
    assert (removal.kind, removal.entry.id) == ("entry_removed", "1")
    change = activity(id="1", type="messageReaction", replyToId="1", reactionsRemoved=[{"type": "1f440_eyes"}])
    mine, theirs = await fact_of(rig, change), await fact_of(rig, change | {"from": teams.GUEST})
    assert (mine.entry.id, mine.reaction.key, mine.reaction.op) == ("1", "👀", "remove")
    assert len({fact.source_event_id for fact in (first, edit, removal, mine, theirs)}) == 5


async def test_quoting_the_bot_addresses_it(rig):
    quote = {"type": "quotedReply", "quotedReply": {"messageId": "7", "senderId": teams.BOT["id"]}}
    other = {"type": "mention", "mentioned": teams.GUEST}
    activity = rig.fake.activity('<quoted messageId="7"/> ask <at>A B</at>', where=GROUP, entities=[quote, other])
    entry = (await fact_of(rig, activity)).entry
    assert (entry.text, entry.reply_to_id, entry.addressed, entry.mentions_others) == ("ask @AB", "7", True, True)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>a &lt; b&nbsp;&amp; c</p>\r\n<p>next<br>line</p>", "a < b & c\nnext\nline"),
        ('<a href="https://a.invalid/x">this</a>', "this (https://a.invalid/x)"),
        ('<a href="https://a.invalid/">https://a.invalid</a>', "https://a.invalid"),
        ("<p>a <b <![x <!-- c</p><!-- hidden -->", "a <b <![x <!-- c"),
        ("<ul><li>one</li><li>two</li></ul><pre>x\n  y</pre>", "- one\n- two\n```\nx\n  y\n```"),
        ('<blockquote itemtype="http://schema.skype.com/Reply"><p>old</p></blockquote><emoji alt="👀">', "👀"),
        ('<ol start="3"><li>a<ul><li><s>b</s></li></ul></li><li>c</li></ol>', "3. a\n  - ~~b~~\n4. c"),
        ("<style>p {}</style><blockquote>a<blockquote>b</blockquote>c</blockquote>mine", "mine"),
        ("<blockquote>" * 20 + "deep" + "</blockquote>x" * 19 + "</blockquote>mine", "mine"),
    ],
)
def test_html_reads_as_a_person_sees_it(html, text):
    assert read_html(html).text == text


async def test_no_shape_of_activity_crashes_the_door(rig):
    whole = rig.fake.mention("Hi", value={"card": 1}, replyToId="1", reactionsAdded=[{"type": "like"}])
    bearer = rig.fake.bearer()
    for odd in (None, 1, "", "..", "\ud800", "x" * 600, [[]], {"id": {}}):
        assert await rig.fake.post(odd, bearer) == 400
        for outer, inner in [*((key, None) for key in whole), ("from", "id"), ("conversation", "id")]:
            activity = copy.deepcopy(whole)
            (activity[outer] if inner else activity)[inner or outer] = odd
            assert await rig.fake.post(activity, bearer) in (200, 400, 403), (outer, odd, rig.errors)


async def test_a_restarted_adapter_answers_from_the_stored_route(rig):
    in_channel = await fact_of(rig, rig.fake.mention("Hi"))
    in_chat = await fact_of(rig, rig.fake.mention("Hi", where=GROUP))
    assert in_channel.channel.route["service_url"] == rig.fake.service_url
    await rig.start()
    await rig.adapter.send(rig.answer(in_channel, text="One"))
    await rig.adapter.send(rig.answer(in_chat, "reply", text="Two", thread_id=in_chat.entry.id))
    await rig.adapter.send(rig.answer(in_channel, "post", text="Three", route={}))
    await rig.adapter.send(rig.answer(in_channel, "post", text="Four", route={}, thread_id=None))
    places = [(message.channel_id, message.thread_id) for message in rig.fake.delivered]
    assert places == [(CHANNEL, in_channel.entry.id), (GROUP, None), (CHANNEL, in_channel.entry.id), (CHANNEL, None)]


async def test_a_card_is_pressed_and_then_loses_its_buttons(rig):
    fact = await rig.converse()
    sent = await rig.adapter.send(rig.answer(fact, "card", text="Run?\n```sh\nrm *_a_* <b>\n```", card=CARD))
    assert rig.fake.delivered[0].text == "Run?\nrm *_a_* <b>"
    await rig.fake.press(sent.entry_id, "No")
    invoke = {"type": "invoke", "name": "adaptiveCard/action", "replyToId": sent.entry_id, "sender": teams.GUEST}
    await rig.fake.deliver(rig.fake.activity(value={"action": {"data": {"card": CARD.id, "value": "yes"}}}, **invoke))
    presses = [
        (each.entry.id, each.action.id, each.action.value, each.action.trusted) for each in rig.context.facts[1:]
    ]
    assert presses == [(sent.entry_id, CARD.id, "no", True), (sent.entry_id, CARD.id, "yes", False)]
    await rig.adapter.send(rig.answer(fact, "edit", target_entry_id=sent.entry_id, text="Still?", card=CARD))
    assert len(rig.fake.activities[sent.entry_id]["attachments"][0]["content"]["actions"]) == 2
    await rig.adapter.send(rig.answer(fact, "edit", target_entry_id=sent.entry_id, text="Declined"))
    assert "attachments" not in rig.fake.activities[sent.entry_id]


async def test_reactions_typing_and_deletion_reach_teams(rig):
    fact = await rig.converse()
    for reaction in ("eyes", "✅", ":+1:", "❤️"):
        await rig.adapter.send(rig.answer(fact, "react", target_entry_id=fact.entry.id, reaction=reaction))
    assert [name for _, name in rig.fake.reactions] == ["1f440_eyes", "2705_whiteheavycheckmark", "like", "heart"]
    await rig.adapter.send(rig.answer(fact, "typing"))
    sent = await rig.adapter.send(rig.answer(fact, text="Oops"))
    await rig.adapter.send(rig.answer(fact, "delete", target_entry_id=sent.entry_id))
    assert (rig.fake.typing, rig.fake.activities) == ([teams.DIRECT], {})


@pytest.mark.parametrize(
    ("character", "reaction_id"),
    [
        *zip("🤔😂🙂👏👌🥳🤖👎", ["think", "cwl", "smile", "clap", "ok", "party", "smilerobot", "no"], strict=True),
        ("💯", "1f4af_hundredpointssymbol"),
        ("👍🏽", "yes-tone3"),
        ("👏🏿", "clappinghands-tone5"),
        ("✌🏻", "victory-tone1"),
    ],
)
def test_a_reaction_has_the_id_in_microsofts_list(character, reaction_id):
    assert (reactions.to_teams(character), reactions.from_teams(reaction_id)) == (reaction_id, character)


def test_a_reaction_outside_the_table_is_refused_going_out_and_kept_coming_in():
    with pytest.raises(Permanent, match="no Teams reaction for 🦆"):
        reactions.to_teams("duck")
    incoming = ["1f9b5_leg-tone2", "1f468_200d_1f9b2_manbald", "coolkoala"]
    assert [reactions.from_teams(each) for each in incoming] == ["🦵🏼", "👨\u200d🦲", "coolkoala"]


@pytest.mark.parametrize("count", [6, 7, 10])
async def test_every_option_of_a_card_can_be_chosen(rig, count):
    card = Card(CARD.id, tuple(Option(f"v{number}", f"Label {number}") for number in range(count)))
    sent = await rig.adapter.send(rig.answer(await rig.converse(), "card", text="Which?", card=card))
    await rig.fake.press(sent.entry_id, f"Label {count - 1}")
    action = rig.context.facts[-1].action
    assert (action.id, action.value) == (CARD.id, f"v{count - 1}")


@pytest.mark.parametrize(("status", "error"), [(412, Retryable), (404, Permanent), (502, UnknownOutcome)])
async def test_a_status_is_classified(rig, status, error):
    fact = await rig.converse()
    rig.fake.outages["create"] = status
    with pytest.raises(error, match="ServiceError"):
        await rig.adapter.send(rig.answer(fact, text="Hi"))


async def test_a_missing_thread_or_conversation_is_named_as_gone(rig):
    in_channel, in_chat = await fact_of(rig, rig.fake.mention("Hi")), await rig.converse()
    rig.fake.deleted_threads.add(in_channel.entry.id)
    rig.fake.conversations.remove(teams.DIRECT)
    for fact, expected in ((in_channel, ("thread", True)), (in_chat, ("channel", False))):
        with pytest.raises(PlaceGone) as raised:
            await rig.adapter.send(rig.answer(fact, text="Hi"))
        assert (raised.value.gone, raised.value.open_to_channel) == expected


async def test_the_askers_own_chat_can_be_opened(rig):
    fact = await fact_of(rig, rig.fake.mention("Hi"))
    chat = await rig.adapter.direct_channel(fact.entry.author.id, fact.channel.route)
    await rig.adapter.send(rig.answer(fact, "post", text="Here", channel_id=chat.id, route=chat.route, thread_id=None))
    assert (chat.kind, rig.fake.delivered[0].channel_id) == ("im_dm", teams.DIRECT)


async def test_a_revoked_token_is_replaced_and_a_wrong_secret_is_named(rig):
    fact = await rig.converse()
    rig.fake.tokens.clear()
    assert (await rig.adapter.send(rig.answer(fact, text="Hi"))).entry_id == rig.fake.delivered[0].id
    with pytest.raises(CredentialsRefused, match="AADSTS7000215"):
        await rig.make_adapter(app_secret="wrong").check()


async def test_a_multi_tenant_bot_logs_in_at_the_bot_framework(rig):
    rig.fake.home_tenant = "botframework.com"
    assert (await rig.make_adapter(multi_tenant=True).check()).problems == ()


async def test_files_are_fetched_with_the_token_that_each_needs(rig):
    url = rig.fake.url
    document = {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": "A.PDF"}
    document["content"] = {"downloadUrl": f"{url}/sharepoint/doc"}
    image = {"contentType": "image/*", "contentUrl": f"{url}/v3/attachments/pic/views/original"}
    files = (await fact_of(rig, rig.fake.activity(attachments=[document, image]))).entry.attachments
    assert [(file.name, file.content_type) for file in files] == [("A.PDF", "application/pdf"), ("image", None)]
    assert [await download(rig, file) for file in files] == [b"content of doc", b"content of pic"]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Title\ntext", "**Title**\n\ntext"),
        ("one\r\ntwo", "one  \ntwo"),
        ("List<T> and `List<T>`", "List&lt;T> and `List<T>`"),
        ("<at>everyone</at>", "&lt;at>everyone&lt;/at>"),
        ("```\n# <kept>\n```", "```\n# <kept>\n```"),
        ("| a | bb |\n|-|-|\n| ccc | d |", "```\na   | bb\n--- | --\nccc | d\n```"),
    ],
)
def test_markdown_is_brought_into_the_subset(markdown, expected):
    assert writing.message(markdown) == {"type": "message", "textFormat": "markdown", "text": expected}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["# ", "\n", "\r", "<", "|", "a|b\n-|-\n", "```", "---", "😀", '"', "x" * 90, "> "])))
def test_measure_never_counts_too_little(pieces):
    markdown = "".join(pieces)
    assert utf16_length(json.dumps(writing.to_teams(markdown), ensure_ascii=False)) <= writing.measure(markdown)


async def test_graph_and_the_bot_give_one_message_the_same_ids_and_text(rig):
    direct = await fact_of(rig, rig.fake.mention("a < b", id="2", root_id="1"))
    mention = {"mentioned": {"application": {"id": teams.APP_ID}, "user": None}}
    change = rig.fake.graph_change(
        "2", '<p><at id="0">Wake Bot</at>&nbsp;a &lt; b</p>', root_id="1", mentions=[mention]
    )
    assert await rig.fake.notify(change) == 202
    await rig.resolve_deferred()
    fetched = rig.context.facts[1]
    assert (fetched.source_event_id, fetched.channel.id) == (direct.source_event_id, CHANNEL)
    fetched.entry.provider_time = direct.entry.provider_time
    assert fetched.entry == direct.entry


async def test_each_notification_of_a_batch_is_judged_alone(rig):
    change = rig.fake.graph_change
    status = await rig.fake.notify(
        change("1", "Forged") | {"clientState": "wrong"},
        change("2", "Only reacted to", change="updated"),
        change("3", "Edited", change="updated", lastEditedDateTime="2026-03-02T00:00:00Z"),
        change("4", "", change="deleted"),
        change("5", "Joined", messageType="systemEventMessage"),
        change("6", "Ours", **{"from": {"application": {"id": teams.APP_ID}}}),
        {"changeType": "created", "resource": "chats('..')/messages('..')"},
        change("7", "Odd", body=[]),
    )
    with pytest.raises(BadRequest):
        await rig.resolve_deferred()
    edit, removal = rig.context.facts
    assert (status, edit.entry.text, edit.entry.edited) == (202, "Edited", True)
    assert edit.entry.provider_time == datetime(2026, 3, 2, tzinfo=UTC)
    assert (removal.kind, removal.entry.id) == ("entry_removed", "4")


async def test_graph_is_acknowledged_once_the_notification_is_stored_and_before_any_fetch(rig):
    change = rig.fake.graph_change("1", "Hi")
    assert await rig.fake.notify(change | {"clientState": "wrong"}) == 403
    assert await rig.fake.notify(change) == 202
    assert not rig.fake.calls and teams.CLIENT_STATE not in str(rig.context.deferred)
    await rig.resolve_deferred()
    assert [fact.entry.text for fact in rig.context.facts] == ["Hi"]
    rig.context.ingest_error = OSError("The database is down")
    assert await rig.fake.notify(change) == 500
    await rig.start(client_state=None)
    assert await rig.fake.notify(change | {"clientState": ""}) == 403


async def test_graph_files_are_fetched_but_no_other_graph_address(rig):
    graph = f"{rig.fake.url}/v1.0{CHANNEL_MESSAGES}/1"
    html = f'<img src="{graph}/hostedContents/pic/$value"><img src="{graph}">'
    shared = {"contentType": "reference", "name": "a.txt", "contentUrl": "abc"}
    await rig.fake.notify(rig.fake.graph_change("1", html, attachments=[shared]))
    await rig.resolve_deferred()
    files = checked(rig.context.facts[0]).entry.attachments
    assert [await download(rig, file) for file in files] == [b"content of u!YWJj", b"content of pic"]


async def test_subscriptions_are_created_renewed_replaced_and_deleted(rig):
    subscriptions = rig.fake.subscriptions
    assert await rig.adapter.maintain() is None and not rig.fake.calls
    await rig.start(graph_resources=[CHANNEL_MESSAGES])
    (first,) = subscriptions.values()
    assert first["clientState"] == teams.CLIENT_STATE
    assert 0 < await rig.adapter.maintain() < 3600
    assert subscriptions[first["id"]]["expirationDateTime"] > first["expirationDateTime"]

    subscriptions.clear()
    assert await rig.fake.notify({"lifecycleEvent": "subscriptionRemoved"}) == 202
    await rig.resolve_deferred()
    assert len(subscriptions) == 1
    await rig.start(graph_resources=[CHANNEL_MESSAGES], client_state="another")
    assert [each["clientState"] for each in subscriptions.values()] == ["another"]

    subscriptions["foreign"] = {"id": "foreign", "resource": "/other", "notificationUrl": f"{rig.fake.url}/other"}
    await rig.start()
    assert list(subscriptions) == ["foreign"]


async def test_one_refused_subscription_does_not_stop_the_others(rig):
    with pytest.raises(Permanent, match="/chats/private/messages: HTTP 403"):
        await rig.start(graph_resources=["/chats/private/messages", CHANNEL_MESSAGES])
    assert [each["resource"] for each in rig.fake.subscriptions.values()] == [CHANNEL_MESSAGES]


async def offered(rig, file):
    rig.context.files[file.id] = file
    return (await rig.adapter.send(rig.answer(await rig.converse(), "file", text="Here", file=file))).entry_id


async def test_an_accepted_file_is_uploaded_in_pieces_and_replaces_its_offer(rig):
    file = File("résumé.pdf", "application/pdf", bytes(range(256)) * 50_000, "f1")
    offer = await offered(rig, file)
    await rig.fake.deliver(rig.fake.consent(offer))
    assert rig.fake.uploads == {offer: file.content}
    assert [message.text for message in rig.fake.delivered] == ["Here", "résumé.pdf"]
    assert offer not in rig.fake.activities


async def test_a_file_is_not_uploaded_unless_it_was_offered_there_and_accepted(rig):
    fake, offer = rig.fake, await offered(rig, File("a.pdf", "application/pdf", b"a", "f1"))
    rig.context.files["f2"] = File("private.pdf", "application/pdf", b"b", "f2")
    another_file, another_host = fake.consent(offer), fake.consent(offer)
    another_file["value"]["context"]["file"] = "f2"
    async with FakeTeams() as elsewhere:
        another_host["value"]["uploadInfo"]["uploadUrl"] = f"{elsewhere.url}/sharepoint/1"
        for activity in (another_file, another_host, fake.consent(offer, where=GROUP)):
            assert await fake.post(activity) == 403
    late = fake.consent(offer)
    await fake.deliver(fake.consent(offer, "decline"))
    assert offer not in fake.activities
    rig.context.files.clear()
    await fake.deliver(late)
    assert fake.delivered[-1].text == "The file has expired."
    assert fake.uploads == elsewhere.uploads == {}


async def test_a_channel_takes_only_small_pictures(rig):
    fact = await fact_of(rig, rig.fake.mention("Draw"))
    picture = File("a.png", "image/png", b"\x89PNG" * 100_000)
    others = [File("a.png", "image/png", b"\x89PNG" * 300_000, "f1"), File("a.pdf", "application/pdf", b"%PDF", "f2")]
    assert [rig.adapter.takes_file(file, fact.channel.route) for file in (picture, *others)] == [True, False, False]
    assert not rig.adapter.takes_file(File("not-kept.md", "text/markdown", b"x"), (await rig.converse()).channel.route)
    sent = await rig.adapter.send(rig.answer(fact, "file", file=picture))
    assert rig.fake.activities[sent.entry_id]["attachments"][0]["contentUrl"].startswith("data:image/png;base64,iVBO")
