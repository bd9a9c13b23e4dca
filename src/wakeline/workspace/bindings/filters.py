"""Runs bindings' CEL filters. A filter sees the fact as `signal` and the binding's rules as `binding`."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from wakeline.common.expressions.lanes import Lane
from wakeline.common.expressions.program import Encoded, EvaluationError, OverBudget, Program
from wakeline.i18n import msg
from wakeline.wire.content_text import full_text
from wakeline.wire.facts import Author, Fact

MAX_LENGTH = 4096
_INPUTS = frozenset({"signal", "binding"})
_MAX_ERROR_LENGTH = 300
_TYPE_NAMES = frozenset({"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"})


class FilterResult(msgspec.Struct, gc=False):
    rule: dict[str, Any]
    """The `binding` value that the filter saw. It includes the filter's source, so it reveals a stale result."""
    passes: bool
    error: str | None = None
    replied_to_passes: bool = True
    """The result for the copy that a reply carries of the message it answers."""


class Filter:
    """A compiled filter. Slow evaluations queue only behind those of filters with the same `lane_name`."""

    def __init__(self, source: str, rule: dict[str, Any], lane_name: str) -> None:
        self._program = _program(source)
        self._reads_full_text = "full_text" in source
        self._rule = rule
        self._lane_name = lane_name

    async def evaluate(self, fact: Fact) -> FilterResult:
        result = await self._evaluate(fact)
        if result.passes and (replied_to := fact.entry.reply_to) and not replied_to.own:
            replied_to = replace(replied_to, author=replied_to.author or Author(id="unknown"))
            result.replied_to_passes = (await self._evaluate(replace(fact, entry=replied_to))).passes
        return result

    async def _evaluate(self, fact: Fact) -> FilterResult:
        signal = msgspec.to_builtins(fact)
        if self._reads_full_text:
            signal["entry"]["full_text"] = full_text(fact.entry.text, fact.entry.content)
        inputs = {"signal": signal, "binding": self._rule}
        try:
            result = await _lane(self._lane_name).run(self._program, inputs)
        except OverBudget as limit:
            # A fact that exceeds the budget passes, because the largest payloads, such as alert storms, matter most.
            return FilterResult(
                self._rule, True, msg("The filter was stopped because {limit}, so the fact was let in", limit=limit)
            )
        except EvaluationError as error:
            return FilterResult(self._rule, False, str(error))
        if isinstance(result, bool):
            return FilterResult(self._rule, result)
        kind = result.type_name if isinstance(result, Encoded) else type(result).__name__
        return FilterResult(self._rule, False, msg("The filter gave a {kind}, not true or false", kind=kind))

    def is_current(self, result: FilterResult | None) -> bool:
        return result is not None and result.rule == self._rule


def check_filter(source: str) -> None:
    """Raises `ValueError` unless `source` is a valid filter. Nothing is evaluated."""
    try:
        variables = _program(source).variables()
    except ValueError as error:
        raise ValueError(
            msg("is not valid CEL: {error}", error=str(error).replace(source, "…")[:_MAX_ERROR_LENGTH])
        ) from None
    # `variables` also lists the loop variables of macros such as `exists`, which are allowed.
    if unknown := sorted(name for name in variables - _INPUTS if not _is_local(name, source)):
        raise ValueError(msg("names `{unknown}`; a filter sees only `signal` and `binding`", unknown=unknown[0]))


def _is_local(name: str, source: str) -> bool:
    packed = "".join(source.split())
    return name in _TYPE_NAMES or name.startswith(("@", "_")) or f"({name}," in packed or f",{name}," in packed


@lru_cache(maxsize=1024)
def _program(source: str) -> Program:
    return Program(source, _INPUTS)


@lru_cache(maxsize=4096)
def _lane(_name: str) -> Lane:
    return Lane()
