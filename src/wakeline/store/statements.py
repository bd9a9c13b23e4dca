"""Statements that are compiled once and run straight on the driver, for the hot paths."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, Generic

import msgspec
from sqlalchemy import Boolean, ClauseElement, Dialect, Select, Table, select
from sqlalchemy.sql.compiler import SQLCompiler
from typing_extensions import TypeVar

from wakeline.store import messages
from wakeline.store.types import Json, Translatable
from wakeline.wire import json

RowT = TypeVar("RowT", default=Any)

_READERS: dict[type, Callable[[Any], Any]] = {Json: msgspec.json.decode, Boolean: bool, Translatable: messages.unpack}
_WRITERS: dict[type, Callable[[Any], Any]] = {
    Json: Json.as_text,
    Translatable: lambda text: json.storable(messages.pack(text)),
}


class Compiled(msgspec.Struct, frozen=True):
    sql: str
    names: tuple[str, ...]
    constants: dict[str, Any]
    writers: dict[str, Callable[[Any], Any]]
    row_type: Callable[..., Any]
    converters: tuple[tuple[int, Callable[[Any], Any]], ...]

    def values(self, parameters: dict[str, Any]) -> list[Any]:
        for name, value in parameters.items():
            if name in self.writers:
                parameters[name] = self.writers[name](value)
            elif isinstance(value, str):
                parameters[name] = json.storable(value)
        return [parameters[name] if name in parameters else self.constants[name] for name in self.names]

    def read(self, fetched: Sequence[Sequence[Any]]) -> list[Any]:
        if not self.converters:
            return list(starmap(self.row_type, fetched))
        rows = []
        for found in fetched:
            values = list(found)
            for index, convert in self.converters:
                if values[index] is not None:
                    values[index] = convert(values[index])
            rows.append(self.row_type(*values))
        return rows


class Prepared(Generic[RowT]):
    """A statement to define at import time, with `bindparam` for all that varies.

    Rows are instances of `into` or, without it, objects with the columns as attributes.
    """

    def __init__(self, statement: ClauseElement, into: type[RowT] | None = None) -> None:
        self.statement = statement
        self._into = into
        self._compiled: dict[str, Compiled] = {}

    def compiled(self, dialect: Dialect) -> Compiled:
        if dialect.name not in self._compiled:
            self._compiled[dialect.name] = self._compile(dialect)
        return self._compiled[dialect.name]

    def _compile(self, dialect: Dialect) -> Compiled:
        compiled = self.statement.compile(dialect=dialect, column_keys=[])
        assert isinstance(compiled, SQLCompiler)
        assert not compiled.post_compile_params, "use `among` for IN"
        columns = list(getattr(self.statement, "exported_columns", ()))
        return Compiled(
            sql=compiled.string,
            names=tuple(compiled.positiontup or ()),
            constants={name: bind.value for bind, name in compiled.bind_names.items() if not bind.required},
            writers={
                name: writer for bind, name in compiled.bind_names.items() if (writer := _WRITERS.get(type(bind.type)))
            },
            # A column's key is a subclass of str, which msgspec refuses, so `join` makes a plain copy.
            row_type=self._into or msgspec.defstruct("Row", ["".join(column.key) for column in columns]),
            converters=tuple(
                (index, reader) for index, column in enumerate(columns) if (reader := _READERS.get(type(column.type)))
            ),
        )


def select_as(record: type[msgspec.Struct], table: Table) -> Select[*tuple[Any, ...]]:
    """Selects the columns that `record` has as fields, in their order."""
    return select(*(table.c[name] for name in record.__struct_fields__))
