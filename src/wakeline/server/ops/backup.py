"""Backing up, restoring, and moving to PostgreSQL. A backup is one SQLite file that also holds the secret key."""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import delete, insert

from wakeline.common.data_folder import DataFolder, sync
from wakeline.common.settings import Settings
from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.server.ops.database_copy import copy_installation, format_of, transaction
from wakeline.server.ops.integrity import describe_damage, find_damage
from wakeline.server.ops.recovery import Recovered, recover
from wakeline.server.ops.secret_key import configured_key, key_of_database, write_key
from wakeline.store.dialects import Sqlite
from wakeline.store.migrate import copy_sqlite, migrate
from wakeline.store.schema.identity import installation
from wakeline.store.store import Store, open_database
from wakeline.store.timekeeping import resume_clock
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.vault import STORED_FINGERPRINT
from wakeline.workspace.identity.workspaces import NO_WORKSPACE

_KEY_ROW = "backup_secret_key"


def back_up(settings: Settings, target: Path) -> None:
    """Works while servers run, and changes nothing in their database. `target` appears only once it is verified."""
    folder = DataFolder(settings.data)
    if target.exists():
        raise Conflict(f"{target} exists; name a new file")
    if not settings.database_url:
        require_sqlite(folder)
    if configured_key(settings) is None:
        raise NotFound(
            f"There is no secret key to back up: {folder.secret_key} is absent and WAKELINE_SECRET_KEY unset"
        )
    source = open_database(settings)
    if damage := find_damage(source):
        raise Conflict(f"No backup was written. {describe_damage(damage)}")
    with _draft_in(target.absolute().parent) as draft:
        if settings.database_url:
            copy_installation(source, draft)
        else:
            copy_sqlite(folder.database, draft.path)
        with transaction(draft, draft.begin_write) as connection:
            format_of(connection)
            secret_key = key_of_database(settings, connection.scalar(STORED_FINGERPRINT))
            connection.execute(insert(installation).values(name=_KEY_ROW, value=secret_key))
        if damage := find_damage(draft):
            raise Conflict(f"No backup was written: the copy in {target.absolute().parent} read back damaged: {damage}")
        with closing(sqlite3.connect(draft.path)) as copy:
            # Without WAL mode, the backup can be opened on a read-only medium.
            copy.execute("PRAGMA journal_mode=DELETE")
        _publish(draft.path, target)


def restore(settings: Settings, backup: Path) -> Recovered:
    """Restores into an empty data folder or database. The caller must keep servers from starting meanwhile."""
    folder = DataFolder(settings.data)
    if not backup.is_file():
        raise NotFound(f"There is no file {backup}")
    if not settings.database_url and (left := [*folder.path.glob("wakeline.db"), *folder.path.glob("wakeline.db-*")]):
        raise Conflict(f"{left[0]} exists. Restore into an empty folder, or move the old database's files away")
    folder.create()
    with _draft_in(folder.path) as draft:
        secret_key = _unpack(backup, draft)
        if configured_key(settings) not in (None, secret_key):
            raise Conflict(
                f"The backup has another secret key. Unset WAKELINE_SECRET_KEY, and move {folder.secret_key} away"
            )
        migrate(draft)
        resume_clock(draft)
        recovered = asyncio.run(_recover(Store(draft, settings)))
        if configured_key(settings) is None:
            write_key(folder.secret_key, secret_key)
        if settings.database_url:
            copy_installation(draft, open_database(settings))
        else:
            _publish(draft.path, folder.database)
    return recovered


def move_to_postgres(settings: Settings) -> tuple[int, Path]:
    """Returns the number of rows and the SQLite file's new name. The caller must keep servers from starting."""
    folder = DataFolder(settings.data)
    require_sqlite(folder)
    source = Sqlite(folder.database)
    migrate(source)
    rows = copy_installation(source, open_database(settings))
    # The file is renamed, or a server started without the URL would run the same turns and send the same replies again.
    return rows, folder.database.rename(folder.database.with_name("moved-to-postgres.db"))


def require_sqlite(folder: DataFolder) -> None:
    if not folder.database.is_file():
        raise NotFound(f"There is no database in {folder.path}; check --data")


def _unpack(backup: Path, draft: Sqlite) -> str:
    """Copies the backup to `draft`, and returns its secret key."""
    unusable = f"{backup} is not a whole Wakeline backup"
    try:
        with (
            closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(draft.path)) as copy,
        ):
            found = original.execute("SELECT value FROM installation WHERE name = ?", [_KEY_ROW]).fetchone()
            if found is None:
                raise BadRequest(unusable)
            original.backup(copy)
    except sqlite3.DatabaseError as error:
        raise BadRequest(f"{unusable}, or cannot be copied: {error}") from None
    if damage := find_damage(draft):
        raise BadRequest(f"{unusable}: {damage}")
    return str(found[0])


async def _recover(store: Store) -> Recovered:
    try:
        await store.write(NO_WORKSPACE, Tx.run, delete(installation).where(installation.c.name == _KEY_ROW))
        return await recover(store)
    finally:
        await store.close()


@contextmanager
def _draft_in(folder: Path) -> Iterator[Sqlite]:
    try:
        with tempfile.TemporaryDirectory(prefix=".wakeline-", dir=folder) as scratch:
            yield Sqlite(Path(scratch) / "draft.db")
    except (OSError, sqlite3.Error) as error:
        raise BadRequest(f"Cannot write to {folder}: {getattr(error, 'strerror', None) or error}") from None


def _publish(draft: Path, target: Path) -> None:
    sync(draft)
    draft.replace(target)
    sync(target.parent)
