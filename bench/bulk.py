"""How long each bulk write holds its workspace's lock at a time."""

import asyncio
import gc
import statistics
import time
from unittest.mock import patch

from bench.installation import Installation
from bench.report import heading, row
from tests.support.backlogs import Backlogs
from wakeline.common.clock import DAY
from wakeline.common.settings import Settings
from wakeline.pipeline.inbound.binding_removal import delete_binding
from wakeline.server.database import open_store
from wakeline.server.ops.agent_removal import remove_agent
from wakeline.server.ops.offboarding import remove_member
from wakeline.server.ops.retention import Retention
from wakeline.store.writer import Writer
from wakeline.workspace.board.projects import delete_project
from wakeline.workspace.identity.users import add_user
from wakeline.workspace.notifications.inbox import read_all
from wakeline.workspace.sessions.connections import Client, disconnect, register

ROWS = 100_000


async def timed(busy: Backlogs, work) -> str:
    """Every transaction from BEGIN to the end of COMMIT."""
    holds, processor, commit = [], [], Writer._commit

    def timed_commit(*arguments):
        started, used = time.perf_counter(), time.thread_time()
        try:
            return commit(*arguments)
        finally:
            holds.append((time.perf_counter() - started) * 1000)
            processor.append((time.thread_time() - used) * 1000)

    gc.freeze()
    with patch.object(Writer, "_commit", timed_commit):
        await work()
        await busy.finish()
    return f"{statistics.median(holds):.0f} / {max(holds):.0f} / {max(processor):.0f} ({len(holds):,})"


async def measure(installation: Installation) -> dict[str, str]:
    async with open_store(Settings(**installation.settings)) as store:
        busy = await Backlogs.start(store)
        caller = busy.caller
        agent_id = (await busy.add_agent("first", ROWS)).agent_id
        await busy.add_agent("second", ROWS // 3)
        project_id, _ = await busy.add_project(ROWS)
        await busy.add_unread(ROWS)
        member = await busy.write(add_user, "Member", "member")

        async def come_and_go():
            client = Client("bench", "host", "/", "now")
            connected_at = await busy.write(register, agent_id, client)
            await busy.write(disconnect, agent_id, client.connection_id(agent_id), connected_at)

        async def sweep():
            async for _ in Retention(store).sweep(store.now() + 400 * DAY):
                pass

        works = {
            "A daemon comes and goes, with 100,000 sessions waiting": come_and_go,
            "Remove a user, among 133,000 turns and schedules": lambda: busy.write(remove_member, member.id),
            "Delete a binding with 100,000 rows": lambda: delete_binding(store, caller.workspace_id, "second", "chat"),
            "Remove an agent with 300,000 rows": lambda: busy.write(remove_agent, "first"),
            "Delete a project with 200,000 rows": lambda: busy.write(delete_project, caller, project_id),
            "Mark 100,000 notifications read": lambda: read_all(store, caller),
            "Retention removes what is left": sweep,
        }
        return {name: await timed(busy, work) for name, work in works.items()}


def bulk_writes(postgres, _rounds):
    columns = {}
    for engine, server in (("SQLite", None), ("PostgreSQL", postgres)):
        with Installation(server) as installation:
            columns[engine] = asyncio.run(measure(installation))
    heading("ms that the lock is held: median / longest / most processor time (transactions)", "Work", *columns)
    for name in columns["SQLite"]:
        row(name, *(figures[name] for figures in columns.values()))
