"""A transaction that keeps workspaces' locks, as that of a frozen instance does."""

import asyncio
from contextlib import contextmanager

import pytest
from sqlalchemy import select, update

from tests.support.api import direct_message
from tests.support.waiting import until
from tests.support.worker import connect
from wakeline.store.schema.identity import workspaces

pytestmark = pytest.mark.postgres_only


@contextmanager
def locked(store, workspace_ids):
    with store.database.engine.connect() as connection:
        connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
        connection.exec_driver_sql("BEGIN")
        connection.execute(select(workspaces).where(workspaces.c.id.in_(workspace_ids)).with_for_update())
        yield


def append_to_name(tx, letter):
    tx.run(update(workspaces).where(workspaces.c.id == tx.workspace_id).values(name=workspaces.c.name + letter))
    if letter == "!":
        raise ValueError("fails after writing")


async def names(store):
    return dict(await store.read(lambda reader: reader.all(select(workspaces.c.id, workspaces.c.name))))


async def test_only_the_locked_workspaces_wait_and_each_keeps_its_order(server, new_workspace):
    store = server.services.store
    for _ in range(7):
        await new_workspace()
    before = await names(store)
    free, *held = before
    with locked(store, held):
        waiting = []
        for letters in ("ab", "c!d", "e"):
            waiting += [store.write(it, append_to_name, letter) for it in held for letter in letters]
            await asyncio.gather(*(store.write(free, append_to_name, it) for it in letters), return_exceptions=True)
        assert not any(write.done() for write in waiting)
        await until(lambda: set(store.stuck_workspaces()) == set(held))
    results = await asyncio.gather(*waiting, return_exceptions=True)
    assert sum(isinstance(result, ValueError) for result in results) == len(held)
    assert await names(store) == {workspace_id: name + "abcde" for workspace_id, name in before.items()}
    assert store.stuck_workspaces() == []


async def test_background_work_goes_on_in_the_other_workspaces(server, admin, agent, new_workspace):
    store = server.services.store
    [frozen] = await names(store)
    other = await new_workspace()
    other_agent = await other.add_agent()
    await other.bind()
    reminder = {"agent_uid": "agent", "prompt": "Report", "in_s": 0.5}
    async with connect(other_agent) as worker:
        await admin.post("/api/v1/schedules", reminder)
        with locked(store, [frozen]):
            await until(store.stuck_workspaces)
            await other.post("/api/v1/schedules", reminder | {"in_s": 0})
            await worker.answer()
            await other.signal(direct_message())
            await worker.answer("An answer")
            await other.outbox(1)
            assert store.stuck_workspaces() == [frozen]
    await until(lambda: has_turns(admin))


async def has_turns(admin):
    return (await admin.get("/api/v1/turns"))["turns"]
