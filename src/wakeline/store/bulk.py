"""Builds the SQL that inserts or updates many rows in one statement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any, Literal

from msgspec import Struct, structs
from sqlalchemy import Boolean, Dialect, Float, Integer, Table

from wakeline.store import messages
from wakeline.store.types import Json, Translatable
from wakeline.wire import json

Kind = Literal["insert", "insert_new", "upsert", "accumulate", "update"]
Rows = Sequence[Mapping[str, Any]] | Sequence[Struct]
Statements = Iterator[tuple[str, Sequence[Any]]]

# Well below SQLite's limit on parameters, even for the widest table.
_MOST_ROWS = 128


def for_sqlite(kind: Kind, table: Table, columns: tuple[str, ...], rows: Rows) -> Statements:
    """Binds each value separately, because reading them out of JSON takes SQLite as long as storing them."""
    # The first column is repeated so that the getter returns a tuple even for a single column.
    fields = _getter(rows, *columns, columns[0])
    converters = _converters(table, columns)
    for start in range(0, len(rows), _MOST_ROWS):
        part = list(map(fields, rows[start : start + _MOST_ROWS]))
        count = len(part)
        # The row count is padded to a power of two, so that few distinct statements need to be prepared.
        size = 1 << (count - 1).bit_length()
        padding, values, bound = (0,) * (size - count), [count], []
        for convert, column in zip(converters, zip(*part, strict=True), strict=False):
            # A column that is all NULL is not bound: Python binds None ten times as slowly as a number or a text.
            bound.append(is_set := column.count(None) < count)
            if is_set:
                values += map(convert, column) if convert else column
                values += padding
        yield _sqlite_sql(kind, table, columns, tuple(bound), size), json.all_storable(values)


def for_postgres(dialect: Dialect, kind: Kind, table: Table, columns: tuple[str, ...], rows: Rows) -> Statements:
    for name in _translatable_columns(table, columns):
        if any(map(messages.needs_packing, texts := list(map(_getter(rows, name), rows)))):
            dicts = (structs.asdict(row) if isinstance(row, Struct) else row for row in rows)
            rows = [{**row, name: messages.pack(text)} for row, text in zip(dicts, texts, strict=True)]
    yield _postgres_sql(dialect, kind, table, columns), [json.encode(rows)]


def _getter(rows: Rows, *columns: str) -> Callable[[Any], Any]:
    return attrgetter(*columns) if isinstance(rows[0], Struct) else itemgetter(*columns)


@lru_cache(maxsize=1024)
def _translatable_columns(table: Table, columns: tuple[str, ...]) -> list[str]:
    return [name for name in columns if isinstance(table.c[name].type, Translatable)]


@lru_cache(maxsize=1024)
def _converters(table: Table, columns: tuple[str, ...]) -> list[Callable[[Any], Any] | None]:
    by_type: dict[type, Callable[[Any], Any]] = {Json: Json.as_text, Boolean: int, Translatable: messages.pack}
    return [by_type.get(type(table.c[name].type)) for name in columns]


@lru_cache(maxsize=4096)
def _sqlite_sql(kind: Kind, table: Table, columns: tuple[str, ...], bound: tuple[bool, ...], size: int) -> str:
    places = {name: place for place, name in enumerate(name for name, it in zip(columns, bound, strict=True) if it)}
    rows = ",".join(f"({','.join(f'?{2 + place * size + row}' for place in places.values())})" for row in range(size))
    fields = ", ".join(f'{f"column{places[name] + 1}" if name in places else "NULL"} AS "{name}"' for name in columns)
    # OR FAIL spares SQLite a statement journal. It is safe because any failure rolls back the whole transaction.
    return _sql(kind, table, columns, f"SELECT {fields} FROM (VALUES {rows}) WHERE true LIMIT ?1", " OR FAIL")


@lru_cache(maxsize=1024)
def _postgres_sql(dialect: Dialect, kind: Kind, table: Table, columns: tuple[str, ...]) -> str:
    fields = ", ".join(f'"{name}" {table.c[name].type.compile(dialect)}' for name in columns)
    return _sql(kind, table, columns, f"SELECT * FROM json_to_recordset($1::json) AS items({fields})")


def _sql(kind: Kind, table: Table, columns: tuple[str, ...], source: str, on_failure: str = "") -> str:
    keys = [column.name for column in table.primary_key]
    changed = [name for name in columns if name not in keys]
    if kind == "update":
        assignments = ", ".join(f'"{name}" = given."{name}"' for name in changed)
        matches = " AND ".join(f'{table.name}."{name}" = given."{name}"' for name in keys)
        return f"UPDATE{on_failure} {table.name} SET {assignments} FROM ({source}) AS given WHERE {matches}"
    insert = f"INSERT{on_failure} INTO {table.name} ({_quoted(columns)}) {source}"
    if kind in ("upsert", "accumulate"):
        summed = [it for it in changed if kind == "accumulate" and isinstance(table.c[it].type, Integer | Float)]
        kept = {name: f'{table.name}."{name}" + ' for name in summed}
        assignments = ", ".join(f'"{name}" = {kept.get(name, "")}excluded."{name}"' for name in changed)
        return f"{insert} ON CONFLICT ({_quoted(keys)}) DO UPDATE SET {assignments}"
    return f"{insert} ON CONFLICT DO NOTHING" if kind == "insert_new" else insert


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
