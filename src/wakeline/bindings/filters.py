"""CEL filters. One sees the fact as `signal` and the rule as `binding`."""

from functools import lru_cache
from typing import Any

import msgspec

from wakeline.wire.expressions import Program
from wakeline.wire.facts import Fact

MAX_LENGTH = 4096
_INPUTS = frozenset({"signal", "binding"})
_MAX_ERROR_LENGTH = 300


class FilterError(ValueError):
    pass


class Filter:
    def __init__(self, source: str) -> None:
        try:
            self._program = Program(source, _INPUTS)
        except ValueError as error:
            raise FilterError(f"is not valid CEL: {str(error).replace(source, '…')[:_MAX_ERROR_LENGTH]}") from None
        # A macro such as `exists` binds a variable of its own, which the list includes.
        unknown = sorted(name for name in self._program.variables - _INPUTS if not _is_local(name, source))
        if unknown:
            raise FilterError(f"names `{unknown[0]}`; a filter sees only `signal` and `binding`")

    def passes(self, fact: Fact, binding: dict[str, Any]) -> bool:
        try:
            result = self._program.run({"signal": msgspec.to_builtins(fact), "binding": binding})
        except Exception as error:
            raise FilterError(str(error)[:_MAX_ERROR_LENGTH]) from None
        if not isinstance(result, bool):
            raise FilterError(f"The filter gave a {type(result).__name__}, not true or false")
        return result


_TYPE_NAMES = frozenset({"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"})


def _is_local(name: str, source: str) -> bool:
    packed = "".join(source.split())
    return name in _TYPE_NAMES or name.startswith(("@", "_")) or f"({name}," in packed or f",{name}," in packed


@lru_cache(maxsize=1024)
def compile_filter(source: str) -> Filter:
    return Filter(source)
