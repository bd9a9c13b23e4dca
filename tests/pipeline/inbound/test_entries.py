import asyncio

import pytest

from tests.support.api import about, direct_message, message
from tests.support.worker import texts


def at(minute):
    return f"2027-01-02T10:{minute:02}:00Z"


async def test_a_message_wakes_once_however_it_comes_again(admin, status):
    fact = message("hello", id="m")
    copies = [fact] * 5 + [message("hello", id="m") for _ in range(5)]
    assert sorted(await asyncio.gather(*map(status, copies))) == ["accepted"] + ["duplicate"] * 9
    assert len((await admin.get("/api/v1/turns"))["turns"]) == 1


async def test_an_edit_reaches_the_waiting_turn_and_an_older_one_loses(status, worker):
    assert await status(message("first", id="m", provider_time=at(1))) == "accepted"
    assert await status(message("third", id="m", provider_time=at(3))) == "recorded"
    assert await status(message("second", id="m", provider_time=at(2))) == "duplicate"
    assert texts(await worker.answer()) == ["third"]
    assert await worker.pending() == []


async def test_a_text_changed_back_beats_the_version_between(status, mirrored):
    for text, minute in (("yes", 1), ("yes", 3), ("no", 2)):
        await status(message(text, id="m", provider_time=at(minute)))
    assert [entry["text"] for entry in await mirrored()] == ["yes"]


async def test_a_redelivered_second_copy_does_not_undo_an_edit(status, mirrored):
    copy = message("typo", id="m")
    for fact in (message("typo", id="m"), copy, message("mended", id="m")):
        await status(fact)
    assert await status(copy) == "duplicate"
    assert [entry["text"] for entry in await mirrored()] == ["mended"]


async def test_an_edit_wakes_only_when_it_newly_addresses(status):
    assert await status(message("anyone?", id="m", addressed=False)) == "recorded"
    assert await status(message("@agent?", id="m")) == "accepted"
    assert await status(message("never mind", id="m", addressed=False)) == "recorded"
    assert await status(message("@agent, again", id="m")) == "recorded"


async def test_reactions_and_newer_text_outlive_an_older_redelivery(admin, status, mirrored):
    def reaction(actor, op, entry="m"):
        return about("reaction", entry, reaction={"key": "+1", "actor_id": actor, "op": op})

    await status(message("new", id="m", addressed=False, provider_time=at(2)))
    for fact in (reaction("a", "add"), reaction("b", "add"), reaction("b", "add"), reaction("a", "remove")):
        assert await status(fact) == "recorded"
    assert await status(reaction("a", "add", "unknown")) == "ignored_unknown_entry"
    await status(message("old", id="m", addressed=False, provider_time=at(1)))
    assert [(entry["text"], entry["reactions"]) for entry in await mirrored()] == [("new", {"+1": ["b"]})]
    assert (await admin.get("/api/v1/turns"))["turns"] == []


async def test_a_sparse_event_leaves_the_channel_its_details(admin, status):
    full = direct_message()
    full["channel"]["name"] = "Sam"
    await status(full)
    assert await status(message(addressed=False) | {"channel": {"id": "c1"}}) == "accepted"
    [channel] = (await admin.get("/api/v1/channels"))["channels"]
    assert (channel["kind"], channel["reply_mode"], channel["name"]) == ("im_dm", "channel", "Sam")


async def test_what_addresses_the_agent(admin, status, worker):
    for kind in ("im_dm", "webhook_endpoint", "alert_stream"):
        assert await status(message(channel=kind, kind=kind, addressed=False)) == "accepted"
        await worker.answer()
    assert await status(message(channel="issue", kind="issue", addressed=False)) == "recorded"
    await status(message(id="root"))
    assert await status(message("before it wrote", id="early", thread_id="root", addressed=False)) == "recorded"
    await worker.answer("here I am")
    [sent] = await admin.outbox(1)
    assert await status(message(thread_id="root", addressed=False)) == "accepted"
    assert await status(message(thread_id="root", addressed=False, mentions_others=True)) == "recorded"
    assert await status(message("edited", id="early", thread_id="root", addressed=False)) == "recorded"
    assert await status(message(reply_to_id=sent["sent_entry_ids"][0], addressed=False)) == "accepted"
    assert await status(message("here I am", id=sent["sent_entry_ids"][0])) == "ignored"
    assert await status(message(own=True)) == "ignored"


async def test_the_ignore_policy_mirrors_no_chatter(admin, status, mirrored):
    await admin.bind(group_message_policy="ignore")
    assert await status(message(addressed=False)) == "ignored"
    assert await mirrored() == []


@pytest.mark.settings(ambient_quiet_s=600)
async def test_chatter_that_is_settling_blocks_nothing(admin, status, worker):
    await admin.bind(group_message_policy="may_intervene", session_scope="channel")
    assert await status(message("chatter", addressed=False)) == "accepted"
    assert await worker.pending() == []
    await status(message("a call"))
    assert texts(await worker.claim()) == ["a call"]


@pytest.mark.settings(ambient_quiet_s=0.05)
async def test_chatter_becomes_a_may_intervene_turn(admin, status, worker):
    await admin.bind(group_message_policy="may_intervene")
    await status(message("chatter", addressed=False))
    assert [event["type"] for event in (await worker.claim())["events"]] == ["im.message.may_intervene"]


@pytest.mark.parametrize(("scope", "sessions"), [("thread", 2), ("channel", 1)])
async def test_the_session_scope(admin, status, worker, scope, sessions):
    await admin.bind(session_scope=scope)
    for fact in (message(id="a"), message(id="b"), message(thread_id="a")):
        await status(fact)
    assert len(await worker.pending()) == sessions


@pytest.mark.settings(max_bot_turns=2)
async def test_bots_stop_at_the_limit_with_one_notice_until_a_person_writes(admin, status):
    bot = {"id": "b1", "bot": True}
    assert [await status(direct_message(author=bot)) for _ in range(4)] == ["accepted"] * 2 + ["recorded"] * 2
    assert [row["purpose"] for row in (await admin.get("/api/v1/outbox"))["outbox"]] == ["notice"]
    await status(direct_message())
    assert await status(direct_message(author=bot)) == "accepted"


@pytest.mark.settings(max_pending_turns=2)
async def test_a_full_queue_refuses_and_takes_the_fact_later(admin, status, worker):
    facts = [message() for _ in range(3)]
    path = "/api/v1/agents/agent/signals/chat"
    answers = await asyncio.gather(*(admin.call("POST", path, fact) for fact in facts))
    [(refused, answer)] = [pair for pair in zip(facts, answers, strict=True) if pair[1].status != 200]
    assert answer.status == 429
    assert "WAKELINE_MAX_PENDING_TURNS" in answer.error["message"]
    await worker.answer()
    assert await status(refused) == "accepted"


async def test_a_providers_own_button_wakes_once_under_the_sender_policy(status, worker):
    press = about("action", "m", action={"id": "rerun", "actor_id": "u1", "value": "now", "trusted": True})
    assert [await status(press), await status(press)] == ["accepted", "duplicate"]
    [event] = (await worker.claim())["events"]
    assert (event["type"], event["data"]["action"]["value"]) == ("signal.action.invoked", "now")
    assert await status(about("action", "m", action={"id": "rerun", "actor_id": "stranger"})) == "held"
    assert await status(about("action", "m", action={"id": "card_0", "actor_id": "u1"})) == "stale_action"


async def test_the_trace_leads_from_a_fact_to_its_reply(admin, status, worker):
    await status(direct_message("private words", event_id="one"))
    await status(direct_message(event_id="two"))
    await status(direct_message(event_id="two"))
    await worker.answer("both")
    await admin.outbox(1)
    facts = (await admin.get("/api/v1/trace", agent="Agent"))["facts"]
    assert [(it["source_event_id"], it["status"], it["turn_status"]) for it in facts] == [
        ("two", "duplicate", None),
        ("two", "accepted", "merged"),
        ("one", "accepted", "ended"),
    ]
    assert "private words" not in str(facts)
    turn = (await admin.get(f"/api/v1/trace/{facts[1]['uuid']}"))["fact"]["turn"]
    assert [(row["text"], row["status"]) for row in turn["outbox"]] == [("both", "sent")]
    assert (await admin.get("/api/v1/trace", binding="other"))["facts"] == []
    assert len((await admin.get("/api/v1/trace", agent="agent", binding="chat", status="Duplicate"))["facts"]) == 1
