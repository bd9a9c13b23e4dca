import tracemalloc

from sqlalchemy import select

from tests.support.backlogs import Backlogs
from wakeline.common.ids import ordered_id
from wakeline.store.schema.board import comments
from wakeline.store.schema.mirror import entries
from wakeline.store.search_index import END, add_documents, index_later, match
from wakeline.workspace.identity.workspaces import NO_WORKSPACE
from wakeline.workspace.search.indexer import Indexer


async def test_rows_whose_ids_have_the_same_stamp_are_all_found(store):
    ids = [ordered_id(stamp) for stamp in [7] * 12 + [8]]
    for part in (ids[:5], ids[5:]):
        await store.write(NO_WORKSPACE, add_documents, "entries", {it: ["word", "shelf"] for it in part})
    found = await store.read(match, ["word"], ["shelf", "other"], END, 100)
    assert sorted(row.source_id for row in found) == sorted(ids)


async def test_indexing_rests_only_while_requests_arrive(store):
    busy = await Backlogs.start(store)
    await busy.write(index_later, entries, [ordered_id(stamp) for stamp in range(1000)])
    store.now, requests = lambda: 0, iter([0, 1, 1])
    indexer, rests = Indexer(store, lambda: next(requests)), []
    for _ in range(3):
        rests.append(await indexer.run_once(1000))
    assert rests == [2, 500, 2]


async def test_a_slice_does_not_load_long_texts_that_it_has_no_room_for(store):
    busy = await Backlogs.start(store)
    await busy.add_rows("comments", 25, target_type="task", target_id="task", content="x" * 900_000)
    rows = await store.read(lambda reader: reader.all(select(comments.c.id)))
    await busy.write(index_later, comments, [row.id for row in rows])
    tracemalloc.start()
    try:
        await Indexer(store).run_once(store.now())
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert await busy.count("search_documents", source="comments") == 1
