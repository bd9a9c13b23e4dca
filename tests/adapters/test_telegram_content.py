"""How Telegram's messages become entries: whose words are whose, and that no type is dropped."""

import pytest

from tests.fakes.telegram import BOT, GROUP, PERSON
from tests.fakes.telegram_samples import BO, NEWS, PHOTO, POLL, SAMPLES, forwarded, paragraph, replying_to
from wakeline.adapters.api import Embed, Forward, Placeholder, Quote, Table, Text, Voice
from wakeline.adapters.telegram.inbound import facts_of
from wakeline.adapters.telegram.payloads import Peer, Update
from wakeline.pipeline.inbound.facts import checked

MENTION = {"text": "@wake_bot /new", "entities": [{"type": "mention", "offset": 0, "length": 9}]}
RICH_MENTION = paragraph({"type": "mention", "text": "@wake_bot", "username": "wake_bot"})


def facts(**fields):
    message = {"message_id": 9, "date": 1, "chat": GROUP, "from": PERSON, **fields}
    return facts_of(Update(1, message), Peer(BOT["id"], username=BOT["username"]))


def entry(**fields):
    [fact] = facts(**fields)
    return checked(fact).entry


def span(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({**MENTION, **forwarded(type="user", sender_user=BO)}, ""),
        ({"rich_message": {"blocks": [RICH_MENTION]}, **forwarded(type="future")}, ""),
        ({**MENTION, "forward_origin": "odd"}, ""),
        ({"text": "hm", "quote": MENTION, **replying_to(**MENTION)}, "hm"),
        ({**MENTION, "entities": [*MENTION["entities"], span("blockquote", 0, 9)]}, "> @wake_bot /new"),
        ({"text": "/stop", "entities": [span("bot_command", 0, 5), span("expandable_blockquote", 0, 5)]}, "> /stop"),
        ({"rich_message": {"blocks": [{"type": "blockquote", "blocks": [RICH_MENTION]}]}}, "> @wake_bot"),
    ],
)
def test_someone_elses_words_are_no_mention_and_no_command(fields, text):
    found = entry(**fields)
    assert (found.text, found.addressed, found.mentions_others) == (text, False, False)


def test_formatting_that_carries_meaning_is_kept_even_when_nested():
    spans = [span("blockquote", 0, 4), span("strikethrough", 5, 13), span("mention", 5, 9)]
    found = entry(text="😀\nb\n@wake_bot see", entities=[*spans, span("text_link", 15, 3, url="https://a.example")])
    assert (found.text, found.addressed) == ("> 😀\n> b\n~~@wake_bot [see](https://a.example)~~", True)


def test_a_rich_message_addresses_the_bot_and_keeps_its_structure():
    task = {"label": "1.", "has_checkbox": True, "is_checked": True, "blocks": [paragraph("a"), paragraph("b")]}
    table = {"type": "table", "cells": [[{"text": "wide", "colspan": 2}, {"text": "c"}]]}
    blocks = [RICH_MENTION, {"type": "list", "items": [task]}, table, {"type": "photo", "photo": PHOTO}]
    found = entry(rich_message={"blocks": blocks})
    assert (found.text, found.addressed) == ("@wake_bot\n1. [x] a\n  b", True)
    assert (found.content, [file.ref for file in found.attachments]) == ([Table([["wide", "", "c"]])], ["large"])


def test_a_forward_names_its_original_and_brings_its_file():
    found = entry(caption="v2", photo=PHOTO, **forwarded(type="channel", chat=NEWS, message_id=7))
    [forward] = found.content
    assert isinstance(forward, Forward) and forward.content[0] == Text("v2")
    assert (forward.author, forward.channel_id, forward.entry_id) == ("Release news", "-1002", "7")
    assert [file.ref for file in found.attachments] == ["large"]


def test_a_reply_to_one_option_quotes_it():
    assert entry(text="why", reply_to_poll_option_id="b", **replying_to(poll=POLL)).content == [Quote("south")]


@pytest.mark.parametrize("kind", ["voice", "video_note"])
def test_a_spoken_note_is_voice(kind):
    found = entry(**{kind: {"file_id": "v", "duration": 3}})
    assert found.content == [Voice(found.attachments[0], duration_s=3)]


def test_what_telegram_sends_twice_is_shown_once():
    samples = {sample.name: sample.payload for sample in SAMPLES}
    assert [type(part) for part in entry(**samples["venue"]).content] == [Embed]
    assert [len(entry(**samples[name]).attachments) for name in ("animation", "live photo")] == [1, 2]


def test_a_notice_is_no_entry():
    assert facts(pinned_message={"message_id": 1, "chat": GROUP, **MENTION}) == []


def test_endless_nesting_is_cut():
    text, poll = "deep", POLL
    for _ in range(500):
        text, poll = [text], {**POLL, "options": [], "media": {"poll": poll}}
    assert entry(rich_message={"blocks": [paragraph(text)]}).content == [Placeholder("text that is nested too deep")]
    assert entry(poll=poll).content


def variants(value):
    """`value` with each of its parts in turn replaced by something of another shape."""
    yield from (None, 10**30, "x", [[]], {"id": {}})
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from ({**value, key: odd} for odd in variants(item))
    for at, item in enumerate(value) if isinstance(value, list) else ():
        yield from ([*value[:at], odd, *value[at + 1 :]] for odd in variants(item))


def test_an_odd_field_never_loses_the_message():
    for sample in SAMPLES:
        for key in sample.payload.keys() - {"author_signature"}:
            for odd in variants(sample.payload[key]):
                found = entry(**{**sample.payload, key: odd})
                assert found.text or found.content or found.attachments, (sample.name, odd)
