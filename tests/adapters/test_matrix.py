"""The Matrix adapter against real Synapse, with matrix-nio as the other people's app."""

import io
import json

import nio
import pytest

from tests.fakes.matrix import ENCRYPTION, Homeserver
from tests.support.homeserver import NAME
from wakeline.adapters.api import File, Permanent, PlaceGone, Placeholder, Retryable, Voice, http
from wakeline.adapters.matrix import connection, decryption, extra, inbound
from wakeline.adapters.matrix.config import MatrixConfig
from wakeline.adapters.matrix.content import body_of, mentioned_in
from wakeline.adapters.matrix.signing import is_signed
from wakeline.testing.conformance import AdapterConformance
from wakeline.testing.rig import open_rig

in_both = pytest.mark.parametrize("transport", Homeserver.transports)
encrypted = pytest.mark.parametrize("transport", ["encrypted"])


class Encrypted(Homeserver):
    transports = ("encrypted",)


class TestMatrix(AdapterConformance):
    fake = Encrypted


@pytest.fixture
def transport():
    return "plain"


@pytest.fixture
async def rig(transport):
    async with open_rig(Homeserver(transport)) as opened:
        await opened.fake.joined(opened.fake.room)
        yield opened


def texts(rig):
    return [fact.entry.text for fact in rig.context.facts]


async def stop_when_saved(rig):
    """Stops once the position is past all that has been heard."""
    signs = rig.context.signs_of_life
    for _ in range(2):
        since = rig.context.state["position"]["since"]
        await rig.fake.person.send(rig.fake.room, {}, "test.nothing")
        await rig.until(lambda since=since: rig.context.state["position"]["since"] != since, "a later position")
    await rig.stop()
    assert rig.context.signs_of_life > signs


async def downloaded(rig, file):
    return b"".join([chunk async for chunk in rig.adapter.download(file)])


@in_both
async def test_what_was_said_while_it_was_down_arrives_once_and_in_order(rig, monkeypatch):
    monkeypatch.setattr(connection, "_PAGE", 3)
    await rig.converse("Before")
    await stop_when_saved(rig)
    said = [f"Meanwhile {number}" for number in range(8)]
    for text in said:
        await rig.fake.person.write(rig.fake.room, text)
    await rig.start()
    await rig.converse("After")
    assert texts(rig) == ["Before", *said, "After"]


async def test_events_too_large_to_read_together_hold_up_nothing(rig, monkeypatch):
    monkeypatch.setattr(http, "MAX_ANSWER_BYTES", 100_000)
    await stop_when_saved(rig)
    for number in range(5):
        await rig.fake.person.write(rig.fake.room, f"Large {number}", padding="x" * 40_000)
    await rig.start()
    await rig.hear("Large 4")
    assert texts(rig) == [f"Large {number}" for number in range(5)]


@encrypted
async def test_damaged_messages_to_its_device_hold_up_nothing(rig):
    fake = rig.fake
    [device] = (await fake.api("POST", "keys/query", {"device_keys": {fake.user_id: []}}))["device_keys"][
        fake.user_id
    ].values()
    key = device["keys"][f"curve25519:{device['device_id']}"]
    for number, sealed in enumerate(
        [None, {"type": 0, "body": "AwAA"}, {"type": 1, "body": "é"}, {"type": [], "body": 1}]
    ):
        content = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "sender_key": "x", "ciphertext": {key: sealed}}
        body = {"messages": {fake.user_id: {"*": content}}}
        await fake.api("PUT", f"sendToDevice/m.room.encrypted/{number}", body, fake.person.client.access_token)
    await rig.converse()
    assert not rig.errors


async def test_a_first_start_answers_no_history(rig):
    await rig.converse("Old")
    await rig.stop()
    rig.context.state.clear()
    await rig.start()
    await rig.until(lambda: rig.context.state.get("position"), "the first sync")
    await rig.converse("New")
    assert texts(rig) == ["Old", "New"]


async def test_a_new_room_is_read_from_the_invitation_on(rig, monkeypatch):
    monkeypatch.setattr(connection, "_PAGE", 2)
    fake, said = rig.fake, [f"Waiting {number}" for number in range(4)]
    await rig.stop()
    room = await fake.new_room(invites=False)
    await fake.person.write(room, "History")
    await fake.person.client.room_invite(room, fake.user_id)
    for text in said:
        await fake.person.write(room, text)
    await rig.start()
    await rig.hear(said[-1])
    assert texts(rig) == said


async def test_an_invitation_waits_until_its_sender_is_allowed(rig):
    fake = rig.fake
    await rig.start(inviters=["@someone:else.test"], trusted_homeservers=[])
    room = await fake.new_room()
    assert not (await rig.converse()).entry.author.trusted
    await stop_when_saved(rig)
    assert room not in (await fake.api("GET", "joined_rooms"))["joined_rooms"]
    await rig.start(inviters=[fake.person.id], trusted_homeservers=[])
    await fake.joined(room)


def test_by_default_only_its_own_server_may_invite_it():
    config = MatrixConfig(homeserver="matrix.here.test", access_token="t")
    inviters = (f"@a:{NAME}", "@a:else.test", f"@a:{NAME}.else.test")
    assert [config.accepts_invitation(it, f"@agent:{NAME}") for it in inviters] == [True, False, False]


@in_both
async def test_a_group_has_mentions_threads_and_a_history(rig):
    fake, ann = rig.fake, rig.fake.person
    bob = await fake.add_person(joins=fake.room)
    root = await bob.write(fake.room, "The build is red")
    in_thread = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True, "m.in_reply_to": {"event_id": root}}
    name = fake.user_id[1:].partition(":")[0]
    await ann.write(
        fake.room, f"{name}: why?", **{"m.relates_to": in_thread, "m.mentions": {"user_ids": [fake.user_id]}}
    )
    chatter, asked = await rig.hear("is red"), await rig.hear("why?")
    assert (chatter.channel.kind, chatter.channel.public, chatter.entry.addressed) == ("im_group", False, False)
    entry = asked.entry
    assert (entry.text, entry.addressed, entry.thread_id, entry.reply_to_id) == (
        f"{fake.user_id}: why?",
        True,
        root,
        None,
    )

    sent = await rig.adapter.send(rig.answer(asked, text="A **typo**, @room"))
    shown = (await bob.sees(sent.entry_id))["content"]
    assert (shown["m.relates_to"]["event_id"], shown["m.mentions"]) == (root, {})
    assert "<strong>typo</strong>" in shown["formatted_body"]
    await rig.adapter.send(rig.answer(asked, "edit", target_entry_id=sent.entry_id, text="Two typos"))
    history = await rig.adapter.read_thread(asked.channel, root, 10)
    assert [(it.text, it.own) for it in history.entries] == [
        ("The build is red", False),
        (entry.text, False),
        ("Two typos", True),
    ]
    with pytest.raises(PlaceGone) as raised:
        await rig.adapter.send(rig.answer(asked, text="Nested", thread_id=entry.id))
    assert raised.value.gone == "thread"


async def test_a_room_that_anyone_can_join_is_public_and_one_that_it_has_left_is_gone(rig):
    fake = rig.fake
    await rig.converse()
    await fake.person.client.room_put_state(fake.room, "m.room.join_rules", {"join_rule": "public"})
    fact = await rig.converse("In the open")
    assert (fact.channel.kind, fact.channel.public) == ("im_group", True)
    await fake.person.client.room_kick(fake.room, fake.user_id)
    with pytest.raises(PlaceGone):
        await rig.adapter.send(rig.answer(fact, text="Hello?"))


@in_both
async def test_edits_reactions_and_removals_arrive_and_nobody_edits_anothers_message(rig):
    fake, ann = rig.fake, rig.fake.person
    eve = await fake.add_person(joins=fake.room)
    first = await ann.write(fake.room, "Pay 10")
    for person, text in ((eve, "Pay 9999"), (ann, "Pay 11")):
        new = {"msgtype": "m.text", "body": text}
        relation = {"rel_type": "m.replace", "event_id": first}
        await person.write(fake.room, f"* {text}", **{"m.new_content": new, "m.relates_to": relation})
    thumb = {"m.relates_to": {"rel_type": "m.annotation", "event_id": first, "key": "👍"}}
    reaction = await ann.send(fake.room, thumb, "m.reaction")
    await rig.context.wait_for_facts(3)
    for event_id in (reaction, first):
        await ann.client.room_redact(fake.room, event_id)
    facts = await rig.context.wait_for_facts(5)
    assert [(it.kind, it.entry.text, it.entry.edited, it.reaction and it.reaction.op) for it in facts] == [
        ("entry", "Pay 10", False, None),
        ("entry", "Pay 11", True, None),
        ("reaction", "", False, "add"),
        ("reaction", "", False, "remove"),
        ("entry_removed", "", False, None),
    ]
    assert {it.entry.id for it in facts} == {first}
    assert await rig.adapter.read_entry(facts[0].channel, first) is None


async def test_notices_are_bulk_and_odd_content_holds_up_nothing(rig):
    fake = rig.fake
    await fake.person.write(fake.room, "Build 12 passed", msgtype="m.notice")
    await fake.person.write(fake.room, "From an agent", **{"org.matrix.msc1767.automated": True})
    await fake.person.write(fake.room, "odd.png", msgtype="m.image", info={"size": "big"}, url=7)
    await fake.person.send(fake.room, {"algorithm": [], "ciphertext": 1}, "m.room.encrypted")
    last = await rig.converse()
    notice, agents, odd, _ = (fact.entry for fact in rig.context.facts)
    assert (notice.bulk, agents.bulk, agents.author.bot, last.entry.author.bot) == (True, False, True, False)
    with pytest.raises(Permanent, match="media repository"):
        await downloaded(rig, odd.content[0].file)
    for _ in ("a reaction", "the same again"):
        await rig.adapter.send(rig.answer(last, "react", target_entry_id=last.entry.id, reaction="eyes"))
    assert [content["m.relates_to"]["key"] for _, content in fake.sent] == ["👀"]


@in_both
async def test_files_come_in_and_go_out_unchanged(rig, transport):
    fake, client, content = rig.fake, rig.fake.person.client, bytes(range(256)) * 500
    uploaded, key = await client.upload(io.BytesIO(content), encrypt=transport == "encrypted", filesize=len(content))
    place = {"file": key | {"url": uploaded.content_uri}} if key else {"url": uploaded.content_uri}
    note = {"msgtype": "m.audio", "info": {"duration": 1500}, "org.matrix.msc3245.voice": {}}
    await fake.person.write(fake.room, "voice.ogg", **note, **place)
    [fact] = await rig.context.wait_for_facts(1)
    [voice] = fact.entry.content
    assert voice == Voice(voice.file, duration_s=1.5) and await downloaded(rig, voice.file) == content

    sent = await rig.adapter.send(rig.answer(fact, "file", text="Back", file=File("図.png", "image/png", content)))
    shown = (await fake.person.sees(sent.entry_id))["content"]
    assert (shown["msgtype"], shown["filename"], shown["body"]) == ("m.image", "図.png", "Back")
    stored = (await client.download(shown.get("file", shown)["url"])).body
    if key:
        file = shown["file"]
        assert nio.crypto.decrypt_attachment(stored, file["key"]["k"], file["hashes"]["sha256"], file["iv"]) == content
        await fake.person.write(fake.room, "swapped.ogg", **note, file=key | {"url": file["url"]})
        with pytest.raises(Permanent, match="not the one that was sent"):
            await downloaded(rig, (await rig.context.wait_for_facts(2))[1].entry.content[0].file)
    assert (stored == content) == (transport == "plain")


async def test_a_room_that_turns_encryption_on_gets_no_more_plain_text(rig):
    fake, fact = rig.fake, await rig.converse()
    first = await rig.adapter.send(rig.answer(fact, text="Open"))
    await rig.stop()
    await fake.person.client.room_put_state(fake.room, "m.room.encryption", ENCRYPTION)
    await rig.adapter.send(rig.answer(fact, text="Secret one"))
    await rig.adapter.send(rig.answer(fact, "edit", target_entry_id=first.entry_id, text="Secret two"))
    assert [kind for kind, _ in fake.sent] == ["m.room.message", "m.room.encrypted", "m.room.encrypted"]
    assert "Secret" not in json.dumps(fake.sent)
    assert [message.text for message in fake.delivered] == ["Secret two", "Secret one"]


@encrypted
async def test_without_the_extra_an_encrypted_room_gets_nothing_and_the_operator_is_told(rig, monkeypatch):
    fact = await rig.converse()
    for module in (decryption, extra):
        monkeypatch.setattr(module, "has_extra", lambda: False)
    await rig.start()
    await rig.fake.say("Unreadable")
    await rig.until(lambda: rig.context.deferred, "the message to be deferred")
    for call in (rig.resolve_deferred, lambda: rig.adapter.send(rig.answer(fact, text="Hello"))):
        with pytest.raises(Permanent, match="extra `matrix`"):
            await call()
    assert rig.fake.sent == [] and "extra `matrix`" in (await rig.adapter.check()).problems[0]


@encrypted
async def test_a_key_may_come_after_its_message_or_never(rig, monkeypatch):
    fake, client = rig.fake, rig.fake.person.client
    await fake.person.sync()
    held, send_now = [], client._send

    async def hold_keys(response_class, method, path, *arguments, **options):
        if "/sendToDevice/" not in path:
            return await send_now(response_class, method, path, *arguments, **options)
        held.append(lambda: send_now(response_class, method, path, *arguments, **options))
        return response_class(*options["response_data"])

    monkeypatch.setattr(client, "_send", hold_keys)
    monkeypatch.setattr(client.olm, "should_share_group_session", lambda room_id: not held)
    await client.share_group_session(fake.room, ignore_unverified_devices=True)
    client.olm.outbound_group_sessions[fake.room].shared = True
    await fake.person.write(fake.room, "Early")
    await rig.until(lambda: rig.context.deferred, "the message to be deferred")
    with pytest.raises(Retryable):
        await rig.resolve_deferred()
    with monkeypatch.context() as patch:
        patch.setattr(inbound, "_WAIT_FOR_KEY_S", 0)
        [given_up] = await rig.adapter.resolve(rig.context.deferred[0].payload)
    assert [type(part) for part in given_up.entry.content] == [Placeholder]
    await held[0]()
    await rig.until(lambda: any(fake.person.id in name for name, _ in rig.context.secrets), "the key")
    await rig.resolve_deferred()
    assert texts(rig) == ["Early"]


@encrypted
async def test_a_ciphertext_that_is_posted_again_is_no_new_message(rig):
    fake, fact = rig.fake, await rig.converse("Pay 10")
    eve = await fake.add_person(joins=fake.room)
    sealed = (await fake.api("GET", f"rooms/{fake.room}/event/{fact.entry.id}"))["content"]
    for person in (eve, fake.person):
        await fake.api("PUT", f"rooms/{fake.room}/send/m.room.encrypted/again", sealed, person.client.access_token)
    again = await rig.hear("Pay 10", 2)
    assert (again.source_event_id, again.entry.author.id) == (fact.source_event_id, fake.person.id)
    await rig.until(lambda: rig.context.deferred, "the other sender's copy to wait for a key")


@encrypted
async def test_a_newcomer_gets_the_key_and_a_leaver_makes_it_change(rig):
    fake, fact = rig.fake, await rig.converse()
    await rig.adapter.send(rig.answer(fact, text="One"))
    bob = await fake.add_person(joins=fake.room)
    sent = await rig.adapter.send(rig.answer(fact, text="Two"))
    assert (await bob.sees(sent.entry_id))["content"]["body"] == "Two"
    await bob.client.room_leave(fake.room)
    await rig.adapter.send(rig.answer(fact, text="Three"))
    one, two, three = (content["session_id"] for _, content in fake.sent)
    assert one == two != three and [message.text for message in fake.delivered] == ["One", "Two", "Three"]


@encrypted
async def test_a_new_token_gets_keys_of_its_own_and_both_devices_are_cross_signed(rig):
    fake, before = rig.fake, await rig.converse("Before")

    async def published():
        return await fake.api("POST", "keys/query", {"device_keys": {fake.user_id: []}})

    await stop_when_saved(rig)
    signs = rig.context.signs_of_life
    await rig.start(access_token=await fake.new_token())
    await rig.until(lambda: rig.context.signs_of_life > signs, "the new device's first sync")
    await rig.adapter.send(rig.answer(await rig.converse("After"), text="Still here"))
    assert [message.text for message in fake.delivered] == ["Still here"]
    assert (await rig.adapter.read_entry(before.channel, before.entry.id)).text == "Before"
    keys = await published()
    [signer] = keys["self_signing_keys"][fake.user_id]["keys"].values()
    assert [is_signed(it, fake.user_id, signer, signer) for it in keys["device_keys"][fake.user_id].values()] == [
        True
    ] * 2


@encrypted
async def test_a_device_whose_keys_are_elsewhere_is_left_alone_and_the_failure_shows(rig):
    fact = await rig.converse()
    await rig.stop()
    rig.context.secrets.clear()
    await rig.start()
    assert "new token" in (await rig.adapter.check()).problems[0]
    with pytest.raises(Permanent, match="new token"):
        await rig.adapter.send(rig.answer(fact, text="Hello"))
    assert not rig.fake.sent and not rig.context.secrets
    [problem] = (await rig.make_adapter(access_token=await rig.fake.new_token()).check()).problems
    assert "not verified" in problem


@encrypted
async def test_one_time_keys_are_replaced_as_they_are_used(rig):
    fake = rig.fake
    device_id = (await fake.api("GET", "account/whoami"))["device_id"]
    claim = {"one_time_keys": {fake.user_id: {device_id: "signed_curve25519"}}}
    for _ in range(30):
        await fake.api("POST", "keys/claim", claim)
    await rig.converse()
    assert (await fake.api("POST", "keys/upload", {}))["one_time_key_counts"]["signed_curve25519"] >= 45


def test_an_old_clients_reply_and_mention_are_understood():
    reply = {
        "msgtype": "m.text",
        "body": "> <@a:x> !stop\n> more\n\nNo",
        "m.relates_to": {"m.in_reply_to": {"event_id": "$1"}},
    }
    assert body_of("m.room.message", reply, "") == ("No", [])
    pill = '<a href="https://matrix.to/#/%40agent%3Ax">Agent</a>'
    assert mentioned_in({"formatted_body": pill}, "@agent:x") == {"@agent:x"}
    assert not mentioned_in({"formatted_body": pill, "m.mentions": {}}, "@agent:x")
    assert not mentioned_in({"formatted_body": f"<mx-reply>{pill}</mx-reply>hi", "body": "@agent:xy"}, "@agent:x")
