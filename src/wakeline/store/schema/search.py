"""The tables of search. They are derived from the rows that they name, and hold none of their text."""

from sqlalchemy import DDL, BigInteger, Column, Index, Integer, Table, event

from wakeline.store.schema.base import key, metadata, primary, string
from wakeline.store.types import Terms

# Rows that wait to be indexed. One row here lists all that a transaction wrote to one table.
search_backlog = Table(
    "search_backlog",
    metadata,
    primary("workspace_id"),
    primary(),
    string("source"),  # The table's name.
    string("source_ids"),  # Separated by spaces.
    sqlite_with_rowid=False,
)

search_documents = Table(
    "search_documents",
    metadata,
    # In the order of the source rows' ids. In SQLite it is the rowid, by which FTS5 orders its matches.
    Column("number", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True, autoincrement=False),
    string("source"),
    key("source_id"),
    Column("terms", Terms, nullable=False),  # See `workspace.search.terms`.
    Index("search_documents_by_source", "source_id", unique=True),
)

_FULL_TEXT_INDEX = {
    "postgresql": ["CREATE INDEX search_index ON search_documents USING gin (terms)"],
    "sqlite": [
        "CREATE VIRTUAL TABLE search_index USING fts5(terms, content=search_documents, content_rowid=number,"
        " tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER search_index_insert AFTER INSERT ON search_documents BEGIN"
        " INSERT INTO search_index (rowid, terms) VALUES (new.number, new.terms); END",
        "CREATE TRIGGER search_index_delete AFTER DELETE ON search_documents BEGIN"
        " INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', old.number, old.terms); END",
    ],
}


def _run_on(occasion: str, dialect: str, sql: str) -> None:
    event.listen(search_documents, occasion, DDL(sql).execute_if(dialect=dialect))  # type: ignore[no-untyped-call]


for _dialect, _statements in _FULL_TEXT_INDEX.items():
    for _sql in _statements:
        _run_on("after_create", _dialect, _sql)
_run_on("before_drop", "sqlite", "DROP TABLE search_index")
