"""Runs bindings' filters before the write transaction, which only checks that their verdicts are still current."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from wakeline.errors import Unavailable
from wakeline.i18n import msg
from wakeline.wire.facts import CARD_ID_PREFIX, Fact
from wakeline.workspace.bindings.filters import FilterVerdict
from wakeline.workspace.bindings.routing import Binding

T = TypeVar("T")
Verdicts = dict[str, FilterVerdict]
"""By the binding's id."""

_MAX_TRIES = 10


class Unscreened(Unavailable):
    """The fact was not taken, because a filter is new or has changed since it was screened."""

    def __init__(self, fact: Fact, bindings: list[Binding]) -> None:
        super().__init__(msg("The binding keeps changing; send this again"))
        self.fact = fact
        self.bindings = bindings


def is_exempt(fact: Fact) -> bool:
    # A card's answer is the agent's own doing, and a filter written for messages must not strand it.
    answers_card = fact.kind == "action" and fact.action is not None and fact.action.id.startswith(CARD_ID_PREFIX)
    return fact.kind == "entry_removed" or answers_card or (fact.kind == "entry" and fact.entry.own)


def is_screened(fact: Fact, bindings: Iterable[Binding], verdicts: Verdicts) -> bool:
    return all(it.filter is None or it.filter.gave(verdicts.get(it.id)) for it in bindings) or is_exempt(fact)


async def screen(fact: Fact, bindings: Iterable[Binding]) -> Verdicts:
    filters = {it.id: it.filter for it in bindings if it.filter and it.rules.enabled}
    if not filters or is_exempt(fact):
        return {}
    judging = [it.judge(fact) for it in filters.values()]
    verdicts = [await judging[0]] if len(judging) == 1 else await asyncio.gather(*judging)
    return dict(zip(filters, verdicts, strict=True))


async def write_screened(write: Callable[[Verdicts], Awaitable[T]], verdicts: Verdicts) -> T:
    """Whenever `write` finds `verdicts` out of date, screens by the rules that it found and calls it again."""
    for _ in range(_MAX_TRIES):
        try:
            return await write(verdicts)
        except Unscreened as unscreened:
            verdicts = await screen(unscreened.fact, unscreened.bindings)
    return await write(verdicts)
