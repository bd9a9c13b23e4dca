"""What the writer promises its callers, however it batches."""

import asyncio
import threading

import pytest
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from wakeline.common.settings import Settings
from wakeline.errors import Conflict, Unavailable
from wakeline.server.database import open_store
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import installation
from wakeline.store.store import Store
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id


@pytest.fixture
async def workspace(store):
    return (await store.write(new_workspace_id(), create_workspace, "Test")).workspace_id


@pytest.fixture
def commits(store, workspace):
    heard = []
    store.listen(heard.append)
    return heard


def put(tx, name):
    tx.insert(installation, [{"name": name, "value": name}])
    tx.emit("everyone", name)
    return name


def names(reader):
    return {row.name for row in reader.all(select(installation))}


def logged(reader):
    return reader.all(select(events.c.seq, events.c.data).where(events.c.audience == "everyone").order_by(events.c.seq))


def consecutive(numbers):
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def refuse_at_once(tx):
    raise Conflict("no")


def refuse_after_writing(tx):
    put(tx, "undone")
    raise Conflict("no")


def crash_after_writing(tx):
    put(tx, "undone")
    raise ZeroDivisionError


def break_a_constraint(tx):
    put(tx, "undone")
    tx.run(installation.insert().values(name="undone", value=""))


def break_a_constraint_in_bulk(tx):
    put(tx, "undone")
    put(tx, "undone")


async def test_what_waits_together_commits_together_and_in_order(store, workspace, commits):
    wanted = [str(number) for number in range(100)]
    assert await asyncio.gather(*(store.write(workspace, put, name) for name in wanted)) == wanted
    assert len(commits) == 2
    assert [row.data for row in await store.read(logged)] == [f'"{name}"' for name in wanted]


async def test_a_stuck_batch_does_not_keep_the_one_before_it_from_being_answered(store, workspace):
    released = threading.Event()
    first = [store.write(workspace, put, str(number)) for number in range(50)]
    stuck = [store.write(workspace, lambda tx: released.wait(30)) for _ in range(50)]
    await asyncio.gather(*first)
    released.set()
    assert all(await asyncio.gather(*stuck))


async def test_a_batched_operation_gets_its_items_at_once_and_answers_each(store, workspace):
    batches = []

    def halve(tx, numbers):
        batches.append(numbers)
        return [Conflict("odd") if number % 2 else number // 2 for number in numbers]

    first, odd, last = await asyncio.gather(
        *(store.write_batched(workspace, halve, number) for number in (2, 3, 4)), return_exceptions=True
    )
    assert (first, odd.message, last, batches) == (1, "odd", 2, [[2, 3, 4]])


@pytest.mark.parametrize(
    ("failing", "error"),
    [
        (refuse_at_once, Conflict),
        (refuse_after_writing, Conflict),
        (crash_after_writing, ZeroDivisionError),
        (break_a_constraint, DBAPIError),
        (break_a_constraint_in_bulk, Exception),
    ],
)
async def test_one_failure_fails_no_other_and_leaves_nothing(store, workspace, commits, failing, error):
    good, bad = [], []
    for number in range(12):
        good.append(store.write(workspace, put, str(number)))
        if number % 5 == 0:
            bad.append(store.write(workspace, failing))
    failures = await asyncio.gather(*bad, return_exceptions=True)
    assert all(isinstance(it, error) and not isinstance(it, Unavailable) for it in failures), failures
    assert set(await asyncio.gather(*good)) == await store.read(names)
    rows = await store.read(logged)
    assert [row.data for row in rows] == [f'"{number}"' for number in range(12)]
    assert consecutive([row.seq for row in rows])
    assert [(event.seq, event.data) for commit in commits for event in commit.events] == [tuple(row) for row in rows]


async def test_nothing_is_seen_or_answered_before_the_commit(store, workspace, commits):
    written, go_on = threading.Event(), threading.Event()

    def slow(tx):
        put(tx, "second")
        names(tx)
        written.set()
        go_on.wait(60)

    first, second = store.write(workspace, put, "first"), store.write(workspace, slow)
    await asyncio.to_thread(written.wait, 60)
    during = (first.done(), list(commits), await store.read(names))
    go_on.set()
    await first
    assert during == (False, [], set())
    assert await store.read(names) == {"first", "second"}
    await second


async def test_neither_a_caller_that_leaves_nor_a_broken_listener_harms_the_rest(store, workspace):
    heard = []
    store.listen(lambda commit: 1 / 0)
    store.listen(heard.append)
    store.write(workspace, put, "abandoned").cancel()
    assert await store.write(workspace, put, "kept") == "kept"
    assert heard


async def test_a_config_that_was_rolled_back_is_not_remembered(store, workspace):
    def change_and_fail(tx):
        put(tx, "undone")
        tx.config_changed()
        assert tx.cached(names) == {"undone"}
        raise Conflict("no")

    with pytest.raises(Conflict):
        await store.write(workspace, change_and_fail)
    assert await store.write(workspace, lambda tx: tx.cached(names)) == set()


async def test_ids_keep_their_order_when_the_clock_goes_back(store, workspace):
    earlier = await store.write(workspace, lambda tx: put(tx, tx.new_id()))
    behind = Store(store.database, store.settings, lambda: store.now() - 3_600_000)
    later = await behind.write(workspace, lambda tx: put(tx, tx.new_id()))
    await behind.close()
    assert earlier < later


@pytest.mark.sqlite_only
@pytest.mark.settings(max_waiting_writes=3)
async def test_too_many_waiting_writes_are_refused_at_once(store, workspace):
    waiting = [store.write(workspace, put, name) for name in "abc"]
    with pytest.raises(Unavailable, match="WAKELINE_MAX_WAITING_WRITES"):
        store.write(workspace, put, "d")
    await asyncio.gather(*waiting)
    assert await store.write(workspace, put, "d") == "d"


async def test_closing_commits_what_waits(store, workspace, options):
    async with open_store(Settings(**options)) as other:
        other.write(workspace, put, "last")
    assert await store.read(names) == {"last"}


async def test_two_instances_number_events_without_gaps_and_see_each_others_config(store, workspace, options):
    async def write_many(instance, prefix):
        for number in range(30):
            await instance.write(workspace, put, f"{prefix}{number}")

    async with open_store(Settings(**options)) as other:
        assert await other.write(workspace, lambda tx: tx.cached(names)) == set()
        await asyncio.gather(write_many(store, "a"), write_many(other, "b"))
        await store.write(workspace, lambda tx: tx.config_changed())
        assert len(await other.write(workspace, lambda tx: tx.cached(names))) == 60
    numbers = [row.seq for row in await store.read(logged)]
    assert len(numbers) == 60 and consecutive(numbers)


async def test_every_way_of_writing_keeps_text_as_it_is(store, workspace):
    texts = ["", "null", "123", '{"a": [1]}', "'; --", "%s ? $1 :name", "\\u0000 \\", "東京 😀\r\n\t\x7f\ufeff"]
    given = dict(enumerate([*texts, "a\x00b\ud83dc"]))

    def write(tx):
        tx.insert(installation, [{"name": f"bulk {number}", "value": text} for number, text in given.items()])
        for number, text in given.items():
            tx.run(installation.insert().values(name=f"single {number}", value=text))

    await store.write(workspace, write)
    stored = dict(await store.read(lambda reader: reader.all(select(installation))))
    for way in ("bulk", "single"):
        assert [stored[f"{way} {number}"] for number in given] == [*texts, "a\ufffdb\ufffdc"]
