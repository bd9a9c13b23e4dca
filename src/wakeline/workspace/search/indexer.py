"""The background job that works through the search backlog, slowly while the server has other work."""

from collections.abc import Callable

from sqlalchemy import bindparam, delete, func, select

from wakeline.common.clock import SECOND
from wakeline.store.dialects import among
from wakeline.store.schema.identity import workspaces
from wakeline.store.schema.search import search_backlog
from wakeline.store.search_index import INDEX_JOB, add_documents, unindex
from wakeline.store.statements import Prepared
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.search.sources import read_documents, shelf_pieces
from wakeline.workspace.search.terms import pieces_of, terms_of

# A slice is about 10 ms of work. It ends at so many rows, or once it has read so many characters.
_ROWS_PER_SLICE = 100
_LENGTH_PER_SLICE = 30_000
_ROWS_READ_AT_ONCE = 25
_REST = 2
_REST_UNDER_LOAD = SECOND // 2

_newest = select(func.max(search_backlog.c.id)).where(search_backlog.c.workspace_id == workspaces.c.id)
_BEHIND = Prepared(select(workspaces.c.id).where(_newest.scalar_subquery().is_not(None)))
_here = search_backlog.c.workspace_id == bindparam("workspace")
# The newest go first, so that what is said after an upgrade does not wait for all that was said before it.
_NEWEST = Prepared(select(search_backlog).where(_here).order_by(search_backlog.c.id.desc()).limit(_ROWS_PER_SLICE))
_DONE = Prepared(delete(search_backlog).where(_here, among(search_backlog.c.id, "ids")))


class Indexer:
    name = INDEX_JOB

    def __init__(self, store: Store, count_requests: Callable[[], int] = lambda: 0) -> None:
        self._store = store
        self._count_requests = count_requests
        self._requests = 0
        self._not_before = 0

    async def run_once(self, now: int) -> int | None:
        if 0 < self._not_before - now <= _REST_UNDER_LOAD:
            return self._not_before
        behind = await self._store.read(lambda reader: reader.all(_BEHIND))
        free = {workspace.id for workspace in behind}.difference(self._store.stuck_workspaces())
        # Indexing competes for the interpreter, so it would also slow down requests that only read.
        before, self._requests = self._requests, self._count_requests()
        under_load = self._requests != before
        for workspace_id in free:
            under_load |= self._store.is_writing
            await self._store.wait_unless_stuck({self._store.write(workspace_id, _index_slice): workspace_id})
        self._not_before = self._store.now() + (_REST_UNDER_LOAD if under_load else _REST)
        return self._not_before if free else None


def is_behind(reader: Reader, workspace_id: str) -> bool:
    return reader.one(select(search_backlog.c.id).where(_here).limit(1), workspace=workspace_id) is not None


def _index_slice(tx: Tx) -> None:
    taken, due = [], dict[str, str]()
    for row in tx.all(_NEWEST, workspace=tx.workspace_id):
        if len(due) >= _ROWS_PER_SLICE:
            break
        taken.append(row)
        due |= dict.fromkeys(row.source_ids.split(), row.source)
    done = _index(tx, due)
    left = {row.id: [it for it in row.source_ids.split() if it not in done] for row in taken}
    tx.send(_DONE, workspace=tx.workspace_id, ids=[row_id for row_id, ids in left.items() if not ids])
    rests = [(row_id, " ".join(ids)) for row_id, ids in left.items() if ids]
    tx.update(search_backlog, [{"workspace_id": tx.workspace_id, "id": it, "source_ids": ids} for it, ids in rests])


def _index(tx: Tx, due: dict[str, str]) -> set[str]:
    """Indexes as many rows as fit in a slice, and returns their ids. `due` has each row's source by its id."""
    done: set[str] = set()
    room = _LENGTH_PER_SLICE
    for source in dict.fromkeys(due.values()):
        ids = [row_id for row_id, its_source in due.items() if its_source == source][:_ROWS_PER_SLICE]
        terms: dict[str, set[str]] = {}
        reached: list[str] = []
        # The reads start with one row and double, since a single long text can fill the slice.
        while room > 0 and (part := ids[len(reached) :][: min(len(reached) + 1, _ROWS_READ_AT_ONCE)]):
            documents = {it.row.id: it for it in read_documents(tx, tx.workspace_id, source, part)}
            for row_id in part:
                if room <= 0:
                    break
                reached.append(row_id)
                if document := documents.get(row_id):
                    room -= len(document.text)
                    pieces = [*pieces_of(document.text), *shelf_pieces(document.shelves)]
                    terms[row_id] = terms_of(tx.workspace_id, pieces)
        unindex(tx, reached)
        add_documents(tx, source, terms)
        done.update(reached)
    return done
