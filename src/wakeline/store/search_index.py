"""The full-text index: FTS5 on SQLite, and GIN over a `tsvector` on PostgreSQL.

An operation only notes which rows it wrote, and `workspace.search.indexer` indexes them later. Erasing is not put off.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Table, delete, select, text

from wakeline.common.clock import SECOND
from wakeline.common.ids import stamp_of
from wakeline.store.dialects import among
from wakeline.store.schema.search import search_backlog, search_documents
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader, Tx

INDEX_JOB = "search index"
END = 2**63 - 1
"""Above every document's number."""

# The job waits, so that one commit indexes many rows.
_DELAY = SECOND
# Ids of different workspaces can have the same stamp. The later one takes the next free number.
_NUMBERS_PER_STAMP = 8

_ERASE = Prepared(delete(search_documents).where(among(search_documents.c.source_id, "ids")))
_MATCH_SQLITE = text(
    "SELECT number, source, source_id FROM search_index JOIN search_documents ON number = search_index.rowid"
    " WHERE search_index MATCH :query AND search_index.rowid < :before ORDER BY search_index.rowid DESC LIMIT :limit"
)
# `+ 0` keeps the planner from walking the primary key, which would read every row to find a rare word.
_MATCH_POSTGRES = text(
    "SELECT number, source, source_id FROM search_documents"
    " WHERE terms @@ CAST(:query AS tsquery) AND number + 0 < :before ORDER BY number + 0 DESC LIMIT :limit"
)
_BITMAP_SCANS = text("SELECT set_config('enable_bitmapscan', :state, true)")


def index_later(tx: Tx, source: Table, ids: Collection[str]) -> None:
    """Call after adding rows to a searchable table, or changing their text."""
    if ids:
        row = {"workspace_id": tx.workspace_id, "id": tx.new_id(), "source": source.name, "source_ids": " ".join(ids)}
        tx.insert(search_backlog, [row])
        tx.wake_job(INDEX_JOB, tx.now + _DELAY)


def unindex(tx: Tx, ids: Collection[str]) -> None:
    """Call when rows of a searchable table are deleted, or their text is erased."""
    if ids:
        tx.send(_ERASE, ids=list(ids))


def add_documents(tx: Tx, source: str, terms_by_id: Mapping[str, Collection[str]]) -> None:
    """The rows must not be in the index. Terms are made of ASCII letters and digits."""
    numbers = {row_id: stamp_of(row_id) * _NUMBERS_PER_STAMP for row_id in terms_by_id}
    while numbers:
        rows = [
            # This is how PostgreSQL prints a `tsvector`, so a copy between the engines changes nothing.
            {"number": number, "source": source, "source_id": it, "terms": _quoted(sorted(terms_by_id[it]), "'", " ")}
            for it, number in sorted(numbers.items())
        ]
        if tx.insert_new(search_documents, rows) == len(rows):
            return
        stored = select(search_documents.c.source_id).where(among(search_documents.c.source_id, "ids"))
        added = {row.source_id for row in tx.all(stored, ids=list(numbers))}
        numbers = {row_id: number + 1 for row_id, number in numbers.items() if row_id not in added}


def match(reader: Reader, all_of: Sequence[str], one_of: Sequence[str], before: int, limit: int) -> list[Any]:
    """The `number`, `source` and `source_id` of the documents that have the terms, from the highest number down."""
    if reader.engine == "sqlite":
        query = "{} AND ({})".format(_quoted(all_of, '"', " AND "), _quoted(one_of, '"', " OR "))
        return reader.all(_MATCH_SQLITE, query=query, before=before, limit=limit)
    query = "{} & ({})".format(_quoted(all_of, "'", " & "), _quoted(one_of, "'", " | "))
    # GIN is read only by bitmap scans, which the store's connections turn off.
    reader.all(_BITMAP_SCANS, state="on")
    found = reader.all(_MATCH_POSTGRES, query=query, before=before, limit=limit)
    reader.all(_BITMAP_SCANS, state="off")
    return found


def _quoted(terms: Sequence[str], quote: str, separator: str) -> str:
    return quote + f"{quote}{separator}{quote}".join(terms) + quote
