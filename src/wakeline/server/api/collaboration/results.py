"""The parts that the board's answers share."""

from typing import Literal, TypedDict


class BoardPage(TypedDict):
    """Pass `nextCursor` as `cursor` to get the next page. It is null on the last one."""

    nextCursor: str | None


class Deleted(TypedDict):
    deleted: Literal[True]
