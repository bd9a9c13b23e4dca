"""Shorthands for columns. Times are milliseconds since the epoch.

There are no foreign keys: every write holds its workspace's lock, and retention removes old rows in any order.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Connection, Index, MetaData, event, text

from wakeline.store.types import Json, Key, StorableText, Translatable

metadata = MetaData()


def primary(name: str = "id") -> Column[str]:
    return Column(name, Key, primary_key=True)


def key(name: str, *, null: bool = False) -> Column[str]:
    return Column(name, Key, nullable=null)


def string(name: str, *, null: bool = False) -> Column[str]:
    return Column(name, StorableText, nullable=null)


def translatable(name: str, *, null: bool = False) -> Column[str]:
    return Column(name, Translatable, nullable=null)


def number(name: str, *, null: bool = False) -> Column[int]:
    return Column(name, BigInteger, nullable=null)


def counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False)


def document(name: str, *, null: bool = True) -> Column[Any]:
    return Column(name, Json, nullable=null)


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    index = Index(name, *columns, unique=unique)

    # Passing `postgresql_where` to `Index` would import that dialect at every start, on SQLite too.
    @event.listens_for(index, "before_create")
    def add_condition(_index: Index, connection: Connection, **_: Any) -> None:
        index.dialect_kwargs[f"{connection.dialect.name}_where"] = text(where)

    return index


def index_where_set(name: str, *columns: str, when: str | None = None, unique: bool = False) -> Index:
    """An index of only the rows in which the column `when` (by default the last one) is not NULL."""
    return _partial_index(name, *columns, where=f"{when or columns[-1]} IS NOT NULL", unique=unique)


def index_until(name: str, stamp: str, *columns: str) -> Index:
    """An index of only the rows in which the column `stamp` is NULL."""
    return _partial_index(name, *columns, where=f"{stamp} IS NULL")
