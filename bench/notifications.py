"""What listing and counting notifications cost as one recipient's inbox grows.

The inbox is laid out against the queries: the newest third is archived, the middle third is read, the oldest is
unread, and only its very oldest rows are of the project that the filters ask for.
"""

import asyncio
import statistics
import time

from bench.installation import Installation
from bench.report import heading, row
from wakeline.common.settings import Settings
from wakeline.server.database import open_store
from wakeline.store.schema.notifications import inboxes, notifications
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id
from wakeline.workspace.notifications import inbox
from wakeline.workspace.notifications.inbox import Selection
from wakeline.workspace.notifications.records import Inbox, NotificationRow

BATCH = 10_000
RARE_ROWS = 100
REPEATS = 300
SELECTIONS = {
    "list": Selection(),
    "list unread": Selection("unread"),
    "list one project": Selection(project_id="rare"),
    "list unread of one project": Selection("unread", "rare"),
}


def add_rows(tx: Tx, caller: Caller, numbers: range, size: int) -> None:
    rows = [
        NotificationRow(
            id=tx.new_id(),
            workspace_id=tx.workspace_id,
            recipient_type="user",
            recipient_id=caller.id,
            project_id="rare" if number < RARE_ROWS else "common",
            project_name="Launch",
            entity_type="task",
            entity_id=str(number),
            entity_title=f"Task {number}",
            action="comment_added",
            message="Sam commented on the task",
            actor_type="system",
            actor_id=None,
            actor_name="Sam",
            created_at=tx.now,
            read_at=tx.now if number >= size // 3 else None,
            archived_at=tx.now if number >= size * 2 // 3 else None,
        )
        for number in numbers
    ]
    tx.insert(notifications, rows)
    tx.upsert(inboxes, [Inbox(caller.id, tx.workspace_id, size // 3)])


async def fill(store: Store, size: int) -> Caller:
    admin = await store.write(new_workspace_id(), create_workspace, "Benchmark")
    caller = Caller(workspace_id=admin.workspace_id, type="user", id=admin.user_id, name=admin.name)
    for start in range(0, size, BATCH):
        await store.write(caller.workspace_id, add_rows, caller, range(start, min(start + BATCH, size)), size)
    return caller


async def median_ms(store: Store, *call) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        await store.read(*call)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


async def measure(installation: Installation, size: int) -> dict[str, float]:
    async with open_store(Settings(**installation.settings)) as store:
        caller, figures = await fill(store, size), {}
        for name, selection in SELECTIONS.items():
            listing = await store.read(inbox.list_notifications, caller, selection)
            assert (len(listing.notifications), listing.unread_count) == (50, size // 3)
            figures[name] = await median_ms(store, inbox.list_notifications, caller, selection)
        figures["unread count"] = await median_ms(store, inbox.unread_count, caller)
        started = time.perf_counter()
        await inbox.read_all(store, caller)
        return figures | {"mark the unread third as read, once": (time.perf_counter() - started) * 1000}


def inbox_costs(postgres, _rounds):
    columns = {}
    for engine, server in (("SQLite", None), ("PostgreSQL", postgres)):
        for size in (1_000, 1_000_000):
            with Installation(server) as installation:
                columns[f"{engine}, {size:,}"] = asyncio.run(measure(installation, size))
    heading(f"ms for one inbox, without HTTP; medians of {REPEATS} calls", "Work", *columns)
    for name in next(iter(columns.values())):
        row(name, *(figures[name] for figures in columns.values()))
