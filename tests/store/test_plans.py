"""PostgreSQL plans a query once for all values, and its statistics say that every row has the common one."""

import asyncio

import pytest
from sqlalchemy import text

from tests.support.api import direct_message
from wakeline.pipeline.inbound.trace import TraceFilter, list_receipts
from wakeline.pipeline.turns.views import list_turns
from wakeline.store.paging import Paging
from wakeline.workspace.mirror.views import list_entries

pytestmark = pytest.mark.postgres_only

FETCHED = text("SELECT sum(idx_tup_fetch + seq_tup_read) FROM pg_stat_xact_user_tables")


async def test_looking_for_a_rare_value_reads_few_rows(server, admin, agent, new_workspace):
    await admin.add_agent("idle")
    await admin.signal(direct_message(channel="quiet"))
    quiet = (await admin.get("/api/v1/channels"))["channels"][0]["uuid"]
    await asyncio.gather(*(admin.signal(direct_message(channel="busy")) for _ in range(600)))
    store, here, empty = server.services.store, admin.workspace_id, (await new_workspace()).workspace_id
    with store.database.engine.connect() as connection:
        connection.exec_driver_sql("ANALYZE")

    def rows_read(reader, read, *arguments):
        before = reader.scalar(FETCHED)
        read(reader, *arguments, Paging())
        return reader.scalar(FETCHED) - before

    reads = {
        "a rare outcome": (list_receipts, here, TraceFilter(status="filtered")),
        "a rare status": (list_turns, here, None, "dead"),
        "an agent's rare outcome": (list_receipts, here, TraceFilter("agent", status="filtered")),
        "an agent's rare status": (list_turns, here, "agent", "dead"),
        "a quiet agent's common status": (list_turns, here, "idle", "pending"),
        "a quiet channel": (list_entries, here, quiet),
        "a quiet workspace": (list_turns, empty, None, None),
    }
    counts = {name: await store.read(rows_read, *read) for name, read in reads.items()}
    assert {name: count for name, count in counts.items() if count > 10} == {}
