"""Adds sent messages to the mirror, because not every provider echoes them back."""

from dataclasses import dataclass
from typing import Any

from wakeline.adapters.api import Send, Sent
from wakeline.pipeline.outbox.claims import ClaimedRow
from wakeline.store.schema.mirror import binding_entries, entries, threads
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.wire import json
from wakeline.wire.facts import MAX_ID_LENGTH, Reaction
from wakeline.workspace.mirror import changes
from wakeline.workspace.mirror.records import (
    BindingEntry,
    MirroredEntry,
    Thread,
    entries_by_address,
    entry_address,
    find_entry,
    own_thread_key,
    text_version,
    thread_key,
)


@dataclass
class SentPart:
    claimed: ClaimedRow
    send: Send
    sent: Sent

    @property
    def entry_id(self) -> str:
        return str(json.storable(self.send.target_entry_id or self.sent.entry_id or self.send.key))[:MAX_ID_LENGTH]

    @property
    def payload(self) -> dict[str, Any] | None:
        """The packed message of a notice that the console can translate."""
        packed = (self.claimed.row.details or {}).get("message")
        return {"message": packed} if packed else None

    @property
    def thread_id(self) -> str:
        """The thread in which answers to this message will arrive."""
        return self.send.thread_id or self.sent.thread_id or self.entry_id


def mirror_sent(tx: Tx, parts: list[SentPart]) -> None:
    _add_entries(tx, [part for part in parts if part.send.target_entry_id is None])
    for part in parts:
        entry = part.send.target_entry_id and find_entry(tx, part.claimed.channel.id, part.entry_id)
        if not entry or entry.removed_at:
            continue
        if part.send.operation == "delete":
            changes.erase(tx, entry)
        elif part.send.reaction:
            changes.react(
                tx, entry, Reaction(key=part.send.reaction, actor_id=part.claimed.binding.agent_uid, op="add")
            )
        else:
            tx.update(entries, [{"id": entry.id, "text": part.send.text, "payload": part.payload, "edited_at": tx.now}])
            index_later(tx, entries, [entry.id])
            tx.touch("entries")


def _add_entries(tx: Tx, parts: list[SentPart]) -> None:
    if not parts:
        return
    addresses = [entry_address(part.claimed.channel.id, part.entry_id) for part in parts]
    known = entries_by_address(tx, addresses)
    new_entries, seen, written = [], {}, {}
    for part, address in zip(parts, addresses, strict=True):
        row, binding = part.claimed.row, part.claimed.binding
        entry = known.get(address)
        if entry is None:
            entry = known[address] = _entry(tx, part, address)
            new_entries.append(entry)
        state: Any = "sent" if row.purpose == "reply" else "notice"
        version = text_version(part.send.text)
        seen[entry.id, binding.id] = BindingEntry(
            entry.id, binding.id, state, True, version, row.session_id, row.turn_id
        )
        keys = [thread_key(binding.id, row.channel_id, part.thread_id)]
        if row.own_thread:
            keys.append(own_thread_key(binding.id, row.channel_id, row.session_id))
        for key in keys:
            written[key] = Thread(key, tx.workspace_id, row.session_id, part.thread_id, row.own_thread, entry.id)
    tx.insert(entries, new_entries)
    index_later(tx, entries, [entry.id for entry in new_entries])
    tx.upsert(binding_entries, list(seen.values()))
    tx.upsert(threads, list(written.values()))
    tx.touch("entries")


def _entry(tx: Tx, part: SentPart, address: str) -> MirroredEntry:
    send, row = part.send, part.claimed.row
    attachments = None
    if send.file and row.details:
        ref = changes.STORED_FILE + row.details["file_id"]
        size = len(send.file.content)
        attachments = [{"name": send.file.name, "ref": ref, "content_type": send.file.content_type, "size": size}]
    return MirroredEntry(
        tx.new_id(),
        tx.workspace_id,
        row.channel_id,
        address,
        part.entry_id,
        tx.now,
        thread_id=send.thread_id or part.sent.thread_id,
        text=send.text,
        author_name=part.claimed.binding.agent_name,
        author_bot=True,
        payload={"card": send.card.id} if send.card and not send.progress else part.payload,
        attachments=attachments,
    )
