"""A page of a list ends at 4 MiB, and its cursor leads to the rest."""

import json
import tracemalloc

import pytest

from tests.support.api import direct_message
from tests.support.processes import cli
from tests.support.search import indexed
from wakeline.store import paging


async def pages(client, path, name, cursor_name="next_cursor"):
    found, cursor = [], ""
    while cursor is not None:
        page = await client.get(path, limit=500, cursor=cursor)
        found.append(page[name])
        cursor = page[cursor_name]
    return found


async def test_entries_come_in_pages_of_4_mib_and_the_rest_is_not_loaded(server, admin, agent):
    sent = [f"{number:02}" + "x" * 900_000 for number in range(30)]
    for text in sent:
        await admin.signal(direct_message(text))
    path = f"/api/v1/channels/{(await admin.get('/api/v1/channels'))['channels'][0]['uuid']}/entries"
    found = await pages(admin, path, "entries")
    assert [len(page) for page in found] == [4] * 7 + [2]
    assert [entry["text"] for page in found for entry in page] == sent[::-1]

    await indexed(server)  # The indexer's memory would be counted too.
    tracemalloc.start()
    try:
        await admin.get(path, limit=500)
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


async def test_bytes_count_rather_than_characters(admin):
    project = await admin.post("/api/projects", {"name": "Big"})
    path = f"/api/projects/{project['uuid']}/documents"
    for number in range(6):
        body = json.dumps({"title": str(number), "content": "語" * 300_000}, ensure_ascii=False)
        assert (await admin.call("POST", path, data=body)).status == 200
    found = await pages(admin, path, "documents", "nextCursor")
    assert [[it["title"] for it in page] for page in found] == [["5", "4", "3", "2"], ["1", "0"]]


async def test_a_row_larger_than_a_page_has_one_to_itself(admin, worker, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGE_BYTES", 1)
    for number in range(3):
        await admin.signal(direct_message(f"Message {number}"))
    for path, name in [("/api/v1/turns", "turns"), ("/api/v1/trace", "facts")]:
        assert [len(page) for page in await pages(admin, path, name)] == [1, 1, 1]

    in_turn, seen, before = admin.with_key((await worker.claim())["turnToken"]), [], ""
    while entries := (await in_turn.get("/api/v1/turn/conversation", before=before))["entries"]:
        seen.append([entry["text"] for entry in entries])
        before = entries[0]["uuid"]
    assert seen == [["Message 2"], ["Message 1"], ["Message 0"]]


@pytest.mark.sqlite_only
async def test_the_cli_follows_short_pages(admin, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGE_BYTES", 1)
    for uid in "abc":
        await admin.add_agent(uid)
    listed = await cli("agent", "list", "--json", url=admin.url, api_key=admin.key)
    assert sorted(agent["uid"] for agent in json.loads(listed.out)) == ["a", "b", "c"]


async def test_what_a_turn_sent_is_paged(admin, worker, monkeypatch):
    monkeypatch.setattr("wakeline.pipeline.turns.views._MAX_OUTBOX_ROWS", 2)
    await admin.bind()
    path = f"/api/v1/turns/{(await admin.signal(direct_message()))['turn_uuid']}"
    claimed = await worker.claim()
    for text in ("one", "two"):
        await admin.with_key(claimed["turnToken"]).post("/api/v1/turn/messages", {"text": text})
    await worker.finish(claimed, "three")
    latest = (await admin.get(path))["turn"]
    earlier = (await admin.get(path, outbox_cursor=latest["outbox_cursor"]))["turn"]
    assert [[row["text"] for row in turn["outbox"]] for turn in (earlier, latest)] == [["one"], ["two", "three"]]
    assert earlier["outbox_cursor"] is None
