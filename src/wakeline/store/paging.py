"""Pages of a list, newest first, at a cost that does not grow with the table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select

from wakeline.store.transaction import Reader

T = TypeVar("T")
ShownT = TypeVar("ShownT")


@dataclass(frozen=True)
class Paging:
    limit: int = 50
    cursor: str | None = None


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None

    def shown(self, show: Callable[[T], ShownT]) -> "Page[ShownT]":
        return Page([show(item) for item in self.items], self.next_cursor)

    def under(self, name: str) -> dict[str, Any]:
        return {name: self.items, "next_cursor": self.next_cursor}


def read_page(reader: Reader, query: Select[*tuple[Any, ...]], key: ColumnElement[Any], paging: Paging) -> Page[Any]:
    """`key` is a unique text column that `query` selects and that an index orders."""
    return read_merged_page(reader, [query], key, paging)


def read_merged_page(
    reader: Reader, queries: list[Select[*tuple[Any, ...]]], key: ColumnElement[Any], paging: Paging
) -> Page[Any]:
    """One page of several lists, each of which has an index of its own."""
    rows = []
    for query in queries:
        rest = query.where(key < paging.cursor) if paging.cursor else query
        rows += reader.all(rest.order_by(key.desc()).limit(paging.limit + 1))
    if len(queries) > 1:
        rows.sort(key=lambda row: row._mapping[key], reverse=True)
    more = len(rows) > paging.limit
    return Page(rows[: paging.limit], rows[paging.limit - 1]._mapping[key] if more else None)
