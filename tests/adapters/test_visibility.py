"""The conformance suite's check of visible strings finds what an adapter drops."""

import json

from wakeline.adapters.api import Author, Channel, Entry, Fact, Forward, Placeholder, Table, Text
from wakeline.testing.visibility import Sample, missing_from, prompt_of

PAYLOAD = {
    "from": {"id": "U1", "name": 'Sam "S" Lee'},
    "text": "is *this* ours? 😀",
    "shared": json.dumps({"type": "text", "text": "row 40\nfails"}),
    "cells": [["北", "86"]],
    "sticker": {"art": "a waving cat"},
}
CONTENT = [Forward([Text("row 40\nfails")]), Table([["北", "86"]]), Placeholder("a sticker")]


def missing(text="is **this** ours? 😀", content=CONTENT, left_out=None):
    entry = Entry(id="1", text=text, content=content, author=Author(id="U1", name='Sam "S" Lee'))
    prompt = prompt_of([Fact(kind="entry", source_event_id="1", channel=Channel(id="c"), entry=entry)])
    sample = Sample("sample", PAYLOAD, {"sticker": "a sticker"} if left_out is None else left_out)
    return [it.partition(":")[0] for it in missing_from(prompt, sample, {"from.id", "type"})]


def test_a_complete_translation_passes():
    assert missing() == []


def test_each_loss_is_named():
    assert missing(text="is this ours?") == ["text"]
    assert missing(content=CONTENT[1:]) == ["shared.text"]
    assert missing(content=[CONTENT[0], Table([["北"]]), CONTENT[2]]) == ["cells"]
    assert missing(content=CONTENT[:2]) == ["sticker"]
    assert missing(left_out={}) == ["sticker.art"]
