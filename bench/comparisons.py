"""Wakeline beside its peers."""

from functools import partial
from statistics import median

from bench import measures, peers, provider_events
from bench.installation import fresh_server
from bench.report import each_round, figure, heading, medians, row, versus

_COLUMNS = ("Work", "Wakeline", "Peer", "Ratio", "Target", "")


def _on_fresh_server(postgres, **named):
    def measure():
        figures = {}
        for name, each in named.items():
            with fresh_server(postgres) as server:
                figures[name] = each(server)
        return figures

    return measure


def _on_each_engine(postgres, **named):
    return {"SQLite": _on_fresh_server(None, **named), "PostgreSQL": _on_fresh_server(postgres, **named)}


def intake(postgres, rounds):
    rivals = {
        "baseline": partial(peers.baseline_per_s, postgres),
        "PgQueuer": partial(peers.in_process, postgres, "on_pgqueuer", "enqueue"),
        "Procrastinate": partial(peers.in_process, postgres, "on_procrastinate", "enqueue"),
    }
    ways = {
        "facts": (measures.facts_per_s, 3),
        "webhooks": (measures.webhooks_per_s, 2),
        "Slack events": (provider_events.slack_per_s, 2),
        "GitHub events": (provider_events.github_per_s, 2),
    }
    ours = _on_each_engine(postgres, **{way: measure for way, (measure, _) in ways.items()})
    found = each_round(rounds, ours | rivals)
    best = {name: max(found[name]) for name in rivals}
    heading(
        "Accepted per second; at best the peers did " + ", ".join(f"{it} {figure(best[it])}" for it in best), *_COLUMNS
    )
    for engine in ours:
        for way, (_, target) in ways.items():
            versus(f"{way}, {engine}", median(found[engine, way]), max(best.values()), at_least=target)


def turns(postgres, rounds):
    ours = _on_each_engine(postgres, start=measures.start_ms, turns=measures.turns_per_s)
    rivals = {name: partial(peers.in_process, postgres, "on_procrastinate", name) for name in ("turns", "start")}
    found = each_round(rounds, ours | rivals)
    heading("Turns, against Procrastinate's best round", *_COLUMNS)
    for engine in ours:
        versus(f"whole turns per second, {engine}", median(found[engine, "turns"]), max(found["turns"]), at_least=3)
        versus(f"ms from fact to handler, {engine}", median(found[engine, "start"]), min(found["start"]), at_most=1)


def gateway(_postgres, rounds):
    found = each_round(rounds, {name: partial(peers.on_loopback_alone, name) for name in ("wakeline", "hermes")})
    heading("`wakeline up`, against hermes-agent's best round", *_COLUMNS)
    for part, work, at_most in (
        ("start_s", "seconds to the first accepted webhook", 1),
        ("mib", "idle MiB of all processes", 1),
        ("model_ms", "ms from a webhook to the model", 0.5),
    ):
        versus(work, median(found["wakeline", part]), min(found["hermes", part]), at_most=at_most)
    answered = min(found["wakeline", "answered"]), max(found["hermes", "answered"])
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
