import pytest
from msgspec.structs import replace

from chaos.checker import LABEL, PROMISES, judge
from chaos.history import (
    STRANGER,
    TEAM,
    Change,
    Frame,
    History,
    Limit,
    Message,
    Name,
    Post,
    Reading,
    Run,
    Visit,
    reply_of,
)
from chaos.soak import Soaked
from tests.faults.plants import PLANTS


@pytest.fixture
def history():
    """Two conversations of two turns each, a stranger, and three events."""
    made = History(messages=[Message(Name("north", STRANGER, 1), acknowledged=True)])
    for place, (conversation, number) in enumerate([("door0", 1), ("chat0", 1), ("door0", 2), ("chat0", 2)]):
        name, key = Name("north", conversation, number), f"key{place}" if conversation == "door0" else None
        made.messages.append(Message(name, acknowledged=True))
        made.runs.append(Run(f"{place}", "north", f"turn{place}", 1, [name], [name[:2]], place, place + 0.5))
        made.posts.append(Post("north", conversation, reply_of(f"{place}"), key))
    made.changes = [Change("north", f"north.{number}", number, acknowledged=True) for number in (1, 2, 3)]
    for readings in (made.readings, made.replays):
        readings.append(Reading("north", [Frame(10 * number, f"north.{number}") for number in (1, 2, 3)]))
    made.limits = [Limit(0, 1)]
    steps = {"oncall1": ["digest"], "thrifty0": ["spend"], "desk0": ["request", "delegated", "result"]}
    for conversation, its_steps in steps.items():
        made.team_messages.append(sent := Message(Name(TEAM, conversation, 1), acknowledged=True))
        made.visits += [Visit(step, f"turn of {step}", [sent.name], 10) for step in its_steps]
    talk = [Name(TEAM, "warm0", number) for number in (1, 2, 3)]
    made.visits.append(Visit("warm", "", talk[-1:], 10, talk))
    return made


def test_a_sound_history_passes(history):
    assert judge(history) == []


@pytest.mark.parametrize(("plant", "promise", "words"), PLANTS, ids=[plant.__name__ for plant, *_ in PLANTS])
def test_a_planted_breach_is_caught(history, plant, promise, words):
    plant(history)
    assert any(breach.promise == promise and words in breach.what for breach in judge(history))


def test_every_promise_has_a_plant():
    assert {promise for _, promise, _ in PLANTS} == PROMISES.keys()


def test_what_the_promises_allow_is_no_breach(history):
    keyed, unkeyed, *_, refused = history.posts
    history.posts = [replace(unkeyed, text=f"{LABEL} {unkeyed.text}"), *history.posts[:-1], keyed]
    history.refused = history.failed = {refused.text.removeprefix(reply_of(""))}
    frozen, killed = history.runs[:2]
    history.runs += [replace(frozen, id="a", ended=99), replace(killed, id="b", ended=None)]
    frozen.attempt = killed.attempt = 2
    history.messages.append(Message(Name("north", "door0", 3), acknowledged=False))
    history.changes.append(Change("north", "north.4", 4, acknowledged=False))
    history.readings[0].frames[:2] = [Frame(20, None)]
    assert judge(history) == []


def test_a_soak_tells_a_leak_from_a_cache_that_fills():
    leaking, filling = [100 + step / 4 for step in range(100)], [100 + min(step, 35) for step in range(100)]
    soaked = Soaked(events=10, followed=9, memory={"leaking": leaking, "filling": filling})
    assert soaked.problems() == ["leaking grew by 10.0 MiB", "the steady reader got 9 of 10 events"]
