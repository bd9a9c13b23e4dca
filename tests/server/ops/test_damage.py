"""`backup` and `doctor` find a damaged database, through the real commands."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.server.ops.support import set_up
from tests.support.api import message
from tests.support.processes import cli
from wakeline.common.settings import Settings
from wakeline.errors import Refusal
from wakeline.server.lifecycle import run_server
from wakeline.server.ops.backup import back_up
from wakeline.store.migrate import copy_sqlite

PAGE = 4096
GARBAGE = b"\xa5"


@pytest.fixture
async def stopped(options, http, tmp_path):
    """An installation with entries, and an empty folder for its backup."""
    async with run_server(Settings(**options)) as server:
        admin, _ = await set_up(server, http)
        for _ in range(40):
            await admin.signal(message("private words " * 10))
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups"


def overwrite(path, offset, count):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(GARBAGE * count)


def root_page(path, table):
    with closing(sqlite3.connect(path)) as database:
        [(page,)] = database.execute("SELECT max(rootpage) FROM sqlite_master WHERE tbl_name = ?", [table])
    return (page - 1) * PAGE


def text_in_a_leaf(path):
    return path.read_bytes().rindex(b"private words")


DAMAGE = {
    "a leaf": lambda path: overwrite(path, text_in_a_leaf(path) // PAGE * PAGE, PAGE),
    "an index": lambda path: overwrite(path, root_page(path, "turns"), PAGE),
    "a text": lambda path: overwrite(path, text_in_a_leaf(path), 4),
    "the header": lambda path: overwrite(path, 0, 100),
    "the end": lambda path: path.write_bytes(path.read_bytes()[: -3 * PAGE]),
}


async def assert_found(options, backups):
    refused = await cli("backup", backups / "backup.db", **options)
    assert refused.status == 1 and "The database is damaged" in refused.err
    assert list(backups.iterdir()) == []
    examined = await cli("doctor", "--json", **options)
    [finding] = [it for it in json.loads(examined.out) if it["subject"] == "database"]
    assert (examined.status, finding["level"]) == (1, "problem") and "damaged" in finding["message"]
    assert "private" not in refused.err + examined.out


@pytest.mark.sqlite_only
async def test_the_commands_name_damage_to_sqlite(stopped, options):
    DAMAGE["a leaf"](options["data"] / "wakeline.db")
    await assert_found(options, stopped)


@pytest.mark.sqlite_only
async def test_each_kind_of_damage_stops_a_backup(stopped, options):
    path = options["data"] / "wakeline.db"
    sound = path.read_bytes()
    for damage in DAMAGE.values():
        path.write_bytes(sound)
        damage(path)
        with pytest.raises(Refusal, match="The database is damaged") as refusal:
            back_up(Settings(**options), stopped / "backup.db")
        assert "words" not in refusal.value.message
    assert list(stopped.iterdir()) == []


@pytest.mark.sqlite_only
async def test_a_copy_that_reads_back_damaged_is_not_kept(stopped, options, monkeypatch):
    def copy_badly(source, target):
        copy_sqlite(source, target)
        DAMAGE["a leaf"](target)

    monkeypatch.setattr("wakeline.server.ops.backup.copy_sqlite", copy_badly)
    with pytest.raises(Refusal, match="read back damaged"):
        back_up(Settings(**options), stopped / "backup.db")
    assert list(stopped.iterdir()) == []


@pytest.mark.postgres_only
async def test_the_commands_name_damage_to_postgres(stopped, options, postgres):
    with psycopg.connect(options["database_url"], autocommit=True) as connection:
        [(file,)] = connection.execute("SELECT pg_relation_filepath('entries')")
    # A restart empties the cache, so that the next read meets the damage.
    postgres.stop("fast")
    overwrite(postgres.folder / "data" / file, 0, 2 * PAGE)
    postgres.start()
    await assert_found(options, stopped)
