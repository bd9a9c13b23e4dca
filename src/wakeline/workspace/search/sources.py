"""What is searchable: for each table, a row's text and the shelves that it is found on.

A shelf is an area, or one person's own conversations. A search looks only on the shelves that its caller may see.
"""

from collections.abc import Callable, Collection
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Select, Table, select

from wakeline.store.dialects import among
from wakeline.store.schema.bindings import receipts
from wakeline.store.schema.board import comments, items, projects
from wakeline.store.schema.mirror import channels, entries
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.wire.content_text import full_text
from wakeline.workspace.board.mentions import with_plain_mentions
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.channels import chatting_user_of
from wakeline.workspace.mirror.content import from_stored
from wakeline.workspace.notifications.project_access import project_of_item

Area = Literal["conversations", "board", "trace"]


class Document(Struct, frozen=True):
    source: str
    row: Any
    text: str
    shelves: list[str]


class _Source(Struct, frozen=True):
    rows: Prepared[Any]
    texts: Callable[[Any], list[str | None]]
    shelves: Callable[[Any], list[str]]


def shelves_for(caller: Caller, area: Area | None) -> list[str]:
    """An admin sees everything, and a member the board and their own web chats."""
    conversations = "conversations" if caller.admin else _own_shelf(caller.id)
    visible = {"conversations": [conversations], "board": ["board"]}
    if caller.admin:
        # An event's text is kept only with its message.
        visible["trace"] = ["trace", conversations]
    return sorted({shelf for name, shelves in visible.items() if area in (None, name) for shelf in shelves})


def shelf_pieces(shelves: list[str]) -> list[str]:
    """The index holds a document's shelves among its words, with a mark that no word has."""
    return [f"#{shelf}" for shelf in shelves]


def read_documents(reader: Reader, workspace_id: str, source: str, ids: Collection[str]) -> list[Document]:
    """Leaves out the rows that are gone or have no text."""
    kind = _SOURCES[source]
    rows = (row for row in reader.all(kind.rows, ids=list(ids)) if row.workspace_id == workspace_id)
    documents = (Document(source, row, "\n".join(filter(None, kind.texts(row))), kind.shelves(row)) for row in rows)
    return [document for document in documents if document.text]


def project_of(reader: Reader, document: Document) -> str | None:
    row = document.row
    if document.source == comments.name:
        return project_of_item(reader, row.target_id)
    project_id: str | None = row.id if document.source == projects.name else getattr(row, "project_id", None)
    return project_id


def is_searchable(table: Table) -> bool:
    return table.name in _SOURCES


def _by_id(table: Table, *names: str) -> Select[*tuple[Any, ...]]:
    return select(*table.c["id", "workspace_id", "created_at", *names]).where(among(table.c.id, "ids"))


def _entry_texts(entry: Any) -> list[str | None]:
    text = full_text(entry.text, from_stored(entry.content), lambda _label, body: body)
    return [text, *(file["name"] for file in entry.attachments or ())]


def _entry_shelves(entry: Any) -> list[str]:
    user_id = chatting_user_of(entry.adapter, entry.channel_native_id)
    return ["conversations", _own_shelf(user_id)] if user_id else ["conversations"]


def _own_shelf(user_id: str) -> str:
    return f"chats of {user_id}"


_ENTRIES = (
    _by_id(entries, "channel_id", "native_id", "text", "content", "attachments", "author_id", "author_name")
    .add_columns(channels.c.adapter, channels.c.native_id.label("channel_native_id"))
    .join_from(entries, channels, channels.c.id == entries.c.channel_id)
)
_SOURCES = {
    entries.name: _Source(Prepared(_ENTRIES), _entry_texts, _entry_shelves),
    projects.name: _Source(
        Prepared(_by_id(projects, "name", "description")), lambda it: [it.name, it.description], lambda _: ["board"]
    ),
    items.name: _Source(
        Prepared(_by_id(items, "project_id", "kind", "title", "body")),
        lambda it: [it.title, with_plain_mentions(it.body)],
        lambda _: ["board"],
    ),
    comments.name: _Source(
        Prepared(_by_id(comments, "target_type", "target_id", "content")),
        lambda it: [with_plain_mentions(it.content)],
        lambda _: ["board"],
    ),
    receipts.name: _Source(
        Prepared(_by_id(receipts, "binding_id", "source_event_id", "sender", "reason")),
        lambda it: [it.source_event_id, it.sender, it.reason],
        lambda _: ["trace"],
    ),
    turns.name: _Source(
        Prepared(_by_id(turns, "attempts")),
        lambda it: list(dict.fromkeys(attempt["detail"] for attempt in it.attempts or ())),
        lambda _: ["trace"],
    ),
    outbox.name: _Source(Prepared(_by_id(outbox, "turn_id", "error")), lambda it: [it.error], lambda _: ["trace"]),
}
