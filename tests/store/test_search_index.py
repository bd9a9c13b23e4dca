from wakeline.common.ids import ordered_id
from wakeline.store.search_index import END, add_documents, match
from wakeline.workspace.identity.workspaces import NO_WORKSPACE


async def test_rows_whose_ids_have_the_same_stamp_are_all_found(store):
    ids = [ordered_id(stamp) for stamp in [7] * 12 + [8]]
    for part in (ids[:5], ids[5:]):
        await store.write(NO_WORKSPACE, add_documents, "entries", {it: ["word", "shelf"] for it in part})
    found = await store.read(match, ["word"], ["shelf", "other"], END, 100)
    assert sorted(row.source_id for row in found) == sorted(ids)
