"""Figures that have no peer."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench import measures, streams, work
from bench.filling import ingest_all
from bench.installation import Installation, change, fresh_server
from bench.load import Requests, request
from bench.processes import cpu_seconds, resident_mib, running, wait_for_port
from bench.report import heading, medians, row
from tests.support.postgres import free_port
from tests.support.processes import WAKELINE

_REPLIES = 3_000
_IDLE_S = 5


def others(postgres, rounds):
    found = medians(rounds, {"SQLite": partial(_measure, None), "PostgreSQL": partial(_measure, postgres)})
    heading("Other figures", "Work", "SQLite", "PostgreSQL")
    for name in [name for engine, name in found if engine == "PostgreSQL"]:
        row(name, found.get(("SQLite", name), ""), found["PostgreSQL", name])


def _measure(postgres):
    figures = {"ms for `wakeline --help`": _seconds(subprocess.run, [*WAKELINE, "--help"], capture_output=True) * 1000}
    with Installation(postgres) as installation:
        started = time.monotonic()
        with installation.serve() as server:
            figures["seconds to a ready server"] = time.monotonic() - started
            figures |= _idle(server)
            figures["seconds for 10,000 streams to resume, 100 events behind"] = streams.resume_s(server)
            spread = streams.spread_deliveries_per_s(server, partial(_events, server))
            figures["deliveries per second, 10,000 streams over 1,000 projects"] = spread
            figures["outbox sends per second"] = _sends_per_s(server)
            figures |= _mixed(server)
            figures["facts of 1 MiB per second"] = _large_per_s(server)
            if postgres:
                figures |= _one_and_two_instances(server, "after the other work")
    if postgres:
        with fresh_server(postgres) as server:
            figures |= _one_and_two_instances(server, "in a new database")
    held = "µs that a fact holds its workspace's lock, in batches of"
    return figures | {f"{held} {batch}": _lock_us(postgres, batch) for batch in (32, 512)}


def _lock_us(postgres, batch):
    """With nothing else running. 64 clients make batches of 32, and 512 is the largest."""
    with Installation(postgres) as installation:
        with installation.serve() as server:
            binding = server.add_agent().binding
        seconds = ingest_all(
            installation, binding, measures.FACTS, lambda _: work.fact(random.randrange(measures.CHANNELS)), batch=batch
        )
    return seconds / measures.FACTS * 1e6


def _seconds(function, *arguments, **options):
    started = time.monotonic()
    function(*arguments, **options)
    return time.monotonic() - started


def _events(server, changes):
    return Requests(request("/api/events", json.dumps(each).encode(), server.authorization) for each in changes)


def _idle(server):
    before = cpu_seconds(server.pid)
    time.sleep(_IDLE_S)
    return {
        "idle CPU, %": (cpu_seconds(server.pid) - before) / _IDLE_S * 100,
        "idle memory, MiB": resident_mib(server.pid),
    }


def _sends_per_s(server):
    """Replies pile up behind refused credentials, and the time runs from mending them until all are sent."""
    port = free_port()
    with running([sys.executable, "-m", "uvicorn", "bench.handlers:receiver", "--port", port, "--no-access-log"]):
        wait_for_port(port)
        agent = server.add_agent(
            "webhook",
            config={"secret": work.WEBHOOK_SECRET, "reply_url": f"http://127.0.0.1:{port}/refuse"},
            settle_ms=0,
        )
        with agent.daemon("reply"):
            agent.requests(work.facts(_REPLIES, measures.CHANNELS)).send(server.port)
            agent.wait_until_done()
        started = time.monotonic()
        mended = {"config": {"reply_url": f"http://127.0.0.1:{port}/accept"}}
        server.call("PATCH", f"/api/v1/agents/{agent.uid}/signal-bindings/in", mended)

        def unsent():
            return any(
                server.call("GET", f"/api/v1/outbox?limit=1&status={it}")["outbox"]
                for it in ("pending", "sending", "failed")
            )

        work.wait_until(lambda: not unsent(), pause_s=0.05)
    return _REPLIES / (time.monotonic() - started)


def _mixed(server):
    agent = server.add_agent(settle_ms=0)
    listing = f"GET /api/v1/turns?limit=20 HTTP/1.1\r\nHost: 127.0.0.1\r\n{server.header}\r\n\r\n".encode()
    loads = {
        "facts": (agent.requests(work.facts(3_000, measures.CHANNELS)), 16),
        "change events": (_events(server, [change("project") for _ in range(1_500)]), 8),
        "lists": (Requests([listing] * 300), 2),
    }
    with agent.daemon("reply"), ThreadPoolExecutor() as pool:
        results = {
            name: pool.submit(requests.send, server.port, clients) for name, (requests, clients) in loads.items()
        }
        figures = {f"p99 ms under mixed load, {name}": result.result()["p99_ms"] for name, result in results.items()}
        agent.wait_until_done()
    return figures


def _large_per_s(server):
    return (
        server.add_agent()
        .requests(work.facts(200, measures.CHANNELS, text="word " * 209_000))
        .send(server.port, 8)["per_s"]
    )


def _one_and_two_instances(server, when):
    return {
        f"facts per second into one instance, {when}": measures.facts_per_s(server),
        f"facts per second into two instances, {when}": _two_instances_per_s(server),
    }


def _two_instances_per_s(first):
    with first.installation.serve() as second, ThreadPoolExecutor() as pool:
        agent = first.add_agent(filters={"cel": work.FILTER})
        for server in (first, second):
            agent.requests(work.facts(measures.WARM_UP, measures.CHANNELS)).send(server.port)
        halves = {
            server.port: agent.requests(work.facts(measures.FACTS // 2, measures.CHANNELS))
            for server in (first, second)
        }
        return measures.FACTS / _seconds(lambda: list(pool.map(lambda port: halves[port].send(port, 32), halves)))
