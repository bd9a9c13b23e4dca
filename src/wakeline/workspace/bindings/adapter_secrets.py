"""Stores the secrets that an adapter learns while it runs, such as a refresh token or a message's reply token."""

from typing import Any

from sqlalchemy import bindparam, delete, select

from wakeline.common.ids import derived_id
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import adapter_secrets
from wakeline.store.slices import BulkWrite, Subject, drain_stage
from wakeline.store.transaction import Reader, Tx


def read_sealed(reader: Reader, config_id: str, name: str, entry_address: str | None) -> str | None:
    its_id = _id(config_id, name, entry_address)
    sealed: str | None = reader.scalar(select(adapter_secrets.c.sealed).where(adapter_secrets.c.id == its_id))
    return sealed


def save_sealed(tx: Tx, config_id: str, name: str, entry_address: str | None, sealed: str | None) -> None:
    its_id = _id(config_id, name, entry_address)
    if sealed is None:
        tx.run(delete(adapter_secrets).where(adapter_secrets.c.id == its_id))
        return
    owners = {"workspace_id": tx.workspace_id, "config_id": config_id, "entry_address": entry_address}
    tx.upsert(adapter_secrets, [{"id": its_id, **owners, "sealed": sealed, "saved_at": tx.now}])


def drop_secrets(tx: Tx, config_id: str) -> None:
    """The account's own secrets go at once. Those of its messages, of which there may be many, go in slices."""
    its_own = (adapter_secrets.c.config_id == config_id) & adapter_secrets.c.entry_address.is_(None)
    tx.run(delete(adapter_secrets).where(its_own))
    _DROP.begin(tx, config=config_id)


def _id(config_id: str, name: str, entry_address: str | None) -> str:
    return derived_id(config_id, entry_address or "", name)


def _delete(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    tx.run(delete(adapter_secrets).where(among(adapter_secrets.c.id, "ids")), ids=[row.id for row in rows])


_OF_CONFIG = select(adapter_secrets.c.id).where(adapter_secrets.c.config_id == bindparam("config"))
_DROP = BulkWrite("drop adapter secrets", drain_stage(_OF_CONFIG, _delete))
