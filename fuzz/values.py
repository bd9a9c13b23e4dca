"""Targets that take structured values: Lark's frames, JSON, facts and schedules' times."""

import json
from contextlib import suppress

import msgspec
import pydantic

from fuzz.target import Target
from wakeline.adapters.lark import frames
from wakeline.errors import BadRequest
from wakeline.pipeline.inbound.facts import checked
from wakeline.pipeline.triggers.timing import parse_timing
from wakeline.wire import json as wire_json
from wakeline.wire.facts import Fact
from wakeline.wire.turn import NewSchedule

_NOW = 1_900_000_000_000
_BETWEEN_FRAMES = b"\xff\xff"
_FACT_DECODER = msgspec.json.Decoder(Fact)
_ENTRY = {
    "id": "1",
    "thread_id": "2",
    "text": "Hello",
    "author": {"id": "3", "name": "Sam"},
    "provider_time": "2030-01-01T00:00:00Z",
    "data": {"a": [1]},
    "attachments": [{"name": "a", "ref": "b", "size": 1}],
}
_FACT = {"source_event_id": "1", "channel": {"id": "c", "kind": "im_dm", "route": {"a": 1}}, "entry": _ENTRY}
_FACTS = [
    _FACT | {"kind": "entry"},
    _FACT | {"kind": "reaction", "reaction": {"key": "eyes", "actor_id": "3", "op": "add"}},
    _FACT | {"kind": "action", "action": {"id": "card_1", "actor_id": "3", "value": "1"}},
]
_SCHEDULES = [
    {"in_s": 5},
    {"every_s": 3600},
    {"at": "2031-03-30T02:30", "timezone": "Europe/Berlin"},
    {"at": "2031-W01-1T09:00:00.5+09:00"},
    {"cron": "*/5 9-17 * JAN,JUL MON-FRI", "timezone": "Australia/Lord_Howe"},
    {"cron": "0 0 L 2 5#2"},
    {"cron": "0 0 LW * 5L"},
    {"cron": "@daily"},
]


def check_frames(data):
    assembler = frames.Assembler()
    for frame in filter(None, map(frames.decode, data.split(_BETWEEN_FRAMES))):
        payload = assembler.add(frame)
        if payload is not None:
            assert frame.payload in payload and len(payload) <= len(data)
            answer = frames.decode(frames.acknowledgement(frame, 200, 0))
            assert (answer.seq_id, answer.payload) == (frame.seq_id, b'{"code":200}')


def check_json(data):
    with suppress(BadRequest):
        encoded = wire_json.encode(wire_json.parse(data))
        again = wire_json.parse(encoded)
        assert b"\n" not in encoded and wire_json.storable(again) == again


def check_facts(data):
    with suppress(BadRequest):
        fact = checked(wire_json.decode(data, _FACT_DECODER))
        encoded = wire_json.encode(fact)
        assert wire_json.encode(_FACT_DECODER.decode(encoded)) == encoded


def check_schedules(data):
    try:
        timing = parse_timing(NewSchedule.model_validate_json(data), _NOW)
    except (BadRequest, pydantic.ValidationError):
        return
    following = timing.first_after(timing.slot)
    assert timing.slot >= _NOW - 60_000 and timing.in_words()
    assert following is None or (timing.recurs and following > timing.slot)


def _frame(position, total):
    headers = [{"key": key, "value": str(value)} for key, value in {"seq": position, "sum": total}.items()]
    return frames.Frame(seq_id=1, method=frames.DATA, headers=headers, payload=b"{}").SerializeToString()


def _seeds(values):
    return [json.dumps(value).encode() for value in values]


TARGETS = {
    "frames": Target(check_frames, [frames.ping(1), _frame(0, 1), _frame(1, 2) + _BETWEEN_FRAMES + _frame(0, 2)]),
    "json": Target(
        check_json, [*_seeds(_FACTS), rb'["\ud83d", "\u0000", {"\\u0000": 1e400}, NaN]', b"[" * 400 + b"]" * 400]
    ),
    "facts": Target(check_facts, _seeds(_FACTS), takes_json=True),
    "schedules": Target(check_schedules, _seeds({"prompt": "a"} | it for it in _SCHEDULES), takes_json=True),
}
