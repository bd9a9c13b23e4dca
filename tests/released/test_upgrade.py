"""What a release stored opens whole today, and its daemon works with today's gateway."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from sqlalchemy import MetaData, select

from tests.server.console.visitors import Visitor
from tests.server.ops.support import fill
from tests.support.api import Api, alert, direct_message
from tests.support.processes import cli
from tests.support.search import found, indexed
from tests.support.waiting import until
from tests.support.worker import connect, texts
from wakeline.common.settings import Settings
from wakeline.server.lifecycle import run_server
from wakeline.store.migrate import migrate
from wakeline.store.store import open_database

DOOR_SECRET = "a made-up secret"
WAITING = direct_message("still waiting 東京", channel="dm")


@dataclass
class Old:
    admin: Api
    agent: Api
    door: str
    answers: dict
    backup: Path


@pytest.fixture
def settings(options, engine, request):
    """The release makes its own schema."""
    return options | {"database_url": request.getfixturevalue("new_database")() if engine == "postgres" else None}


@pytest.fixture
async def old(release, settings, http, tmp_path):
    """An installation in use, which the release has backed up and which was then killed."""
    server = await release.spawn("serve", **settings)
    url = (await server.wait_for(r"listening on (\S+)"))[1]
    admin = Api(http, url, json.loads(await release.out("workspace", "create", "Old", "--json", **settings))["apiKey"])
    admin.checks_answers = False
    agent = await admin.add_agent()
    await admin.bind()
    await fill(admin, agent)
    [project] = (await admin.get("/api/projects"))["projects"]
    for kind in ("ideas", "documents", "proposals"):
        await admin.post(f"/api/projects/{project['uuid']}/{kind}", {"title": f"One of the {kind}"})
    config = {"auth": "bearer", "secret": DOOR_SECRET, "id": "body.id"}
    door = await admin.bind("webhook", "door", config=config, filters={"cel": "signal.entry.data.id != 'quiet'"})
    await admin.post("/api/v1/schedules", {"agent_uid": "agent", "prompt": "Report", "cron": "0 9 29 2 *"})
    await admin.signal(WAITING)
    await release.out("backup", tmp_path / "old-backup.db", **settings)

    lists = ["agents", "users", "keys", "signal-bindings", "senders", "channels", "trace", "turns", "outbox", "cards"]
    paths = ["/api/projects", "/api/notifications", *(f"/api/v1/{name}" for name in (*lists, "schedules"))]
    paths += [f"/api/projects/{project['uuid']}/{kind}" for kind in ("tasks", "ideas", "documents", "proposals")]
    paths += [f"/api/v1/channels/{it['uuid']}/entries" for it in (await admin.get("/api/v1/channels"))["channels"]]
    paths += ["/api/v1/me", "/api/v1/webhook-endpoints", "/api/members"]
    paths += ["/api/notifications/unread-count", "/api/notifications/preferences"]
    paths += [f"/api/projects/{project['uuid']}", f"/api/projects/{project['uuid']}/counts"]
    for name in ("turns", "schedules"):
        finished = await admin.get(f"/api/v1/{name}", status="ended" if name == "turns" else "done")
        paths.append(f"/api/v1/{name}/{finished[name][0]['uuid']}")
    answers = {path: await answer(admin, path) for path in paths}
    await server.kill()
    return Old(admin, agent, door["webhook_urls"]["events"].removeprefix(url), answers, tmp_path / "old-backup.db")


async def answer(client, path):
    return json.loads((await client.call("GET", path)).text.replace(client.url, "URL"))["data"]


def lost(before, after, path=""):
    """Where `after` lacks something of `before`. It may have more fields."""
    if isinstance(before, dict) and isinstance(after, dict):
        return [it for name, value in before.items() for it in lost(value, after.get(name, ...), f"{path} {name}")]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [it for pair in zip(before, after, strict=True) for it in lost(*pair, path)]
    return [] if before == after else [(path, before, after)]


def stored_rows(database):
    """By the schema that the database has, which need not be today's."""
    with database.engine.connect() as connection:
        schema = MetaData()
        schema.reflect(connection)
        queries = {name: select(table).order_by(*table.primary_key) for name, table in schema.tables.items()}
        return {name: [dict(row) for row in connection.execute(query).mappings()] for name, query in queries.items()}


async def assert_goes_on(old, server):
    admin = old.admin.at(server.url)
    await indexed(server)
    visitor = Visitor.with_key(admin)
    assert await found(visitor, "waiting 東京") == [WAITING["entry"]["text"]]
    assert await found(visitor, "one ideas") == ["One of the ideas"]
    assert (await admin.signal(WAITING))["status"] == "duplicate"
    async with connect(old.agent.at(server.url)) as worker:
        assert texts(await worker.answer("Here")) == [WAITING["entry"]["text"]]
    for name in ("quiet", "loud", "loud"):
        assert (await admin.with_key(DOOR_SECRET).call("POST", old.door, {"id": name})).status < 300
    assert len((await admin.get("/api/v1/turns", status="pending"))["turns"]) == 1


async def test_a_data_folder_and_a_backup_open_whole(old, release, settings, tmp_path, request):
    database = open_database(Settings(**settings))
    before = stored_rows(database)
    assert before.pop("alembic_version") == [{"version_num": release.format}]
    migrate(database)
    assert lost(before, stored_rows(database)) == []
    async with run_server(Settings(**settings)) as server:
        assert lost(old.answers, {path: await answer(old.admin.at(server.url), path) for path in old.answers}) == []
        await assert_goes_on(old, server)

    new_database = settings["database_url"] and request.getfixturevalue("new_database")()
    elsewhere = settings | {"data": tmp_path / "new", "database_url": new_database}
    for command in (["restore", old.backup], ["resume"]):
        finished = await cli(*command, **elsewhere)
        assert finished.status == 0, finished.err
    async with run_server(Settings(**elsewhere)) as server:
        answers = {path: await answer(old.admin.at(server.url), path) for path in old.answers}
        # A restore counts an attempt against the turn that waited, since it may have run after the backup.
        assert {path for path, _, _ in lost(old.answers, answers)} <= {
            f" /api/v1/turns turns {field}" for field in ("attempt", "attempts", "not_before")
        }
        await assert_goes_on(old, server)


@pytest.mark.sqlite_only
async def test_a_released_daemon_runs_turns_and_their_tools(release, server, admin, agent):
    script = '"$0" -m wakeline turn send "On it" >/dev/null && echo Done'
    command = ("--", "sh", "-c", script, release.python)
    await release.spawn("daemon", "--url", server.url, *command, api_key=agent.key)
    await admin.turn((await admin.signal(direct_message()))["turn_uuid"], "ended")
    assert [row["text"] for row in await admin.outbox(2)] == ["On it", "Done"]


@pytest.mark.sqlite_only
async def test_a_released_daemon_serves_a_person_next_in_a_storm_and_then_all_of_the_storm(
    release, server, admin, agent, tmp_path
):
    # Each turn lasts until the test lets it end.
    script = 'until [ -e "$0" ]; do sleep 0.02; done'
    command = ("--concurrency", "1", "--", "sh", "-c", script, tmp_path / "go")
    await release.spawn("daemon", "--url", server.url, *command, api_key=agent.key)
    await admin.turn((await admin.signal(alert(channel="first")))["turn_uuid"], "running")
    for number in range(30):
        await admin.signal(alert(group=str(number)))
    person = (await admin.signal(direct_message()))["turn_uuid"]
    (tmp_path / "go").touch()

    async def all_ended():
        ended = (await admin.get("/api/v1/turns", status="ended"))["turns"]
        return len(ended) == 13 and ended  # The first, the person's, ten groups' own and the digest of the others.

    assert sorted(await until(all_ended, timeout_s=25), key=lambda it: it["started_at"])[1]["uuid"] == person
