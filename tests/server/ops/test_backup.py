"""Backing up, restoring and moving, through the real commands."""

import asyncio

import pytest

from tests.fakes.telegram import FakeTelegram
from tests.server.console.visitors import Visitor
from tests.server.ops.support import METRICS_TOKEN, add_task, contents, fill, next_event, scrape, set_up
from tests.support.api import direct_message, message
from tests.support.processes import cli
from tests.support.search import found, indexed
from tests.support.waiting import until
from tests.support.worker import connect, texts
from wakeline.common.settings import Settings
from wakeline.errors import Refusal
from wakeline.pipeline.outbox.provider_calls import DUPLICATE_LABEL
from wakeline.server.lifecycle import run_server
from wakeline.server.ops.backup import back_up, move_to_postgres, restore
from wakeline.server.ops.recovery import HELD, resume
from wakeline.store.dialects import Sqlite
from wakeline.store.store import open_database

pytestmark = pytest.mark.settings(metrics_token=METRICS_TOKEN)


@pytest.fixture
def empty_database(new_database):
    return new_database()


@pytest.fixture
def elsewhere(options, engine, tmp_path, request):
    """The settings of a new machine with the same engine, which has not got the secret key."""
    database_url = request.getfixturevalue("empty_database") if engine == "postgres" else None
    return options | {"data": tmp_path / "new", "database_url": database_url}


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "my backup #1.db"


@pytest.fixture
async def telegram():
    async with FakeTelegram("webhook") as fake:
        yield fake


async def succeed(*arguments, **settings):
    finished = await cli(*arguments, **settings)
    assert finished.status == 0, finished.err
    return finished.out


async def in_thread(operation, options, *arguments):
    return await asyncio.to_thread(operation, Settings(**options), *arguments)


async def test_a_restore_resets_cursors_doubts_replies_and_holds_turns(telegram, options, elsewhere, backup, http):
    async with run_server(Settings(**options)) as old:
        admin, agent = await set_up(old, http)
        await admin.bind("telegram", "bot", config=telegram.config(), sender_policy="anyone")
        async with connect(agent) as worker, admin.stream("/api/events") as stream:
            telegram.retry_after_s = 3600
            telegram.faults.append("rate_limit")
            await telegram.say("Write a lot")
            await worker.answer("word " * 1000)
            await until(lambda: not telegram.faults)
            await admin.signal(direct_message("running"))
            running = await worker.claim()
            await admin.signal(direct_message("pending", channel="c2"))

            await succeed("backup", backup, **options)
            assert backup.stat().st_mode & 0o777 == 0o600
            await add_task(admin, "Too late")
            last_seen = await next_event(stream)

    report = await succeed("restore", backup, **elsewhere)
    assert "of unknown outcome: 1\n" in report
    assert "now held: 2\n" in report
    async with run_server(Settings(**elsewhere)) as new:
        admin, agent = admin.at(new.url), agent.at(new.url)
        parts = await telegram.wait_for_delivered(2)
        assert [part.text.startswith(DUPLICATE_LABEL) for part in parts] == [True, True]
        assert (await admin.get("/api/projects"))["projects"] == []
        # The new log must not grow back into numbers that clients have seen.
        for _ in range(int(last_seen.id)):
            await add_task(admin)
        async with admin.stream("/api/events", lastEventId=last_seen.id) as stream:
            assert (await next_event(stream)).event == "reset"

        async with connect(agent) as worker:
            assert await worker.pending() == []
            assert (await worker.heartbeat())["stop"] == [running["turn"]["uuid"]]
            assert (await worker.advance(running["ids"], "ended", reply={"text": "stale"})).status == 409
            assert (await worker.advance(worker.ids(running["ids"]), "running")).status == 409
            assert (await admin.turn(running["turn"]["uuid"]))["reason"] == HELD
            assert (await scrape(admin))["held_sessions"] == 2

            assert await succeed("resume", **elsewhere) == "Turns resumed: 2\n"
            wake = await worker.stream.data(command="deliver_turn")
            assert wake["attempt"] > new.services.settings.turn_attempts
            ran = [await worker.answer() for _ in range(2)]
        assert sorted(map(texts, ran)) == [["pending"], ["running"]]
        assert all("restored from a backup" in claimed["prompt"] for claimed in ran)


async def test_a_backup_under_load_is_one_snapshot(admin, agent, options, elsewhere, backup):
    backing_up = None
    for number in range(100_000):
        await asyncio.gather(*(admin.signal(message()) for _ in range(20)))
        if number == 30:
            backing_up = asyncio.create_task(in_thread(back_up, options, backup))
        if backing_up and backing_up.done():
            break
    await backing_up
    recovered = await in_thread(restore, elsewhere, backup)
    rows = contents(open_database(Settings(**elsewhere)))
    assert {len(rows[name]) for name in ("receipts", "entries", "turns", "sessions")} == {recovered.held_turns}
    assert rows["agents"][0].pending_turns == recovered.held_turns > 600
    assert "backup_secret_key" not in dict(rows["installation"])


@pytest.mark.sqlite_only
async def test_an_overdue_schedule_is_held_and_held_turns_can_be_cancelled(options, elsewhere, backup, http):
    async with run_server(Settings(**options)) as old:
        admin, _ = await set_up(old, http)
        await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Pay", "in_s": 2})
        await in_thread(back_up, options, backup)
        await until(lambda: "turns" in contents(old.services.store.database))
    assert (await in_thread(restore, elsewhere, backup)).held_turns == 1
    async with run_server(Settings(**elsewhere)) as new:
        assert [await resume(new.services.store, cancel=True) for _ in range(2)] == [1, 0]
        assert [turn["status"] for turn in (await admin.at(new.url).get("/api/v1/turns"))["turns"]] == ["cancelled"]


async def test_nothing_is_overwritten(server, admin, options, elsewhere, backup):
    await in_thread(back_up, options, backup)
    whole = backup.read_bytes()
    await add_task(admin)
    with pytest.raises(Refusal, match="exists; name a new file"):
        await in_thread(back_up, options, backup)
    with pytest.raises(Refusal, match=r"Restore into an empty folder|already in use"):
        await in_thread(restore, options, backup)
    with pytest.raises(Refusal, match="another secret key"):
        await in_thread(restore, elsewhere | {"secret_key": "x" * 40}, backup)
    assert backup.read_bytes() == whole
    assert len((await admin.get("/api/projects"))["projects"]) == 1


@pytest.mark.sqlite_only
async def test_bad_input_is_named_and_leaves_nothing_behind(server, options, elsewhere, backup, tmp_path):
    for settings, target, cause in [
        (elsewhere, backup, "There is no database"),
        (options, tmp_path / "absent" / "backup.db", "Cannot write to"),
        (options | {"secret_key": "x" * 40}, backup, "another secret key"),
    ]:
        with pytest.raises(Refusal, match=cause):
            await in_thread(back_up, settings, target)
    await in_thread(back_up, options, backup)
    whole = backup.read_bytes()
    for damaged in (b"", b"not a database", whole[: len(whole) // 2], (options["data"] / "wakeline.db").read_bytes()):
        backup.write_bytes(damaged)
        with pytest.raises(Refusal, match="is not a whole Wakeline backup"):
            await in_thread(restore, elsewhere, backup)
    assert list(elsewhere["data"].iterdir()) == []


@pytest.mark.sqlite_only
async def test_an_installation_moves_to_postgres_whole(options, empty_database, http):
    moved = options | {"database_url": empty_database}
    async with run_server(Settings(**options)) as old:
        admin, agent = await set_up(old, http)
        await fill(admin, agent)
        door = await admin.bind("webhook", "door", config={"auth": "bearer", "secret": "a made-up secret"})
        await indexed(old)
        fact = direct_message("waiting")
        await admin.signal(fact)
        async with admin.stream("/api/events") as stream:
            cursor = [await stream.frame() for _ in range(2)][-1].id
        task = await add_task(admin)
        assert "A server is already running" in (await cli("move-to-postgres", **moved)).err
    before = contents(old.services.store.database)

    assert f"Moved {sum(map(len, before.values()))} rows" in await succeed("move-to-postgres", **moved)
    assert contents(open_database(Settings(**moved))) == before
    assert not (options["data"] / "wakeline.db").exists()
    assert contents(Sqlite(options["data"] / "moved-to-postgres.db")) == before
    async with run_server(Settings(**moved)) as new, connect(agent.at(new.url)) as worker:
        admin = admin.at(new.url)
        assert (await admin.signal(fact))["status"] == "duplicate"
        assert texts(await worker.answer()) == ["waiting"]
        await indexed(new)
        assert [await found(Visitor.with_key(admin), it) for it in ("東京", "waiting")] == [["東京 😀"], ["waiting"]]
        async with admin.stream("/api/events", lastEventId=cursor) as stream:
            assert (await stream.data())["entityUuid"] == task["uuid"]
        path = door["webhook_urls"]["events"].removeprefix(old.url)
        assert (await admin.with_key("a made-up secret").call("POST", path, {})).status < 300


@pytest.mark.postgres_only
async def test_a_move_into_a_database_in_use_changes_neither(server, options, tmp_path):
    small = options | {"data": tmp_path / "small"}
    async with run_server(Settings(**small | {"database_url": None})):
        pass
    with pytest.raises(Refusal, match="already in use"):
        await in_thread(move_to_postgres, small)
    assert (small["data"] / "wakeline.db").exists()
