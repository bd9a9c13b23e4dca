"""The overview's charts and counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, bindparam, func, select

from wakeline.common.clock import DAY
from wakeline.common.ids import first_id_at
from wakeline.store.schema.bindings import receipts
from wakeline.store.schema.outbox import cards, outbox
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader

SAMPLE = 2000
"""The most rows that one chart reads. If a day has more, the charts cover a shorter period."""
MAX_COUNT = 1000
_BARS = 24


@dataclass(frozen=True)
class Chart:
    total: float
    bars: list[float]


@dataclass(frozen=True)
class Figures:
    since: int
    shortened: bool
    volume: Chart
    latency: Chart
    failures: Chart


def _latest(table: Table, *conditions: ColumnElement[bool], also: Sequence[str] = ()) -> Prepared[Any]:
    recent = table.c.workspace_id == bindparam("workspace"), table.c.id > bindparam("after")
    query = select(*table.c["created_at", *also]).where(*recent, *conditions)
    return Prepared(query.order_by(table.c.id.desc()).limit(SAMPLE))


_SAMPLES = (
    _latest(receipts, also=["status"]),
    _latest(turns, turns.c.status == "ended", also=["finished_at"]),
    _latest(turns, turns.c.status == "dead"),
    _latest(outbox, outbox.c.status == "failed"),
)


def read_figures(reader: Reader, workspace_id: str) -> Figures:
    day_ago = reader.now - DAY
    samples = [reader.all(query, workspace=workspace_id, after=first_id_at(day_ago)) for query in _SAMPLES]
    since = max([day_ago, *(rows[-1].created_at for rows in samples if len(rows) == SAMPLE)])
    facts, ended, dead, failed = samples

    def chart(points: list[tuple[int, int]], measure: Callable[[list[int]], float]) -> Chart:
        bars: list[list[int]] = [[] for _ in range(_BARS)]
        for moment, value in points:
            if moment >= since:
                bars[min((moment - since) * _BARS // max(reader.now - since, 1), _BARS - 1)].append(value)
        total, *heights = (measure(it) if it else 0 for it in ([value for bar in bars for value in bar], *bars))
        return Chart(total, heights)

    refused = [fact for fact in facts if fact.status == "refused"]
    return Figures(
        since=since,
        shortened=since > day_ago,
        volume=chart([(fact.created_at, 1) for fact in facts], sum),
        latency=chart([(turn.created_at, turn.finished_at - turn.created_at) for turn in ended], median),
        failures=chart([(row.created_at, 1) for row in (*refused, *dead, *failed)], sum),
    )


def count_in_status(reader: Reader, workspace_id: str, table: Table, status: str) -> int:
    return _count(reader, select(table.c.id).where(table.c.workspace_id == workspace_id, table.c.status == status))


def count_open_cards(reader: Reader, workspace_id: str) -> int:
    return _count(reader, select(cards.c.id).where(cards.c.workspace_id == workspace_id, cards.c.open_in.is_not(None)))


def _count(reader: Reader, rows: Select[Any]) -> int:
    """Counts the query's rows, up to `MAX_COUNT`."""
    return int(reader.scalar(select(func.count()).select_from(rows.limit(MAX_COUNT).subquery())))
