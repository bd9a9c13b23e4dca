"""Loads and rotates the secret key that encrypts stored credentials.

A rotation saves the new key beside the old one, re-encrypts in one transaction, and then renames the new key's file.
Wherever it is killed, the fingerprint in the database says which of the two keys is in use.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select, text, update

from wakeline.common import clock
from wakeline.common.data_folder import DataFolder, read_key, sync
from wakeline.common.settings import Settings
from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.server.ops.database_copy import transaction
from wakeline.store.migrate import migrate
from wakeline.store.schema.bindings import adapter_secrets, configs
from wakeline.store.schema.identity import credentials, installation
from wakeline.store.store import Store, open_database
from wakeline.workspace.identity.credentials import is_derived
from wakeline.workspace.identity.vault import FINGERPRINT_ROW, STORED_FINGERPRINT, Vault, WrongSecretKey
from wakeline.workspace.identity.workspaces import NO_WORKSPACE

# A running instance queries PostgreSQL at least once a second. A connection pooler's spare connections do not.
_OTHER_ACTIVE_CONNECTIONS = text(
    """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid != pg_backend_pid()
    AND (state != 'idle' OR state_change > clock_timestamp() - interval '5 seconds')"""
)


@dataclass
class Rotation:
    configs: int = 0
    unreadable: int = 0


async def open_vault(store: Store) -> Vault:
    """Makes the key on first use, and completes a rotation that was killed after its commit."""
    settings, folder = store.settings, DataFolder(store.settings.data)
    fingerprint = await store.read(lambda reader: reader.scalar(STORED_FINGERPRINT))
    if fingerprint is None and configured_key(settings) is None:
        folder.create()
        folder.read_secret_key()
    key = key_of_database(settings, fingerprint)
    if key != configured_key(settings):
        _adopt_next_key(folder, key)
    vault = Vault(key)
    await store.write(NO_WORKSPACE, vault.claim_database)
    return vault


def configured_key(settings: Settings) -> str | None:
    if settings.secret_key:
        return settings.secret_key.get_secret_value().strip()
    folder = DataFolder(settings.data)
    return folder.read_secret_key() if folder.secret_key.exists() else None


def key_of_database(settings: Settings, fingerprint: str | None) -> str:
    """The configured key, or the one that an interrupted rotation has already put into use."""
    key = configured_key(settings)
    if key is not None and fingerprint in (None, Vault(key).fingerprint):
        return key
    next_key = _next_key_file(DataFolder(settings.data))
    if not settings.secret_key and next_key.exists():
        key = read_key(next_key)
        if Vault(key).fingerprint == fingerprint:
            return key
    raise WrongSecretKey


def write_key(file: Path, key: str) -> None:
    DataFolder(file.parent).write_private(file, key + "\n")


def rotate_secret_key(settings: Settings, given_key: str | None) -> Rotation:
    """Re-encrypts every config with a new key. On SQLite the caller must keep servers from starting meanwhile."""
    if settings.secret_key and given_key is None:
        raise BadRequest("The key comes from WAKELINE_SECRET_KEY, so give the new one in WAKELINE_NEW_SECRET_KEY")
    if given_key is not None and given_key == configured_key(settings):
        raise BadRequest("WAKELINE_NEW_SECRET_KEY is the key that is in use")
    new_key = given_key or secrets.token_urlsafe(32)
    new, folder, database = Vault(new_key), DataFolder(settings.data), open_database(settings)
    if database.shared:
        with transaction(database, database.begin_read) as connection:
            if connection.scalar(_OTHER_ACTIVE_CONNECTIONS):
                raise Conflict("A server is using this database. Stop every instance, then run this again")
    migrate(database)
    rotation = Rotation()
    with transaction(database, database.begin_write) as connection:
        if database.lock_schema:
            connection.exec_driver_sql(database.lock_schema)
        fingerprint = connection.scalar(STORED_FINGERPRINT)
        if fingerprint is None:
            raise NotFound("No server has used this database yet, so it has no secret key")
        if fingerprint != new.fingerprint:
            old_key = key_of_database(settings, fingerprint)
            if not settings.secret_key:
                # After an interrupted rotation the old key may exist only in `secret.key.next`, which is about to be
                # overwritten.
                write_key(folder.secret_key, old_key)
                write_key(_next_key_file(folder), new_key)
            rotation = _re_encrypt(connection, Vault(old_key), new)
    if not settings.secret_key:
        _adopt_next_key(folder, new_key)
    return rotation


def _re_encrypt(connection: Connection, old: Vault, new: Vault) -> Rotation:
    rotation = Rotation()
    for config in connection.execute(select(configs.c.id, configs.c.sealed)).all():
        try:
            sealed = new.seal(old.unseal(config.sealed))
        except Conflict:
            rotation.unreadable += 1
            continue
        connection.execute(update(configs).where(configs.c.id == config.id).values(sealed=sealed))
        rotation.configs += 1
    for secret in connection.execute(select(adapter_secrets.c.id, adapter_secrets.c.sealed)).all():
        with suppress(Conflict):
            sealed = new.seal(old.unseal(secret.sealed))
            connection.execute(update(adapter_secrets).where(adapter_secrets.c.id == secret.id).values(sealed=sealed))
    # API keys derived from the old secret key are revoked, since its holder can compute them. `wakeline up` issues a
    # new one.
    for key in connection.execute(select(credentials).where(credentials.c.kind == "key")).all():
        if is_derived(old, key):
            connection.execute(update(credentials).where(credentials.c.id == key.id).values(revoked_at=clock.now()))
    connection.execute(update(installation).where(installation.c.name == FINGERPRINT_ROW).values(value=new.fingerprint))
    return rotation


def _next_key_file(folder: DataFolder) -> Path:
    return folder.secret_key.with_name("secret.key.next")


def _adopt_next_key(folder: DataFolder, key: str) -> None:
    write_key(folder.secret_key, key)
    _next_key_file(folder).unlink(missing_ok=True)
    sync(folder.path)
