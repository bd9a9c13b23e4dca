"""Three-way merge of two edits to separate parts of a text, in linear time."""

from collections.abc import Iterable
from typing import NamedTuple


class _Replacement(NamedTuple):
    """Lines `start` to `end` of the original, and what takes their place."""

    start: int
    end: int
    lines: list[str]


def merge_texts(original: str, mine: str, theirs: str) -> str | None:
    """Returns the text with both edits, or None unless an unchanged line separates them."""
    lines = original.split("\n")
    upper, lower = sorted(_replacement(lines, edited.split("\n")) for edited in (mine, theirs))
    if upper.end >= lower.start:
        return None
    between = lines[upper.end : lower.start]
    return "\n".join(lines[: upper.start] + upper.lines + between + lower.lines + lines[lower.end :])


def _replacement(original: list[str], edited: list[str]) -> _Replacement:
    """Describes an edit as one replacement, between the common leading and trailing lines.

    Among repeated lines the position of an insertion or deletion is ambiguous, so the replacement spans every possible
    position.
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
