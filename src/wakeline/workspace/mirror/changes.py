"""Erases mirrored entries and records reactions to them."""

from msgspec.structs import replace
from sqlalchemy import delete, select

from wakeline.store.schema.mirror import entries, quotations, reactions
from wakeline.store.schema.outbox import files
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Reaction
from wakeline.workspace.mirror.records import MirroredEntry, entries_by_id

STORED_FILE = "file:"
"""The prefix of an attachment's `ref` when its content is stored in the `files` table."""


def erase(tx: Tx, entry: MirroredEntry) -> None:
    """Erases an entry's content, and its copies in other entries. A tombstone stays, to drop a late redelivery."""
    for attachment in entry.attachments or ():
        if attachment["ref"].startswith(STORED_FILE):
            file_id = attachment["ref"].removeprefix(STORED_FILE)
            tx.run(delete(files).where(files.c.id == file_id, files.c.channel_id == entry.channel_id))
    tx.upsert(entries, [replace(entry, text="", payload=None, attachments=None, content=None, removed_at=tx.now)])
    _erase_copies(tx, entry.address)
    tx.run(delete(reactions).where(reactions.c.entry_id == entry.id))
    tx.touch("entries")


def _erase_copies(tx: Tx, address: str) -> None:
    of_it = quotations.c.source == address
    if copying := entries_by_id(tx, [row.entry_id for row in tx.all(select(quotations.c.entry_id).where(of_it))]):
        for entry in copying.values():
            entry.erase_copies({address})
        tx.update(entries, list(copying.values()))
        tx.run(delete(quotations).where(of_it))


def react(tx: Tx, entry: MirroredEntry, reaction: Reaction) -> None:
    row = {"entry_id": entry.id, "key": reaction.key, "actor_id": reaction.actor_id}
    if reaction.op == "add":
        tx.insert_new(reactions, [row])
    else:
        tx.run(delete(reactions).where(*(reactions.c[name] == value for name, value in row.items())))
    tx.touch("entries")
