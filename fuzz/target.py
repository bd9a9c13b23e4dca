from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], int | None]
    """Raises for any result or error that the parser does not promise. An adapter's counts its facts."""
    seeds: list[bytes]
    takes_json: bool = False
    """Its inputs are mutated as JSON values, since most changes of bytes would stop at the syntax."""
