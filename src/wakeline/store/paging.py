"""Keyset pagination, newest first. The cost of a page does not grow with the table."""

import heapq
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, String, TypeDecorator, literal

from wakeline.store.dialects import byte_length
from wakeline.store.transaction import Reader

MAX_PAGE_BYTES = 4 << 20
"""The limit on the stored text in one page. A larger row gets a page to itself."""

T = TypeVar("T")
ShownT = TypeVar("ShownT")


class Paging(Struct, frozen=True):
    limit: int = 50
    cursor: str | None = None


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None

    def shown(self, show: Callable[[T], ShownT]) -> "Page[ShownT]":
        return Page([show(item) for item in self.items], self.next_cursor)


def read_page(reader: Reader, query: Select[*tuple[Any, ...]], key: ColumnElement[Any], paging: Paging) -> Page[Any]:
    """Reads one page. `key` is a unique text column that `query` selects and that an index orders."""
    return read_merged_page(reader, [query], key, paging)


def read_merged_page(
    reader: Reader, queries: list[Select[*tuple[Any, ...]]], key: ColumnElement[Any], paging: Paging
) -> Page[Any]:
    """Reads one page from several queries merged by `key`. Each query should have an index of its own."""
    newest_first = [
        (query.where(key < paging.cursor) if paging.cursor else query).order_by(key.desc()) for query in queries
    ]
    keys, more = _keys_that_fit(reader, newest_first, key, paging.limit)
    if not keys:
        return Page([], None)
    rows = [row for query in newest_first for row in reader.all(query.where(key >= keys[-1]).limit(len(keys)))]
    if len(queries) > 1:
        rows.sort(key=lambda row: row._mapping[key], reverse=True)
    return Page(rows, keys[-1] if more else None)


def _keys_that_fit(
    reader: Reader, queries: list[Select[*tuple[Any, ...]]], key: ColumnElement[Any], limit: int
) -> tuple[list[str], bool]:
    """Returns the keys of a page's rows, and whether more follow.

    Row sizes are measured in SQL, so no row is loaded.
    """
    keys: list[str] = []
    room = MAX_PAGE_BYTES
    with ExitStack() as stack:
        sizes = (query.with_only_columns(key, _row_bytes(query), maintain_column_froms=True) for query in queries)
        measured = [stack.enter_context(closing(reader.each(query.limit(limit + 1)))) for query in sizes]
        for row_key, size in heapq.merge(*measured, key=lambda row: row[0], reverse=True):
            room -= size
            if len(keys) == limit or (keys and room < 0):
                return keys, True
            keys.append(row_key)
    return keys, False


def _row_bytes(query: Select[*tuple[Any, ...]]) -> ColumnElement[int]:
    total: ColumnElement[int] = literal(0)
    for column in query.selected_columns:
        stored_as = column.type.impl if isinstance(column.type, TypeDecorator) else column.type
        if isinstance(stored_as, String):
            total += byte_length(column)
    return total
