"""The column types for text, keys and JSON."""

from typing import Any

import msgspec
from sqlalchemy import Dialect, Text, TypeDecorator
from sqlalchemy.types import TypeEngine

from wakeline.store import messages
from wakeline.wire import json


class StorableText(TypeDecorator[str]):
    """Text that both engines can store."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> Any:
        return json.storable(value)


class Key(StorableText):
    """Text that is compared and sorted by its bytes, on both engines alike."""

    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> Text:
        return Text(collation="C" if dialect.name == "postgresql" else None)


class Translatable(StorableText):
    """Text that may be a `Message`, which is read back with its template and arguments."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> Any:
        return json.storable(messages.pack(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and messages.unpack(value)


class Terms(TypeDecorator[str]):
    """The input of the full-text index."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[str]:
        if dialect.name != "postgresql":
            return Text()
        from sqlalchemy.dialects.postgresql import TSVECTOR

        return TSVECTOR()


class Json(TypeDecorator[Any]):
    """An object or an array, stored as text. Scalars are not supported."""

    impl = Text
    cache_ok = True

    @staticmethod
    def as_text(value: Any) -> str | None:
        return None if value is None else json.encode(value).decode()

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return self.as_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else msgspec.json.decode(value)
