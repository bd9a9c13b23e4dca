"""The table of the event log, from which streams are replayed."""

from sqlalchemy import BigInteger, Column, Table

from wakeline.store.schema.base import key, metadata, number, primary, string

events = Table(
    "events",
    metadata,
    primary("workspace_id"),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    key("audience"),
    string("data"),
    number("at"),
    sqlite_with_rowid=False,
)
