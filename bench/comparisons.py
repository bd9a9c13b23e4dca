"""Wakeline beside its peers."""

from functools import partial

from bench import measures, peers
from bench.installation import fresh_server
from bench.report import figure, heading, medians, row, versus

_COLUMNS = ("Work", "Wakeline", "Peer", "Ratio", "Target", "")


def _on_fresh_server(postgres, **named):
    def measure():
        with fresh_server(postgres) as server:
            return {name: each(server) for name, each in named.items()}

    return measure


def _on_each_engine(postgres, **named):
    return {"SQLite": _on_fresh_server(None, **named), "PostgreSQL": _on_fresh_server(postgres, **named)}


def intake(postgres, rounds):
    rivals = {
        "baseline": partial(peers.baseline_per_s, postgres),
        "PgQueuer": partial(peers.in_process, postgres, "on_pgqueuer", "enqueue"),
        "Procrastinate": partial(peers.in_process, postgres, "on_procrastinate", "enqueue"),
    }
    ours = _on_each_engine(postgres, facts=measures.facts_per_s, webhooks=measures.webhooks_per_s)
    found = medians(rounds, ours | rivals)
    heading("Accepted per second; the peers did " + ", ".join(f"{it} {figure(found[it])}" for it in rivals), *_COLUMNS)
    for engine, target in (("SQLite", 2), ("PostgreSQL", 1.5)):
        for way in ("facts", "webhooks"):
            versus(f"{way}, {engine}", found[engine, way], max(map(found.get, rivals)), at_least=target)


def turns(postgres, rounds):
    ours = _on_each_engine(postgres, start=measures.start_ms, turns=measures.turns_per_s)
    rivals = {name: partial(peers.in_process, postgres, "on_procrastinate", name) for name in ("turns", "start")}
    found = medians(rounds, ours | rivals)
    heading("Turns, against Procrastinate", *_COLUMNS)
    for engine in ours:
        versus(f"whole turns per second, {engine}", found[engine, "turns"], found["turns"], at_least=2)
        versus(f"ms from fact to handler, {engine}", found[engine, "start"], found["start"], at_most=1.5)


def gateway(_postgres, rounds):
    found = medians(rounds, {name: partial(peers.on_loopback_alone, name) for name in ("wakeline", "hermes")})
    heading("`wakeline up`, against hermes-agent", *_COLUMNS)
    for part, work, at_most in (
        ("start_s", "seconds to the first accepted webhook", 1),
        ("mib", "idle MiB of all processes", 1),
        ("model_ms", "ms from a webhook to the model", 0.5),
    ):
        versus(work, found["wakeline", part], found["hermes", part], at_most=at_most)
    answered = (found[name, "answered"] for name in ("wakeline", "hermes"))
    row("of 20 accepted calls, those that reach the model after a SIGKILL", *answered, "", "", "")


def streams(postgres, rounds):
    def measure(start, burst):
        with start() as target:
            last_ms, kb = measures.last_of_10000(target)
        with start() as target:
            figures = {"1000": measures.last_of_1000_ms(target), "burst": measures.deliveries_per_s(target, burst)}
        return figures | {"10000": last_ms, "kb": kb}

    ours = {"SQLite": partial(fresh_server, None), "PostgreSQL": partial(fresh_server, postgres)}
    contenders = {engine: partial(measure, start, measures.BURST) for engine, start in ours.items()}
    # Nchan's rate does not depend on the length of a burst, and the long one would take it most of a minute.
    found = medians(rounds, contenders | {"Nchan": partial(measure, peers.nchan, measures.BURST // 8)})
    heading("Streams, against Nchan", *_COLUMNS)
    for engine in ours:
        for part, work, target in (
            ("burst", "deliveries per second to 1,000 streams", {"at_least": 10}),
            ("1000", "ms to the last of 1,000 streams", {"at_most": 1.25}),
            ("10000", "ms to the last of 10,000 streams", {"at_most": 1.25}),
            ("kb", "KB for each of 10,000 idle streams", {"at_most": 1}),
        ):
            versus(f"{work}, {engine}", found[engine, part], found["Nchan", part], **target)
