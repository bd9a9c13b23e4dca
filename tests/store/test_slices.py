"""Bulk writes: at once to see, bounded in each transaction, and finished after a crash."""

import asyncio
from itertools import pairwise

import pytest
from sqlalchemy import Text, func, select, type_coerce

from tests.support.api import about, message
from tests.support.backlogs import Backlogs
from tests.support.waiting import until
from wakeline.common.settings import Settings
from wakeline.pipeline.inbound.binding_removal import delete_binding
from wakeline.pipeline.inbound.commands import Command, parse
from wakeline.server.lifecycle import run_server
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.store.paging import Paging
from wakeline.store.schema.mirror import entries
from wakeline.store.slices import BulkWrites
from wakeline.workspace.bindings.deferred import drop_deferred_events, retry_deferred_events
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.board import projects, queries
from wakeline.workspace.board.records import find_item
from wakeline.workspace.identity.agents import find_agent
from wakeline.workspace.notifications import inbox

SIZE = 650
REASONS = {"agent": "Its agent was removed", "binding": "Its binding was deleted"}


@pytest.fixture
async def busy(store):
    return await Backlogs.start(store)


@pytest.mark.parametrize("removed", ["agent", "binding"])
async def test_removal_shows_at_once_and_clears_only_its_own_work_a_slice_at_a_time(store, busy, removed):
    await busy.add_agent("spared", SIZE)
    await busy.add_agent("leaving", SIZE)

    async def unfinished():
        tables = {"turns": "pending", "outbox": "pending", "schedules": "paused", "senders": "approved"}
        return sum([await busy.count(table, status=status) for table, status in tables.items()])

    left = [await unfinished()]
    if removed == "agent":
        await busy.write(remove_agent, "leaving")
        assert await busy.write(find_agent, busy.caller.workspace_id, "leaving") is None
    else:
        await delete_binding(store, busy.caller.workspace_id, "leaving", "chat")
    assert [it.agent_uid for it in (await busy.write(routing_of)).by_id.values()] == ["spared"]
    left.append(await unfinished())
    # A new pass for each slice, as after a restart: all that it needs is stored.
    while await BulkWrites(store).run_once(store.now()):
        left.append(await unfinished())
    assert max(before - after for before, after in pairwise(left)) <= 100
    assert left[-1] == left[0] / 2
    assert await busy.count("turns", status="cancelled", reason=REASONS[removed]) == SIZE
    assert await busy.count("outbox", status="failed") == SIZE
    assert await busy.count("bulk_writes") == 0


@pytest.mark.sqlite_only
async def test_a_deleted_bindings_turn_cannot_start_before_its_slice_comes(server, admin, worker, monkeypatch):
    monkeypatch.setattr("wakeline.store.slices._advance", lambda *_: 0)
    await admin.signal(message())
    [offer] = await until(worker.pending)
    await admin.delete("/api/v1/agents/agent/signal-bindings/chat")
    assert (await worker.advance(worker.ids(offer), "running")).status == 409
    assert (await admin.turn(offer["turnUuid"]))["status"] == "cancelled"


async def test_a_deleted_projects_items_are_hidden_at_once_and_then_removed(store, busy):
    await busy.add_project(1)
    project_id, task_id = await busy.add_project(SIZE)
    await busy.write(projects.delete_project, busy.caller, project_id)
    assert await busy.count("items") > SIZE - 200
    assert await store.read(find_item, busy.caller.workspace_id, "task", task_id) is None
    assert len((await store.read(queries.list_assignments, busy.caller, Paging(50))).items) == 1
    await busy.finish()
    assert [await busy.count(table) for table in ("items", "comments", "bulk_writes")] == [1, 1, 0]


async def test_reading_an_inbox_is_finished_although_its_request_has_gone(store, busy):
    await busy.add_unread(SIZE)
    reading = asyncio.create_task(inbox.read_all(store, busy.caller))
    store.listen(lambda commit: reading.cancel())
    await asyncio.wait([reading])
    assert 0 < await store.read(inbox.unread_count, busy.caller) < SIZE
    await busy.finish()
    assert await store.read(inbox.unread_count, busy.caller) == await busy.count("notifications", read_at=None) == 0


@pytest.mark.sqlite_only
async def test_a_server_that_starts_finishes_what_another_began(store, busy, options):
    await busy.add_agent("leaving", SIZE)
    await busy.write(remove_agent, "leaving")
    assert await busy.count("bulk_writes") == 1

    async def finished():
        return not await busy.count("bulk_writes")

    async with run_server(Settings(**options)):
        await until(finished)
    assert await busy.count("turns", status="pending") == 0


@pytest.mark.parametrize("change", [drop_deferred_events, retry_deferred_events])
async def test_an_accounts_deferred_events_change_a_slice_at_a_time(busy, change):
    for config_id in ("its", "other"):
        await busy.add_rows("deferred_events", SIZE, config_id=config_id, tries=3)
    await busy.write(change, "its")
    assert 0 < await busy.count("deferred_events", config_id="its", tries=3) < SIZE
    await busy.finish()
    assert [await busy.count("deferred_events", config_id=it, tries=3) for it in ("its", "other")] == [0, SIZE]


@pytest.mark.sqlite_only
async def test_only_so_many_leading_mentions_are_searched_for_a_command(busy):
    binding = await busy.add_agent("agent", 0)
    assert parse("@a " * 100 + "/stop", binding) == Command("stop", "")
    assert parse("@a " * 101 + "/stop", binding) is None


async def test_the_copies_of_a_much_quoted_message_are_erased_a_slice_at_a_time(server, admin, agent, monkeypatch):
    await admin.bind()
    await admin.signal(message("the secret", id="source", addressed=False))
    quote = {"type": "quote", "text": "the secret"}
    await asyncio.gather(*(admin.signal(message(reply_to={"id": "source"}, content=[quote])) for _ in range(120)))

    async def copies():
        query = select(func.count()).where(type_coerce(entries.c.content, Text).contains("the secret"))
        return await server.services.store.read(lambda reader: reader.scalar(query))

    async def erased():
        return await copies() == 0

    assert await copies() == 120
    with monkeypatch.context() as patch:
        patch.setattr("wakeline.store.slices._do_slice", lambda *_: False)
        await admin.signal(about("entry_removed", "source"))
        assert await copies() == 20
    await until(erased)
