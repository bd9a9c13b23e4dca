import json
from contextlib import nullcontext

import pytest

from tests.fakes.discord import (
    BOT,
    BOT_ROLE,
    CHANNEL,
    CONTENT_INTENT,
    DIRECT,
    GUILD,
    PERSON,
    STAFF_ROLE,
    FakeDiscord,
    Refused,
)
from tests.support.samples import SAMPLES, sample
from wakeline.adapters.api import Card, CredentialsRefused, File, Option, Permanent, PlaceGone, Retryable
from wakeline.adapters.discord.markdown import render
from wakeline.testing.rig import open_rig
from wakeline.testing.visibility import Sample, missing_from, prompt_of

CARD = Card("card_" + "b" * 32, tuple(Option(str(number), "Long label " * 10) for number in range(7)))
IDENTIFY, RESUME = 2, 6
ROOM, THREAD, SAMPLE_BOT = "1457510428359004343", "1457536551830421524", "1457469483726668048"
# Kind, entry, thread, the text's first line, addressed and own.
SAMPLE_FACTS = {
    "THREAD_CREATE": None,
    "MESSAGE_CREATE.mention": ("entry", THREAD, None, "@Chat_SDK_Demo Hey", True, False),
    "MESSAGE_CREATE.role_mention": ("entry", "1457536600000000001", None, "@Demo AI Still there?", True, False),
    "MESSAGE_CREATE.in_thread": ("entry", "1457536593454825552", THREAD, "Hey", False, False),
    "MESSAGE_CREATE.bot_echo": ("entry", "1457536567810854934", THREAD, "**👋 Welcome!**", False, True),
    "MESSAGE_REACTION_ADD": ("reaction", "1457536955662471180", None, "", False, False),
    "INTERACTION_CREATE.button": ("action", "1457536567810854934", THREAD, "", False, False),
}


@pytest.fixture
async def rig():
    async with open_rig(FakeDiscord()) as rig:
        await rig.until(lambda: rig.context.state.get("progress"), "a session")
        yield rig


def greetings(rig):
    return [frame["op"] for frame in rig.fake.greetings]


async def test_every_sample_yields_its_fact(rig):
    rig.fake.roles = [{"id": "1457473602180878604", "name": "Demo", "tags": {"bot_id": SAMPLE_BOT}}]
    for name, expected in SAMPLE_FACTS.items():
        payload = json.loads(sample("discord", f"{name}.json"))
        facts = await rig.adapter.inbound.facts_of(name.split(".")[0], payload, bot_id=SAMPLE_BOT, delivery_id="1")
        assert [
            (fact.kind, entry.id, entry.thread_id, entry.text.split("\n")[0], entry.addressed, entry.own)
            for fact in facts
            for entry in [fact.entry]
        ] == ([expected] if expected else [])
        assert all(fact.channel.id == ROOM for fact in facts)
        if name.startswith("MESSAGE_CREATE"):
            assert missing_from(prompt_of(facts), Sample(name, payload), rig.fake.invisible, rig.fake.as_seen) == []
    assert {path.stem for path in (SAMPLES / "discord").iterdir()} == set(SAMPLE_FACTS)


@pytest.mark.parametrize(
    ("written", "fields", "read", "addressed", "mentions_others"),
    [
        (f"<@&{BOT_ROLE}> see <#{CHANNEL}> <:ship:1>", {}, "@Wake_Bot see #ops :ship:", True, False),
        (f"<@&{STAFF_ROLE}> <@200>", {}, "@Staff @ada", False, True),
        ("yes", {"referenced_message": {"id": "1", "author": BOT}, "mentions": [BOT]}, "yes", True, False),
        (
            "ping",
            {"referenced_message": {"id": "1", "author": BOT}, "mentions": [BOT], "author": {"id": "9", "bot": True}},
            "ping",
            False,
            False,
        ),
        ("", {"embeds": [{"title": "Down", "fields": [{"name": "a", "value": "b"}]}]}, "Down\na: b", False, False),
        ("", {"message_snapshots": [{"message": {"content": "<@100> /new", "mentions": [BOT]}}]}, "", False, False),
        ("> <@100> said\nso", {}, "> @Wake_Bot said\nso", False, False),
        (f">>> a\n<@&{BOT_ROLE}>", {}, ">>> a\n@Wake_Bot", False, False),
        ("> a\n<@100> by <t:0:R>", {}, "> a\n@Wake_Bot by 1970-01-01 00:00:00 UTC", True, False),
        ("", {"components": [{"type": 10, "content": "<@100> hi"}], "mentions": [BOT]}, "@Wake_Bot hi", True, False),
        ("<@100> new", {"type": 999}, "@Wake_Bot new", True, False),
        ("<@100> odd", {"embeds": [1], "components": [{"type": []}], "poll": "x"}, "@Wake_Bot odd", True, False),
    ],
)
async def test_a_message_is_read_as_a_person_would(rig, written, fields, read, addressed, mentions_others):
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write(written, **fields))
    entry = (await rig.context.wait_for_facts(1))[0].entry
    assert (entry.text, entry.addressed, entry.mentions_others) == (read, addressed, mentions_others)


@pytest.mark.parametrize(
    ("roles", "trusted"), [([], False), (["1"], False), ([int(STAFF_ROLE)], True), ([GUILD], True)]
)
async def test_only_the_configured_roles_are_trusted_and_never_in_private(rig, roles, trusted):
    await rig.start(trusted_role_ids=roles)
    assert (await rig.converse()).entry.author.trusted == trusted
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write("psst", DIRECT))
    direct = await rig.hear("psst")
    assert (direct.channel.kind, direct.entry.author.trusted) == ("im_dm", False)


async def test_edits_reactions_and_removals(rig):
    message, place = rig.fake.write("one"), {"channel_id": CHANNEL, "guild_id": GUILD}
    reaction = {**place, "message_id": message["id"], "user_id": PERSON["id"], "emoji": {"name": "👍"}}
    for event, payload in [
        ("MESSAGE_UPDATE", message),
        ("MESSAGE_UPDATE", {**message, "content": "two", "edited_timestamp": "2030-01-01T00:00:00+00:00"}),
        ("MESSAGE_REACTION_ADD", {**reaction, "user_id": BOT["id"]}),
        ("MESSAGE_REACTION_ADD", reaction),
        ("MESSAGE_REACTION_REMOVE", reaction),
        ("MESSAGE_DELETE", {**place, "id": "1"}),
        ("MESSAGE_DELETE_BULK", {**place, "ids": ["2", "3"]}),
    ]:
        await rig.fake.dispatch(event, payload)
    edit, added, removed, *removals = facts = await rig.context.wait_for_facts(6)
    assert (edit.entry.text, edit.entry.edited, edit.entry.provider_time.year) == ("two", True, 2030)
    assert (added.reaction.op, removed.reaction.op) == ("add", "remove")
    assert [(fact.kind, fact.entry.id) for fact in removals] == [("entry_removed", number) for number in "123"]
    assert len({fact.source_event_id for fact in facts}) == 6


async def test_a_reply_opens_a_thread_whose_messages_belong_to_the_channel(rig):
    fact = await rig.converse()
    await rig.adapter.send(rig.answer(fact, text="@everyone hello"))
    await rig.adapter.send(rig.answer(fact, "react", target_entry_id=fact.entry.id, reaction="eyes"))
    assert rig.fake.delivered[0].thread_id == fact.entry.id
    assert rig.fake.requests[-1]["allowed_mentions"]["parse"] == ["users"]
    assert rig.fake.reactions == [(fact.entry.id, "👀")]
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write("inside", fact.entry.id))
    inside = await rig.hear("inside")
    assert (inside.channel.id, inside.entry.thread_id) == (CHANNEL, fact.entry.id)


@pytest.mark.parametrize(("may_open", "wanted"), [(False, True), (True, False)])
async def test_without_a_thread_the_reply_quotes_and_can_be_edited(rig, may_open, wanted):
    rig.fake.may_open_threads = may_open
    adapter, fact = rig.make_adapter(reply_in_threads=wanted), await rig.converse()
    sent = await adapter.send(rig.answer(fact, text="Hello"))
    assert rig.fake.requests[-1]["message_reference"]["message_id"] == fact.entry.id
    await adapter.send(rig.answer(fact, "edit", target_entry_id=sent.entry_id, text="Changed"))
    assert [(message.text, message.thread_id) for message in rig.fake.delivered] == [("Changed", None)]


async def test_a_restart_resumes_the_session(rig):
    await rig.converse("before")
    await rig.stop()
    await rig.fake.say("while down")
    await rig.start()
    await rig.hear("while down")
    assert greetings(rig) == [IDENTIFY, RESUME]
    assert len(rig.context.facts) == 2


async def test_history_fills_the_gap_when_the_session_is_gone(rig):
    fake, fact = rig.fake, await rig.converse("before")
    await rig.adapter.send(rig.answer(fact, text="Opens a thread"))
    await fake.dispatch("MESSAGE_CREATE", fake.write("direct", DIRECT))
    await rig.hear("direct")
    await rig.stop()
    fake.session = None
    missed = [fake.write("missed", room)["id"] for room in [DIRECT, *[CHANNEL] * 150, fact.entry.id]]
    fake.refusals[f"/channels/{CHANNEL}/messages"] = Refused(429, 0, "Slow down", retry_after=0.01)
    fake.refusals[f"/channels/{fact.entry.id}/messages"] = Refused(503, 0, "Unavailable")
    await rig.start()
    await rig.until(lambda: len({fact.entry.id for fact in rig.heard("missed")}) == len(missed), "the history")
    assert list(dict.fromkeys(fact.entry.id for fact in rig.heard("missed"))) == missed
    in_thread = rig.heard("missed")[-1]
    assert (in_thread.entry.thread_id, in_thread.entry.author.trusted) == (fact.entry.id, True)
    assert greetings(rig) == [IDENTIFY, RESUME, IDENTIFY, RESUME]


@pytest.mark.parametrize(("code", "following"), [(4000, RESUME), (4009, IDENTIFY)])
async def test_a_close_is_followed_by_the_right_greeting(rig, code, following):
    await rig.fake.session.socket.close(code=code)
    await rig.until(lambda: len(rig.fake.greetings) == 2, "a new connection")
    assert greetings(rig) == [IDENTIFY, following]


@pytest.mark.parametrize("code", [4004, 4010, 4011, 4012, 4013])
async def test_a_close_that_forbids_reconnecting_is_reported(rig, code):
    await rig.fake.session.socket.close(code=code)
    await rig.until(lambda: rig.errors, "an error")
    assert isinstance(rig.errors[0], CredentialsRefused)


async def test_a_disallowed_intent_gets_one_more_try(rig):
    async def refuse(socket, op, greeting):
        await socket.close(code=4014)

    rig.fake._greet = refuse
    await rig.fake.session.socket.close(code=4014)
    await rig.until(lambda: len(rig.errors) >= 2, "two errors")
    assert [type(error) for error in rig.errors[:2]] == [Retryable, CredentialsRefused]
    assert greetings(rig)[:2] == [IDENTIFY, IDENTIFY]


async def test_changed_intents_start_a_new_session_and_lose_no_message(rig):
    for granted in (False, True):
        await rig.converse(f"before {granted}")
        await rig.stop()
        rig.fake.content_intent = granted
        await rig.fake.say(f"meanwhile {granted}")
        await rig.start()
        await rig.hear(f"meanwhile {granted}")
    assert [bool(frame["d"]["intents"] & CONTENT_INTENT) for frame in rig.fake.greetings] == [True, False, True]


async def test_an_empty_bucket_is_waited_out_and_holds_up_only_its_channel(rig):
    fact = await rig.converse()
    rig.fake.bucket_size, rig.fake.bucket_window_s = 2, 0.2
    for _ in range(5):
        await rig.adapter.send(rig.answer(fact, "post", thread_id=None, text="Hi"))
    rig.fake.bucket_size, rig.fake.bucket_window_s = 1, 600
    await rig.adapter.send(rig.answer(fact, "typing", thread_id=None))
    with pytest.raises(Retryable) as raised:
        await rig.adapter.send(rig.answer(fact, "typing", thread_id=None))
    await rig.adapter.send(rig.answer(fact, "typing", channel_id=DIRECT, thread_id=None))
    assert (raised.value.after_s > 500, rig.fake.over_limit, len(rig.fake.delivered)) == (True, 0, 5)


@pytest.mark.parametrize("is_global", [True, False])
async def test_a_global_limit_pauses_every_route(rig, is_global):
    fact = await rig.converse()
    rig.fake.refusals[f"/channels/{CHANNEL}/typing"] = Refused(429, 0, "Slow", retry_after=600, **{"global": is_global})
    with pytest.raises(Retryable):
        await rig.adapter.send(rig.answer(fact, "typing", thread_id=None))
    with pytest.raises(Retryable) if is_global else nullcontext():
        await rig.adapter.send(rig.answer(fact, "post", channel_id=DIRECT, thread_id=None, text="Hi"))
    assert len(rig.fake.delivered) == (not is_global)


@pytest.mark.parametrize("reply_in_threads", [True, False])
@pytest.mark.parametrize(
    ("kind", "locked", "gone"),
    [(12, False, ("thread", False)), (12, True, ("thread", False)), (11, True, ("thread", True)), (11, False, None)],
)
async def test_only_a_public_thread_gives_way_to_its_channel(rig, kind, locked, gone, reply_in_threads):
    await rig.start(reply_in_threads=reply_in_threads)
    thread = rig.fake.add_thread(kind=kind, thread_metadata={"locked": locked})
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write("inside", thread))
    send = rig.answer(await rig.hear("inside"), text="Hi")
    if not locked:
        del rig.fake.rooms[thread]
    with pytest.raises(PlaceGone) if gone else nullcontext() as raised:
        await rig.adapter.send(send)
    assert (raised and (raised.value.gone, raised.value.open_to_channel)) == gone
    assert [(it.channel_id, it.thread_id) for it in rig.fake.delivered] == ([] if gone else [(CHANNEL, None)])


async def test_a_deleted_channel_is_gone(rig):
    send = rig.answer(await rig.converse(), text="Hi")
    del rig.fake.rooms[CHANNEL]
    with pytest.raises(PlaceGone) as raised:
        await rig.adapter.send(send)
    assert raised.value.gone == "channel"


@pytest.mark.parametrize(("count", "complete"), [(200, True), (201, False)])
async def test_a_long_thread_gives_its_first_message_and_its_latest(rig, count, complete):
    fact = await rig.converse()
    thread = rig.fake.add_thread(fact.entry.id)
    written = [rig.fake.write(str(number), thread)["id"] for number in range(count)]
    history = await rig.adapter.read_thread(fact.channel, thread, 200)
    assert ([it.id for it in history.entries], history.complete) == ([thread, *written[-200:]], complete)


async def test_unanswered_heartbeats_end_in_a_resume(rig):
    await rig.stop()
    rig.fake.heartbeat_ms, rig.fake.answers_heartbeats = 50, False
    await rig.start()
    await rig.until(lambda: len(rig.fake.greetings) >= 3, "a reconnect")
    assert greetings(rig)[:3] == [IDENTIFY, RESUME, RESUME]


async def test_no_session_is_started_past_the_daily_limit(rig):
    rig.fake.sessions_left = 0
    await rig.fake.session.socket.close(code=4009)
    await rig.until(lambda: len(rig.errors) >= 2, "the refusal")
    assert (rig.errors[1].after_s, greetings(rig)) == (3600, [IDENTIFY])


async def test_the_content_intent_is_asked_for_only_where_granted(rig):
    assert rig.fake.greetings[0]["d"]["intents"] & CONTENT_INTENT
    assert not (await rig.adapter.check()).problems
    rig.fake.content_intent = False
    await rig.fake.session.socket.close(code=4009)
    rig.fake.session = None
    await rig.converse()
    assert "Message Content Intent" in (await rig.adapter.check()).problems[0]


async def test_a_failed_look_up_delays_an_event_and_does_not_misplace_it(rig):
    rig.fake.rooms["800"] = {"id": "800", "type": 11, "parent_id": CHANNEL}
    rig.fake.refusals["/channels/800"] = Refused(503, 0, "Unavailable")
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write("late", "800"))
    assert (await rig.hear("late")).entry.thread_id == "800"
    assert isinstance(rig.errors[0], Retryable)


async def test_no_odd_event_holds_up_the_next(rig):
    good = rig.fake.write("<@100>")
    for odd in (None, 10**30, "\ud800", "../x", [[]], {"id": {}}):
        for event in ("MESSAGE_DELETE", "MESSAGE_REACTION_ADD", "INTERACTION_CREATE", "THREAD_CREATE"):
            await rig.fake.dispatch(event, odd)
        for key in good:
            await rig.fake.dispatch("MESSAGE_CREATE", {**good, key: odd})
    await rig.fake.session.socket.send_str("{")
    await rig.converse()
    assert not rig.errors


@pytest.mark.parametrize("by_door", [False, True])
async def test_a_press_is_stored_and_then_acknowledged(rig, by_door):
    fact = await rig.converse()
    sent = await rig.adapter.send(rig.answer(fact, "card", text="Which?", card=CARD))
    press = rig.fake.interaction(6)
    if by_door:
        assert await rig.fake.knock(press) == (200, {"type": 6})
    else:
        await rig.fake.dispatch("INTERACTION_CREATE", press)
        await rig.until(lambda: rig.fake.callbacks == [(press["id"], {"type": 6})], "the acknowledgement")
    (pressed,) = [fact for fact in rig.context.facts if fact.action]
    assert (pressed.action.id, pressed.action.value, pressed.action.trusted) == (CARD.id, "6", True)
    assert (pressed.channel.id, pressed.entry.id) == (CHANNEL, sent.entry_id)
    rig.context.ingest_error = OSError()
    assert await rig.fake.knock(press) == (500, None)


async def test_the_door_takes_only_what_discord_signed_lately(rig):
    ping = {"id": "1", "type": 1}
    assert await rig.fake.knock(ping) == (200, {"type": 1})
    assert await rig.fake.forge("x") == 401
    assert await rig.fake.knock(ping, age_s=400) == (401, None)
    assert await rig.fake.knock([]) == (400, None)
    await rig.start(public_key=None)
    assert await rig.fake.knock(ping) == (401, None)


async def test_files_go_both_ways_and_come_only_from_discord(rig):
    rig.fake.files["1"] = b"in"
    uploads = [
        {"id": "1", "filename": "a.txt", "url": f"{rig.fake.url}/files/1"},
        {"id": "2", "filename": "b.txt", "url": rig.context.door_url},
    ]
    await rig.fake.dispatch("MESSAGE_CREATE", rig.fake.write("files", attachments=uploads))
    fact = await rig.hear("files")
    own, foreign = fact.entry.attachments
    assert [chunk async for chunk in rig.adapter.download(own)] == [b"in"]
    with pytest.raises(Permanent, match="own hosts"):
        await anext(rig.adapter.download(foreign))
    await rig.adapter.send(rig.answer(fact, "file", file=File('é "1".txt', "text/plain", b"out")))
    assert rig.fake.files['é "1".txt'] == b"out"


async def test_an_id_cannot_change_the_path(rig):
    with pytest.raises(Permanent, match="digits"):
        await rig.adapter.send(rig.answer(await rig.converse(), "delete", target_entry_id="../../400"))


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("|a|b|\n|-|-|\n|1|2|\n\nafter", "```\n|a|b|\n|-|-|\n|1|2|\n```\n\nafter"),
        ("#### Deep\n### Kept\n\n---", "**Deep**\n### Kept\n\n────────"),
        ("![chart](https://example.org/a.png) `![a](b)`", "[chart](https://example.org/a.png) `![a](b)`"),
        ("```\n#### code\n---\n```", "```\n#### code\n---\n```"),
    ],
)
def test_what_discord_cannot_show_is_rewritten(markdown, shown):
    assert render(markdown) == shown
