"""Records each attempt to fetch a thread or a message that the mirror lacked, so that it is made only once."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import bindparam

from wakeline.common.ids import derived_id
from wakeline.store.schema.mirror import read_backs
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader

Readable = Literal["thread", "entry"]
ReadOutcome = Literal["complete", "partial", "failed"]


class ReadBack(Struct, gc=False):
    id: str
    workspace_id: str
    outcome: ReadOutcome
    turn_id: str
    created_at: int


_BY_ID = Prepared(select_as(ReadBack, read_backs).where(read_backs.c.id == bindparam("key")), ReadBack)


def read_back_key(binding_id: str, channel_id: str, kind: Readable, native_id: str) -> str:
    return derived_id(binding_id, channel_id, kind, native_id)


def find_read_back(reader: Reader, key: str) -> ReadBack | None:
    return reader.one(_BY_ID, key=key)
