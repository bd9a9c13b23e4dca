"""Prometheus metrics. Counters are per instance; backlog gauges come from the database and cover all instances."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import func, select

from wakeline.common.clock import SECOND
from wakeline.common.log_output import stderr
from wakeline.errors import Unavailable
from wakeline.server.ops.commit_observer import CommitObserver
from wakeline.server.ops.readiness import with_probe_timeout
from wakeline.server.ops.recovery import UNTIL_RESUMED
from wakeline.server.ops.retention import Retention
from wakeline.store.schema.bindings import configs
from wakeline.store.schema.identity import agents
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Reader
from wakeline.workspace.events.bus import Bus
from wakeline.workspace.events.hub import Hub

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4.encode()

_NOTED = {
    "fact": ("facts", "Facts taken in, by what became of them"),
    "turn": ("turn_attempts", "Attempts that ended, by the turn's status afterwards"),
    "delivery": ("deliveries", "Outbox rows that were sent or given up"),
}
_FIRST_DUE = select(func.min(sessions.c.due_at)).where(
    sessions.c.agent_id == agents.c.id, sessions.c.due_at.is_not(None)
)
_HELD = select(func.count()).where(sessions.c.agent_id == agents.c.id, sessions.c.due_at >= UNTIL_RESUMED)


@dataclass
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


class Metrics:
    def __init__(self, store: Store, hub: Hub, observer: CommitObserver, retention: Retention, bus: Bus | None) -> None:
        self._store = store
        self._hub = hub
        self._observer = observer
        self._retention = retention
        self._bus = bus
        self._process = ProcessCollector(registry=None)

    async def render(self) -> bytes:
        """Works while the database is down, since that is when it is needed."""
        backlog = []
        with suppress(Unavailable):
            backlog = await with_probe_timeout(self._store.read(_backlog))
        reachable = _gauge("database_up", "Whether the database answered this scrape", bool(backlog))
        return generate_latest(_Scrape([reachable, *backlog, *self._instance_metrics(), *self._process.collect()]))

    def _instance_metrics(self) -> Iterator[Metric]:
        observer = self._observer
        for note, (name, meaning) in _NOTED.items():
            counts = {status: count for (noted, status), count in observer.notes.items() if noted == note}
            yield _counter_by("status", name, meaning, counts)
        yield _counter_by("table", "expired_rows", "Rows that retention removed", self._retention.removed)
        yield CounterMetricFamily("wakeline_commits", "Commits, counted for each workspace in one", observer.commits)
        yield CounterMetricFamily("wakeline_events", "Events appended to the log", observer.events)
        yield CounterMetricFamily("wakeline_dropped_log_lines", "Lines that stderr did not take", stderr.dropped_lines)
        yield _gauge("streams", "Open event streams", len(self._hub))
        if self._bus:
            yield _gauge("redis_up", "Whether this instance hears from Redis", self._bus.connected)


def _backlog(reader: Reader) -> list[Metric]:
    pending = reader.scalar(select(func.sum(agents.c.pending_turns)))
    running = reader.scalar(select(func.count()).where(turns.c.lease_until.is_not(None)))
    first_due = reader.scalar(select(func.min(_FIRST_DUE.scalar_subquery())).where(agents.c.pending_turns > 0))
    unsent = reader.scalar(select(func.count()).where(outbox.c.queue.is_not(None)))
    refused = reader.scalar(select(func.count()).where(configs.c.refused.is_not(None)))
    held = reader.scalar(select(func.sum(_HELD.scalar_subquery())).where(agents.c.pending_turns > 0))
    waited = max(reader.now - (first_due or reader.now), 0)
    return [
        _gauge("pending_turns", "Turns that wait", pending or 0),
        _gauge("running_turns", "Turns that a daemon holds", running),
        _gauge("longest_wait_seconds", "How long the oldest claimable turn has been claimable", waited / SECOND),
        _gauge("held_sessions", "Sessions that wait for `wakeline resume` after a restore", held or 0),
        _gauge("unsent_replies", "Outbox rows that are neither sent nor failed", unsent),
        _gauge("refused_configs", "Provider accounts whose credentials were refused", refused),
    ]


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"wakeline_{name}", meaning, value)


def _counter_by(label: str, name: str, meaning: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"wakeline_{name}", meaning, labels=[label])
    for value, count in sorted(counts.items()):
        family.add_metric([value], count)
    return family
