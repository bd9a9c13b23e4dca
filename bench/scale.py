"""The same work on a full database and on a nearly empty one."""

import statistics
import time
from functools import partial

from bench import measures
from bench.filling import fill
from bench.installation import Agent, Installation
from bench.reads import read_times
from bench.report import heading, medians, row

_LIMIT = 1.25
_NEVER_S = 86_400
_RATES = {
    "facts per second": measures.facts_per_s,
    "webhooks per second": measures.webhooks_per_s,
    "whole turns per second": measures.turns_per_s,
    "deliveries per second": measures.deliveries_per_s,
}
_TIMES = {"ms from fact to handler": measures.start_ms, "ms to the last of 1,000 streams": measures.last_of_1000_ms}


def scale(postgres, rounds, entries=1_000_000):
    engine = "PostgreSQL" if postgres else "SQLite"
    with Installation(postgres) as full:
        key = fill(full, entries, entries // 10)
        found = {}
        # All rounds of reads come first: the writes add agents and turns, which the full database would then show.
        for measure in (_reads, _writes):
            small = partial(_measure_small, postgres, measure)
            found |= medians(rounds, {"full": partial(_measure, full, measure), "small": small})
        heading(f"{entries:,} entries stored, against 1,000; {engine}", "Work", "Full", "Small", "Cost", "")
        parts = [part for size, part in found if size == "full"]
        costs = {it: (found["full", it] / found["small", it]) ** (-1 if it in _RATES else 1) for it in parts}
        reads = sorted((part for part in parts if part.startswith("ms for ")), key=costs.get, reverse=True)
        shown = [part for part in parts if part not in reads[5:] or costs[part] > _LIMIT]
        for part in shown:
            verdict = "met" if costs[part] <= _LIMIT else "MISSED"
            row(part, found["full", part], found["small", part], f"{costs[part]:.2f}×", verdict)
        row(f"median of all {len(reads)} reads", "", "", f"{statistics.median(map(costs.get, reads)):.2f}×", "")
        row(f"turns per second while a backlog of {entries // 10:,} drains", _drain(full, key), "", "", "")


def _reads(server):
    last_ms, kb = measures.last_of_10000(server)
    figures = {"ms to the last of 10,000 streams": last_ms, "KB for each idle stream": kb}
    return figures | {f"ms for {name}": ms for name, ms in read_times(server).items()}


def _writes(server):
    return {name: measure(server) for name, measure in (_TIMES | _RATES).items()}


def _measure(installation, measure):
    # Each measure leaves an agent with no daemon, whose 15,000 offline notices would be sent during the next ones.
    with installation.serve(offline_notice_s=_NEVER_S) as server:
        return measure(server)


def _measure_small(postgres, measure):
    with Installation(postgres) as small:
        fill(small, 1_000, 100)
        return _measure(small, measure)


def _drain(installation, key):
    with installation.serve(offline_notice_s=_NEVER_S) as server:
        agent = Agent(server, "backlog", key, None)
        waiting, started = agent.state()["pending_turns"], time.monotonic()
        with agent.daemon("nothing"):
            agent.wait_until_done(pause_s=0.5)
        return waiting / (time.monotonic() - started)
