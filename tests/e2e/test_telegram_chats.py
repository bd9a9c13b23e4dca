"""What a Telegram user sends reaches the agent, and the reply streams back."""

import pytest
from sqlalchemy import select

from tests.fakes.telegram import DIRECT, GROUP, TOPIC, FakeTelegram
from tests.fakes.telegram_samples import BO, forwarded, paragraph
from tests.support.drafts import shows, write
from tests.support.turns import HeldTurn
from tests.support.waiting import until
from wakeline.adapters.telegram.drafts import PrivateDrafter
from wakeline.store.schema.drafts import drafts
from wakeline.store.schema.turns import turns

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
async def telegram(site):
    return await site.connect(FakeTelegram(), sender_policy="anyone", settle_ms=0)


def calls(telegram, method):
    return [fields for name, fields in telegram.calls if name == method]


async def drafted(site, telegram, claimed, text):
    await write(site.agent, claimed, text)
    await until(lambda: telegram.drafts.get(DIRECT["id"], {}).get("text") == text.replace("*", ""))


@pytest.mark.parametrize("seen_before", [True, False])
async def test_a_reply_to_a_document_brings_the_document(site, telegram, seen_before):
    telegram.files["F1"] = b"we agreed"
    document = telegram.message(GROUP, document={"file_id": "F1", "file_name": "minutes.txt"})
    if seen_before:
        await telegram.push(message=document)
    await telegram.say_in_group("@wake_bot sum this up", reply_to_message=document)
    turn = HeldTurn(site.worker, await site.worker.claim())
    [file] = turn.claimed["events"][0]["data"]["entry"]["attachments"]
    assert "minutes.txt" in turn.claimed["prompt"] and (await turn.call("GET", file["path"])).text == "we agreed"


@pytest.mark.parametrize("text", ["I approve the refund", "/status"])
async def test_a_forward_is_labelled_and_is_no_command(site, telegram, text):
    await telegram.push(message=telegram.message(text=text, **forwarded(type="user", sender_user=BO)))
    _, label, after = (await site.worker.claim())["prompt"].partition('part="forwarded message" from="Bo Berg"')
    assert label and text in after and not telegram.delivered


async def test_a_rich_message_wakes_the_agent(site, telegram):
    blocks = [
        {"type": "heading", "size": 2, "text": "Plan"},
        paragraph(["check ", {"type": "bold", "text": "this"}]),
        {"type": "list", "items": [{"label": "1.", "blocks": [paragraph("back up")]}]},
        {"type": "table", "cells": [[{"text": "disk", "align": "left", "valign": "top"}]]},
    ]
    await telegram.push(message=telegram.message(rich_message={"blocks": blocks}))
    prompt = (await site.worker.claim())["prompt"]
    assert "## Plan\ncheck this\n1. back up" in prompt and "| disk |" in prompt


async def test_a_private_draft_grows_is_refreshed_and_gives_way_to_the_reply(site, telegram, monkeypatch):
    assert PrivateDrafter.refresh_s < 30
    monkeypatch.setattr(PrivateDrafter, "interval_s", 0.02)
    monkeypatch.setattr(PrivateDrafter, "refresh_s", 0.1)
    await telegram.say("hello")
    claimed = await site.worker.claim()
    await drafted(site, telegram, claimed, "It is")
    await drafted(site, telegram, claimed, "It is **nearly**")
    telegram.drafts.clear()
    assert (await until(lambda: telegram.drafts.get(DIRECT["id"])))["entities"][0]["type"] == "bold"
    assert not telegram.delivered
    await site.worker.finish(claimed, "It is noon")
    await shows(telegram, "It is noon")
    [(_, can_stop)] = {(it["draft_id"], it["can_stop"]) for it in calls(telegram, "sendMessageDraft")}
    assert can_stop and not telegram.drafts and not calls(telegram, "editMessageText")


@pytest.mark.parametrize("withdrawn", [False, True])
async def test_the_drafts_stop_button_stops_the_turn(site, telegram, withdrawn):
    await telegram.say("hello")
    claimed = await site.worker.claim()
    await drafted(site, telegram, claimed, "Let me look")
    if withdrawn:
        await write(site.agent, claimed, "")
        await until(lambda: site.services.store.read(lambda reader: not reader.all(select(drafts))))
    await telegram.stop_draft()

    await until(lambda: site.services.store.read(lambda reader: reader.all(select(turns).where(turns.c.stopping))))


async def test_a_server_without_drafts_gets_edits(site, telegram):
    telegram.knows_drafts = False
    await telegram.say("hello")
    claimed = await site.worker.claim()
    await write(site.agent, claimed, "It is")
    first = await shows(telegram, "It is")
    await site.worker.finish(claimed, "It is noon")
    assert await shows(telegram, "It is noon") == first


async def test_a_reply_to_a_deleted_topic_goes_to_the_group(site, telegram):
    await telegram.say_in_group("@wake_bot hello", message_thread_id=TOPIC, is_topic_message=True)
    claimed = await site.worker.claim()
    telegram.topics.clear()
    await site.worker.finish(claimed, "It is noon")
    [reply] = await telegram.wait_for_delivered(1, timeout_s=10)
    assert (reply.channel_id, reply.thread_id) == (str(GROUP["id"]), None) and "It is noon" in reply.text
