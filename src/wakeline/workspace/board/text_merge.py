"""Merges two edits of one text, where one lies wholly above the other. The time is linear in the texts' length."""

from collections.abc import Iterable
from typing import NamedTuple


class _Replacement(NamedTuple):
    """Lines `start` to `end` of the original, and what takes their place."""

    start: int
    end: int
    lines: list[str]


def merge_texts(original: str, mine: str, theirs: str) -> str | None:
    """None unless a line that neither edit touched lies between them."""
    lines = original.split("\n")
    upper, lower = sorted(_replacement(lines, edited.split("\n")) for edited in (mine, theirs))
    if upper.end >= lower.start:
        return None
    between = lines[upper.end : lower.start]
    return "\n".join(lines[: upper.start] + upper.lines + between + lower.lines + lines[lower.end :])


def _replacement(original: list[str], edited: list[str]) -> _Replacement:
    """All that lies between the lines shared at the top and those shared at the bottom.

    Among repeated lines an insertion or a deletion could be at several places, and the replacement spans them all.
    """
    top, bottom = _shared(original, edited), _shared(reversed(original), reversed(edited))
    shorter = min(len(original), len(edited))
    top, bottom = min(top, shorter - bottom), min(bottom, shorter - top)
    return _Replacement(top, len(original) - bottom, edited[top : len(edited) - bottom])


def _shared(left: Iterable[str], right: Iterable[str]) -> int:
    count = 0
    for one, other in zip(left, right, strict=False):
        if one != other:
            break
        count += 1
    return count
