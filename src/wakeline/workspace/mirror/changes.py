"""Erases mirrored entries and records reactions to them."""

from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam, delete, select

from wakeline.store.dialects import among
from wakeline.store.schema.bindings import adapter_secrets
from wakeline.store.schema.mirror import entries, quotations, reactions
from wakeline.store.schema.outbox import files
from wakeline.store.search_index import index_later, unindex
from wakeline.store.slices import BulkWrite, Subject, drain_stage
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Reaction
from wakeline.workspace.mirror.records import MirroredEntry, entries_by_id

STORED_FILE = "file:"
"""The prefix of an attachment's `ref` when its content is stored in the `files` table."""
KEPT_COPY = "copy"
"""The key, in a mirrored attachment, of the `ref` of a stored copy of the provider's file."""


def erase(tx: Tx, entry: MirroredEntry) -> None:
    """Erases an entry's content, and its copies in other entries. A tombstone stays, to drop a late redelivery."""
    for attachment in entry.attachments or ():
        if (ref := attachment.get(KEPT_COPY, attachment["ref"])).startswith(STORED_FILE):
            file_id = ref.removeprefix(STORED_FILE)
            tx.run(delete(files).where(files.c.id == file_id, files.c.channel_id == entry.channel_id))
    tx.upsert(entries, [replace(entry, text="", payload=None, attachments=None, content=None, removed_at=tx.now)])
    unindex(tx, [entry.id])
    _ERASE_COPIES.begin(tx, address=entry.address)
    tx.run(delete(adapter_secrets).where(adapter_secrets.c.entry_address == entry.address))
    tx.run(delete(reactions).where(reactions.c.entry_id == entry.id))
    tx.touch("entries")


def _erase_copies(tx: Tx, subject: Subject, rows: list[Any]) -> None:
    address, ids = subject["address"], [row.entry_id for row in rows]
    copying = list(entries_by_id(tx, ids).values())
    for entry in copying:
        entry.erase_copies({address})
    tx.update(entries, copying)
    unindex(tx, ids)
    index_later(tx, entries, ids)
    tx.run(delete(quotations).where(quotations.c.source == address, among(quotations.c.entry_id, "ids")), ids=ids)
    tx.touch("entries")


_QUOTING = select(quotations.c.entry_id).where(quotations.c.source == bindparam("address"))
_ERASE_COPIES = BulkWrite("erase copies", drain_stage(_QUOTING, _erase_copies))


def react(tx: Tx, entry: MirroredEntry, reaction: Reaction) -> None:
    row = {"entry_id": entry.id, "key": reaction.key, "actor_id": reaction.actor_id}
    if reaction.op == "add":
        tx.insert_new(reactions, [row])
    else:
        tx.run(delete(reactions).where(*(reactions.c[name] == value for name, value in row.items())))
    tx.touch("entries")
