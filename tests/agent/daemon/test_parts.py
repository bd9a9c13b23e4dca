"""The daemon's rules that need no gateway."""

import time

import pytest

from wakeline.agent.client import Client
from wakeline.agent.daemon import offers
from wakeline.agent.daemon.files import safe_name
from wakeline.agent.daemon.offers import Offer, Offers
from wakeline.agent.daemon.throttle import Throttle
from wakeline.agent.runners.permissions import Permissions
from wakeline.cli.runner_options import RunnerOptions
from wakeline.errors import BadRequest


def take(queue):
    return queue.take(queue.lanes, lambda offer: True)


def test_a_turn_is_taken_once_per_attempt():
    queue = Offers()
    assert [queue.add(Offer("t", 1, "s")) for _ in range(2)] == [True, False]
    assert take(queue) == Offer("t", 1, "s")
    assert [queue.add(Offer("t", 1, "s")), queue.add(Offer("t", 2, "s"))] == [False, True]


def test_a_wake_that_overtakes_a_refusal_is_kept():
    queue, offer = Offers(), Offer("t", 1, "s")
    queue.add(offer)
    take(queue)
    queue.add(offer)
    queue.release(offer)
    assert take(queue) == offer
    queue.release(offer)
    assert take(queue) is None


def test_the_queue_and_the_record_are_bounded():
    queue = Offers()
    for number in range(offers.MAX_REMEMBERED + 1):
        queue.add(Offer(str(number), 1, "s"))
        take(queue)
    assert [queue.add(Offer("0", 1, "s")), queue.add(Offer("1", 1, "s"))] == [True, False]
    for number in range(offers.MAX_WAITING):
        queue.add(Offer(str(number), 2, "s"))
    assert (len(queue), queue.ran_dry()) == (offers.MAX_WAITING, False)
    while take(queue):
        pass
    assert [queue.ran_dry(), queue.ran_dry()] == [True, False]


def test_a_full_lane_leaves_room_in_the_others_and_each_is_refilled_when_it_empties():
    queue = Offers()
    for number in range(offers.MAX_WAITING + 1):
        queue.add(Offer(str(number), 1, "s", lane="storm"))
    assert queue.add(Offer("person", 1, "s"))
    queue.expect_more()
    assert (queue.take(["people", "storm"], bool).turn_uuid, queue.ran_dry()) == ("person", True)


def test_an_offer_moves_to_the_lane_that_it_was_last_offered_in():
    queue = Offers()
    assert [queue.add(Offer("t", 1, "s", lane=lane)) for lane in ("bots", "people")] == [True, True]
    assert (len(queue), take(queue).lane, take(queue)) == (1, "people", None)


def test_the_hourly_limit_counts_claims_in_flight_and_lifts_after_an_hour(monkeypatch):
    throttle, now = Throttle(2), time.monotonic()
    throttle.count_start()
    assert (throttle.has_room(0), throttle.has_room(1), throttle.current_pause()) == (True, False, None)
    throttle.count_start()
    assert "--max-turns-per-hour" in throttle.current_pause().reason
    monkeypatch.setattr("wakeline.agent.daemon.throttle.time", type("Later", (), {"monotonic": lambda: now + 4000}))
    assert (throttle.current_pause(), throttle.has_room(1)) == (None, True)


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../.ssh/config", "config"),
        ("C:\\Users\\me\\a b.txt", "a_b.txt"),
        ("..", "file"),
        ("-rf $(x)\n.sh", "rf_x_.sh"),
        ("報告書.pdf", "報告書.pdf"),
        ("𠮷" * 300 + ".png", "𠮷" * 56 + ".png"),
    ],
)
def test_safe_names(name, safe):
    assert safe_name(name) == safe


@pytest.mark.parametrize(
    ("tool", "allowed"),
    [
        ("mcp__wakeline__send_message", True),
        ("Edit", True),
        ("Editor", False),
        ("mcp__wakeline__other__tool", False),
        ("mcp__wakeline__send_message; rm x", False),
    ],
)
def test_tools_allowed_in_advance(tool, allowed):
    assert Permissions([" edit "]).allows(tool) is allowed


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"runner": "gpt"}, "claude, codex or echo"),
        ({"runner": "echo", "command": ["cat"]}, "only one"),
        ({"command": ["no-such-program"]}, "'no-such-program'.*PATH"),
        ({"acp": "agent 'unclosed"}, "not a valid command line"),
        ({"acp": " "}, "Cannot run"),
        ({"handler": "json"}, "module:function"),
        ({"handler": "no_such_module:handle"}, "No module named"),
        ({"handler": "json:nothing"}, "no attribute"),
        ({"handler": "os:getcwd"}, "one argument"),
        ({"runner": "echo", "model": "big"}, "--model is for"),
        ({"runner": "Claude", "approval_timeout_s": 0}, "--approval-timeout-s"),
        ({"concurrency": 0}, "--concurrency"),
        ({"sweep_s": float("nan")}, "--sweep-s"),
        ({"max_turns_per_hour": -1}, "--max-turns-per-hour"),
    ],
)
def test_bad_options_are_named(given, message, monkeypatch):
    monkeypatch.syspath_prepend(".")  # Loading a handler changes the path.
    options = RunnerOptions(**given)
    with pytest.raises(BadRequest, match=message):
        options.make_runner(), options.settings()


@pytest.mark.parametrize("url", ["localhost:8470", "ftp://host", "http://user:secret@host", "http://[", ""])
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(BadRequest, match="must look like") as refusal:
        Client(url, "key")
    assert "secret" not in refusal.value.message
