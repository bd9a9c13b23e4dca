"""Wakeline's side of each comparison. Each takes a running server and returns one figure."""

import time
from urllib.parse import urlsplit

from bench import work
from bench.load import Requests, fan_out, request

FACTS = 15_000
TURNS = 4_000
CHANNELS = 1_000
SESSIONS = 64
BURST = 4_000
WARM_UP = 500


def facts_per_s(server):
    agent = server.add_agent(filters={"cel": work.FILTER})
    agent.requests(work.facts(WARM_UP, CHANNELS)).send(server.port)
    rate = agent.requests(work.facts(FACTS, CHANNELS)).send(server.port)["per_s"]
    assert agent.state()["pending_turns"] == WARM_UP + FACTS
    return rate


def webhooks_per_s(server):
    config = {"secret": work.WEBHOOK_SECRET, "thread": "body.channel.id"}
    agent = server.add_agent("webhook", config=config, filters={"cel": work.FILTER}, pace="off")
    door = urlsplit(agent.binding["webhook_urls"]["events"]).path
    for count in (WARM_UP, FACTS):
        signed = Requests(request(door, body, work.signature_headers(body)) for body in work.facts(count, CHANNELS))
        rate = signed.send(server.port)["per_s"]
    assert agent.state()["pending_turns"] == WARM_UP + FACTS
    return rate


def turns_per_s(server):
    # Each message starts a thread, and turns of different threads are not merged: every fact is a whole turn.
    agent = server.add_agent(session_scope="channel", settle_ms=0)
    with agent.daemon("nothing"):
        for count in (WARM_UP, TURNS):
            requests = agent.requests(work.facts(count, SESSIONS))
            started = time.monotonic()
            requests.send(server.port)
            agent.wait_until_done()
            seconds = time.monotonic() - started
    assert not any(map(agent.has, ("merged", "dead", "cancelled")))
    return TURNS / seconds


def start_ms(server):
    agent = server.add_agent(settle_ms=0)
    with agent.daemon("report"):
        return work.median_start_ms(lambda port: server.call("POST", agent.facts_path, work.fact(0, text=str(port))))


def deliveries_per_s(target, events=BURST):
    return fan_out(target, 1_000, events, 64)["deliveries_per_s"]


def last_of_1000_ms(target):
    return fan_out(target, 1_000, 100, 0)["last_subscriber_ms_p50"]


def last_of_10000(target):
    """The time in ms, and the memory for each stream in KB. Use it on a process that has had no streams yet."""
    result = fan_out(target, 10_000, 30, 0)
    return result["last_subscriber_ms_p50"], result["kb_per_stream"]
