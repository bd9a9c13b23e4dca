import asyncio
import json
import time
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from tests.fakes.slack import BOT, CHANNEL, DM, GUEST, MEMBER, OUTSIDER, FakeSlack, callback, signed
from tests.support.samples import SAMPLES, sample
from wakeline.adapters.api import CredentialsRefused
from wakeline.testing.rig import open_rig

ROOT = "1766458026.240809"
BUTTONS = "1767326126.896109"
# Kind, channel, entry, thread, and the text, the reaction or the action.
EXPECTED = {
    "app_mention.pair.json": ("entry", CHANNEL, ROOT, None, "@agent 1"),
    "message.pair.json": ("entry", CHANNEL, ROOT, None, "@agent 1"),
    "app_mention.with_file.json": (
        *("entry", "C00FAKECHAN3", "1770241970.822989", None),
        "@agent [AI] I don't really understand this explanation.",
    ),
    "block_actions.button.json": ("action", CHANNEL, BUTTONS, "1767326125.870439", ("info", None)),
    "block_actions.select.json": ("action", CHANNEL, BUTTONS, "1767326125.870439", ("quick_action", "greet")),
    "file_share.json": ("entry", "C111", "1652227646.593159", None, "Hi there!"),
    "message.bot_echo.json": (
        *("entry", CHANNEL, "1766458029.244159", ROOT),
        "Thanks for mentioning me! I'm now listening to this thread.\n\n_Connected via slack_",
    ),
    "message.im.json": ("entry", DM, "1767377001.319859", None, "Hey!"),
    "message.system_user.json": None,
    "message.thread_reply.json": ("entry", CHANNEL, "1766458031.859009", ROOT, "2"),
    "message_changed.bot_edit.json": ("entry", CHANNEL, "1766458031.632339", ROOT, "Just a little bit..."),
    "message_deleted.json": ("entry_removed", "C111", "1665368619.804829", None, ""),
    "reaction_added.json": ("reaction", CHANNEL, BUTTONS, None, ("+1", "add")),
    "thread_broadcast.json": ("entry", "C111", "1633670813.007500", "1633663824.000500", "Hi there!"),
    "url_verification.json": None,
}


@pytest.fixture
async def rig():
    async with open_rig(FakeSlack()) as rig:
        yield rig


@pytest.fixture
async def socket_rig():
    async with open_rig(FakeSlack("socket")) as rig:
        await rig.fake.connected()
        yield rig


@pytest.fixture(params=FakeSlack.transports)
async def any_rig(request):
    async with open_rig(FakeSlack(request.param)) as rig:
        yield rig


async def post(rig, body, headers):
    async with rig.context.http.post(rig.fake.webhook_urls["events"], data=body, headers=headers) as response:
        return response.status, await response.read()


def message(**fields):
    return {"type": "message", "channel": CHANNEL, "user": MEMBER, "ts": ROOT, "text": "hello"} | fields


async def test_every_sample_yields_the_right_fact(rig):
    for name, expected in EXPECTED.items():
        body, kind = sample("slack", name), "events"
        if name.startswith("block_actions"):
            body, kind = urlencode({"payload": body}).encode(), "interactions"
        rig.context.facts.clear()
        assert await rig.fake.post(kind, body) == 200, name
        if expected is None:
            assert not rig.context.facts, name
            continue
        [fact] = rig.context.facts
        entry, action, reaction = fact.entry, fact.action, fact.reaction
        content = (action and (action.id, action.value)) or (reaction and (reaction.key, reaction.op)) or entry.text
        assert (fact.kind, fact.channel.id, entry.id, entry.thread_id, content) == expected, name
        assert entry.addressed == ("mention" in name or "pair" in name), name
        assert (entry.own, entry.edited) == ("bot_" in name, "edit" in name), name
        assert len(entry.attachments) == ("file" in name), name
        assert (fact.channel.kind, fact.channel.reply_mode) == (
            ("im_dm", "channel") if ".im." in name else ("im_group", "entry")
        )
    assert set(EXPECTED) == {path.name for path in (SAMPLES / "slack").iterdir()}


async def test_handshakes_are_answered(rig):
    body = b'{"type": "url_verification", "challenge": "abc"}'
    assert await post(rig, body, signed(body)) == (200, b'{"challenge":"abc"}')
    assert (await post(rig, body, {}))[0] == 401
    assert await post(rig, b"ssl_check=1&token=x", {}) == (200, b"")


async def test_an_old_or_garbled_signature_is_refused(rig):
    body = json.dumps(callback(message())).encode()
    for at in (int(time.time()) - 600, int(time.time()) + 600, "soon", "9" * 400):
        assert (await post(rig, body, signed(body, at=at)))[0] == 401
    assert (await post(rig, body, signed(body) | {"X-Slack-Retry-Num": "1"}))[0] == 200
    assert len(rig.context.facts) == 1


async def test_the_door_is_shut_without_a_signing_secret(socket_rig):
    body = json.dumps(callback(message())).encode()
    assert await socket_rig.fake.post("events", body, secret="") == 401


async def test_only_full_members_are_trusted(rig):
    rig.fake.users |= {"UGONE": {**rig.fake.users[MEMBER], "deleted": True}}
    for user in (MEMBER, GUEST, OUTSIDER, "UGONE", "UUNKNOWN"):
        await rig.fake.write("hello", user=user)
    await rig.fake.emit(message(user=None, bot_id="BOTHER", subtype="bot_message", username="deploys"))
    authors = [fact.entry.author for fact in rig.context.facts]
    assert [author.trusted for author in authors] == [True, False, False, False, False, False]
    assert (authors[0].name, authors[-1].name, authors[-1].bot) == ("Sam Member", "deploys", True)


async def test_a_passing_failure_of_the_trust_lookup_asks_for_redelivery(rig):
    body = json.dumps(callback(message())).encode()
    rig.fake.errors["users.info"] = ["ratelimited"]
    assert [await rig.fake.post("events", body) for _ in range(3)] == [500, 200, 200]
    assert all(fact.entry.author.trusted for fact in rig.context.facts)
    assert rig.fake.calls.count("users.info") == 2


async def test_a_failed_name_lookup_leaves_the_id(rig):
    await rig.fake.write("first")
    rig.fake.errors["users.info"] = ["fatal_error"]
    await rig.fake.write(f"ask <@{GUEST}>")
    assert rig.context.facts[-1].entry.text == f"ask @{GUEST}"


@pytest.mark.parametrize("count", [2, 11])
async def test_a_message_reads_the_same_whether_or_not_its_names_are_cached(rig, count):
    users = [f"UMANY{number}" for number in range(count)]
    rig.fake.users |= {user: {**rig.fake.users[MEMBER], "id": user} for user in users}
    text = " ".join(f"<@{user}>" for user in users)
    await rig.fake.write(text)
    await rig.fake.write("hello", user=users[-1])
    await rig.fake.write(text)
    first, _, again = (fact.entry.text for fact in rig.context.facts)
    assert first == again == " ".join(["@Sam_Member"] * min(count, 10) + [f"@{user}" for user in users[10:]])


async def test_facts_still_arrive_while_the_token_is_refused(rig):
    await rig.start(bot_token="xoxb-revoked")
    await rig.fake.emit(message(text=f"<@{BOT}> hello"))
    [fact] = rig.context.facts
    assert fact.entry.addressed and not fact.entry.author.trusted


async def test_text_is_what_a_person_reads(rig):
    await rig.fake.write(
        f"<@{MEMBER}> <!here> <#C1|ops> <!subteam^S1|@dba> 1 &lt; 2 &amp;lt; "
        "<https://a.test/?x=1&amp;y=2|docs> <http://b.test|b.test> <https://c.test>"
    )
    await rig.fake.write("", attachments=[{"title": "Disk", "text": "is full"}])
    first, second = (fact.entry for fact in rig.context.facts)
    assert first.text == "@Sam_Member @here #ops @dba 1 < 2 &lt; [docs](https://a.test/?x=1&y=2) b.test https://c.test"
    assert first.mentions_others and not first.addressed
    assert second.text == "Disk\nis full"


async def test_edits_removals_and_reactions(any_rig):
    fake = any_rig.fake
    ts = await fake.write("helo")
    await fake.edit(ts, "helo")  # As when a link is unfurled.
    await fake.edit(ts, f"<@{BOT}> hello")
    for user in (BOT, MEMBER):
        item = {"channel": CHANNEL, "ts": ts}
        await fake.emit({"type": "reaction_removed", "user": user, "reaction": "eyes", "item": item, "event_ts": ts})
    await fake.emit(message(subtype="message_changed", message={"subtype": "tombstone", "ts": ts}))
    await fake.remove(ts)
    await fake.emit(message(subtype="channel_join"))
    original, edit, reaction, tombstone, removal = any_rig.context.facts
    assert {fact.entry.id for fact in any_rig.context.facts} == {ts}
    assert edit.entry.edited and edit.entry.addressed and edit.entry.provider_time > original.entry.provider_time
    assert (reaction.reaction.op, reaction.reaction.actor_id) == ("remove", MEMBER)
    assert tombstone.kind == removal.kind == "entry_removed"


ODD_EVENTS = [message(ts="soon"), message(text=5), message(channel=None), message(files=[1]), {"type": "message"}, []]


async def test_an_odd_payload_is_a_bad_request(rig):
    for body in [*(json.dumps(callback(event)).encode() for event in ODD_EVENTS), b"[]", b"[" * 100_000]:
        assert await rig.fake.post("events", body) == 400
        assert await rig.fake.post("interactions", body) == 400


async def test_an_odd_frame_does_not_block_the_socket(socket_rig):
    for frame in ("{", "[]", '{"type": 5}'):
        await socket_rig.fake.socket.send_str(frame)
    for event in ODD_EVENTS:
        await socket_rig.fake.emit(event)
    await socket_rig.converse()
    assert socket_rig.fake.calls.count("apps.connections.open") == 1


async def test_an_envelope_is_acknowledged_only_once_stored(socket_rig):
    rig = socket_rig
    rig.context.ingest_error = OSError("The database is down")
    delivery = asyncio.create_task(rig.fake.emit(message()))
    await rig.until(lambda: rig.errors, "the connection to fail")
    assert not rig.fake.acknowledged
    rig.context.ingest_error = None
    await delivery
    assert rig.heard("hello")


async def test_disconnect_frames(socket_rig):
    rig, first = socket_rig, socket_rig.fake.socket
    await first.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await rig.until(lambda: rig.fake.socket not in (None, first), "a new socket")
    assert not rig.errors
    await rig.fake.socket.send_json({"type": "disconnect", "reason": "link_disabled"})
    await rig.until(lambda: rig.errors, "an error")
    assert isinstance(rig.errors[0], CredentialsRefused)


async def test_an_idle_socket_is_pinged(socket_rig, monkeypatch):
    monkeypatch.setattr("wakeline.adapters.slack.connection._PING_INTERVAL_S", 0.2)
    await socket_rig.start()
    before = socket_rig.context.signs_of_life
    await socket_rig.until(
        lambda: socket_rig.context.signs_of_life > before + socket_rig.fake.calls.count("apps.connections.open"),
        "pongs",
    )


async def test_what_was_said_during_downtime_is_caught_up_on():
    fake = FakeSlack("socket")
    old_root, typo = fake.record("before the first connection")["ts"], fake.record("typo")
    async with open_rig(fake) as rig:
        await fake.connected()
        await rig.stop()
        fake.page_size, fake.retry_after_s = 1, 0
        fake.errors["conversations.history"] = ["ratelimited"]
        fake.record(f"<@{BOT}> one")
        fake.record("two", thread=old_root)
        fake.record("an echo", user=BOT)
        typo.update(text="mended", edited={"ts": fake.record("three")["ts"]})
        fake.record("four", channel=DM)
        await rig.start()
        facts = await rig.context.wait_for_facts(5)
    assert [(fact.entry.text, fact.entry.edited, fact.entry.thread_id) for fact in facts] == [
        ("mended", True, None),
        ("@agent one", False, None),
        ("two", False, old_root),
        ("three", False, None),
        ("four", False, None),
    ]


async def test_what_was_said_while_the_machine_slept_is_caught_up_on(monkeypatch):
    clock = SimpleNamespace(ahead_s=0)
    clock.time = lambda: time.time() + clock.ahead_s
    monkeypatch.setattr("wakeline.adapters.slack.history.time", clock)
    monkeypatch.setattr("wakeline.adapters.slack.history._SAVE_INTERVAL_S", 0.01)
    async with open_rig(FakeSlack("socket")) as rig:
        await rig.converse()
        rig.fake.record("while the lid was shut")
        clock.ahead_s = 3600
        await rig.hear("while the lid was shut")
