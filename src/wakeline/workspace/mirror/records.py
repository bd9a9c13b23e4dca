"""The mirror's row types, their keys and their look-ups."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct

from wakeline.common.ids import derived_id
from wakeline.store.dialects import among
from wakeline.store.schema.mirror import binding_entries, entries, threads
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader
from wakeline.wire import json
from wakeline.wire.content import Part
from wakeline.wire.content_text import full_text
from wakeline.workspace.mirror.content import StoredPart, file_refs, from_stored, keep_transcripts, without_copies

BindingEntryState = Literal["recorded", "ambient", "held", "accepted", "command", "sent", "notice", "fetched"]
"""`fetched` is an entry that the binding did not see arrive: it was read back, or a reply carried it."""


class MirroredEntry(Struct, gc=False):
    id: str
    workspace_id: str
    channel_id: str
    address: str
    native_id: str
    created_at: int
    thread_id: str | None = None
    text: str = ""
    author_id: str | None = None
    """None for an entry that Wakeline sent, unless the provider has reported it to another binding."""
    author_name: str | None = None
    author_bot: bool = False
    event: str | None = None
    payload: dict[str, Any] | None = None
    attachments: list[dict[str, Any]] | None = None
    provider_time: int | None = None
    edited_at: int | None = None
    removed_at: int | None = None
    content: list[StoredPart] | None = None
    reply_to_id: str | None = None
    author_timezone: str | None = None

    @property
    def full_text(self) -> str:
        return full_text(self.text, from_stored(self.content))

    def set_content(self, content: list[StoredPart]) -> None:
        """Also drops the attachments that only the earlier content had."""
        keep_transcripts(self.content, content)
        if gone := file_refs(self.content) - file_refs(content):
            self.attachments = [it for it in self.attachments or () if it["ref"] not in gone] or None
        self.content = content or None

    def erase_copies(self, sources: Collection[str]) -> None:
        if self.content and sources:
            self.set_content(without_copies(self.content, sources))


class BindingEntry(Struct, gc=False):
    entry_id: str
    binding_id: str
    state: BindingEntryState
    vouched: bool
    version: str
    session_id: str
    turn_id: str | None = None


class Thread(Struct, gc=False):
    id: str
    workspace_id: str
    session_id: str
    native_id: str
    redirected: bool
    written_as: str


_BY_ADDRESS = Prepared(select_as(MirroredEntry, entries).where(among(entries.c.address, "keys")), MirroredEntry)
_BY_ID = Prepared(select_as(MirroredEntry, entries).where(among(entries.c.id, "keys")), MirroredEntry)
_BINDING_ENTRIES = Prepared(
    select_as(BindingEntry, binding_entries).where(among(binding_entries.c.entry_id, "keys")), BindingEntry
)
_THREADS = Prepared(select_as(Thread, threads).where(among(threads.c.id, "keys")), Thread)


def entry_address(channel_id: str, native_id: str) -> str:
    return blake2b(f"{channel_id}{native_id}".encode(), digest_size=16).hexdigest()


def text_version(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def entry_version(text: str, content: list[Part]) -> str:
    return text_version(text + json.encode(content).decode() if content else text)


def thread_key(binding_id: str, channel_id: str, thread_id: str) -> str:
    return derived_id(binding_id, channel_id, thread_id)


def own_thread_key(binding_id: str, channel_id: str, session_id: str) -> str:
    """Returns the key of the thread that a session started in its `deliver_to` channel."""
    return derived_id(binding_id, channel_id, "", session_id)


def entries_by_address(reader: Reader, addresses: Collection[str]) -> dict[str, MirroredEntry]:
    return {entry.address: entry for entry in reader.all(_BY_ADDRESS, keys=list(addresses))} if addresses else {}


def find_entry(reader: Reader, channel_id: str, native_id: str) -> MirroredEntry | None:
    return reader.one(_BY_ADDRESS, keys=[entry_address(channel_id, native_id)])


def entries_by_id(reader: Reader, ids: Collection[str]) -> dict[str, MirroredEntry]:
    return {entry.id: entry for entry in reader.all(_BY_ID, keys=list(ids))} if ids else {}


def binding_entries_of(reader: Reader, entry_ids: Collection[str]) -> dict[tuple[str, str], BindingEntry]:
    """Returns what each binding did with these entries, by entry id and binding id."""
    found = reader.all(_BINDING_ENTRIES, keys=list(entry_ids)) if entry_ids else []
    return {(binding_entry.entry_id, binding_entry.binding_id): binding_entry for binding_entry in found}


def sent_among(reader: Reader, entry_ids: Collection[str]) -> set[str]:
    """Returns the ids among `entry_ids` of the entries that Wakeline sent."""
    return {
        seen.entry_id for seen in binding_entries_of(reader, entry_ids).values() if seen.state in ("sent", "notice")
    }


def threads_by_key(reader: Reader, keys: Collection[str]) -> dict[str, Thread]:
    return {thread.id: thread for thread in reader.all(_THREADS, keys=list(keys))} if keys else {}
