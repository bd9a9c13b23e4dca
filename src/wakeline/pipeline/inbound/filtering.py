"""Runs bindings' filters before the write transaction, which only checks that the results are still current."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from wakeline.errors import Unavailable
from wakeline.i18n import msg
from wakeline.wire.facts import CARD_ID_PREFIX, Fact
from wakeline.workspace.bindings.filters import FilterResult
from wakeline.workspace.bindings.routing import Binding

T = TypeVar("T")
FilterResults = dict[str, FilterResult]
"""Filter results, by binding id."""

_MAX_TRIES = 10


class StaleFilterResults(Unavailable):
    """The fact was not written, because a filter was added or changed after the fact was filtered."""

    def __init__(self, fact: Fact, bindings: list[Binding]) -> None:
        super().__init__(msg("The binding keeps changing; send this again"))
        self.fact = fact
        self.bindings = bindings


def is_exempt(fact: Fact) -> bool:
    # Whether the fact skips filters: a removal, the agent's own message, or the answer to one of its cards.
    answers_card = fact.kind == "action" and fact.action is not None and fact.action.id.startswith(CARD_ID_PREFIX)
    return fact.kind == "entry_removed" or answers_card or (fact.kind == "entry" and fact.entry.own)


def has_current_results(fact: Fact, bindings: Iterable[Binding], results: FilterResults) -> bool:
    return all(it.filter is None or it.filter.is_current(results.get(it.id)) for it in bindings) or is_exempt(fact)


async def run_filters(fact: Fact, bindings: Iterable[Binding]) -> FilterResults:
    filters = {it.id: it.filter for it in bindings if it.filter and it.rules.enabled}
    if not filters or is_exempt(fact):
        return {}
    evaluations = [it.evaluate(fact) for it in filters.values()]
    results = [await evaluations[0]] if len(evaluations) == 1 else await asyncio.gather(*evaluations)
    return dict(zip(filters, results, strict=True))


async def write_filtered(write: Callable[[FilterResults], Awaitable[T]], results: FilterResults) -> T:
    """Calls `write`.

    Whenever it raises `StaleFilterResults`, runs the current filters and calls it again with their results.
    """
    for _ in range(_MAX_TRIES):
        try:
            return await write(results)
        except StaleFilterResults as stale:
            results = await run_filters(stale.fact, stale.bindings)
    return await write(results)
