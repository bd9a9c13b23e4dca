"""Erases mirrored entries and records reactions to them."""

from msgspec.structs import replace
from sqlalchemy import delete

from wakeline.store.schema.mirror import entries, reactions
from wakeline.store.schema.outbox import files
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Reaction
from wakeline.workspace.mirror.records import MirroredEntry

STORED_FILE = "file:"
"""The prefix of an attachment's `ref` when its content is stored in the `files` table."""


def erase(tx: Tx, entry: MirroredEntry) -> None:
    """Erases an entry's content but leaves a tombstone, so that a late copy of the entry is dropped."""
    for attachment in entry.attachments or ():
        if attachment["ref"].startswith(STORED_FILE):
            file_id = attachment["ref"].removeprefix(STORED_FILE)
            tx.run(delete(files).where(files.c.id == file_id, files.c.channel_id == entry.channel_id))
    tx.upsert(entries, [replace(entry, text="", payload=None, attachments=None, removed_at=tx.now)])
    tx.run(delete(reactions).where(reactions.c.entry_id == entry.id))
    tx.touch("entries")


def react(tx: Tx, entry: MirroredEntry, reaction: Reaction) -> None:
    row = {"entry_id": entry.id, "key": reaction.key, "actor_id": reaction.actor_id}
    if reaction.op == "add":
        tx.insert_new(reactions, [row])
    else:
        tx.run(delete(reactions).where(*(reactions.c[name] == value for name, value in row.items())))
    tx.touch("entries")
