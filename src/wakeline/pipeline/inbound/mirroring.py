"""Copies what a provider reports of an entry into the entry's row in the mirror."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from wakeline.common.clock import from_datetime
from wakeline.common.timezones import find_zone
from wakeline.pipeline.inbound.facts import stored_data
from wakeline.store.schema.mirror import quotations
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Author, Entry
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror.changes import KEPT_COPY
from wakeline.workspace.mirror.content import StoredPart, file_refs, sources_of, to_stored
from wakeline.workspace.mirror.records import (
    BindingEntry,
    MirroredEntry,
    entries_by_address,
    entry_address,
    entry_version,
)

UNKNOWN_AUTHOR = "unknown"


def is_by_another_author(reported: Entry, known: MirroredEntry) -> bool:
    """Whether `reported` claims the id of someone else's entry, which would let it rewrite their words."""
    if reported.author is None or known.removed_at or known.author_id == UNKNOWN_AUTHOR:
        return False
    if known.author_id is None:
        return reported.edited and not reported.author.bot
    return known.author_id != reported.author.id


def update_entry(entry: MirroredEntry, reported: Entry, channel_id_of: Callable[[str], str]) -> None:
    """A value that `reported` omits is kept, because some providers send one message twice, in part the second time.

    `channel_id_of` gives the mirror's id of a channel from its native id.
    """
    entry.text = reported.text
    if author := reported.author:
        # An entry that Wakeline sent has no author id until the provider reports it to another binding.
        entry.author_id = entry.author_id or author.id
        entry.author_name = author.name[:200] if author.name else entry.author_name
        entry.author_timezone = find_zone(author.timezone) or entry.author_timezone
    entry.event = reported.event[:200] if reported.event else entry.event
    entry.reply_to_id = reported.reply_to_id or entry.reply_to_id
    if reported.provider_time:
        entry.provider_time = from_datetime(reported.provider_time)
    if reported.data is not None:
        kept = stored_data(reported.data)
        entry.payload = {"data": kept} if kept is reported.data else {"data": kept, "cut": True}
    if reported.content or (reported.edited and entry.content):
        entry.set_content(_stored_content(entry, reported, channel_id_of))
    if reported.attachments:
        in_kept_content = file_refs(entry.content) - {it.ref for it in reported.attachments}
        kept_files = [it for it in entry.attachments or () if it["ref"] in in_kept_content]
        copies = {it["ref"]: {KEPT_COPY: it[KEPT_COPY]} for it in entry.attachments or () if KEPT_COPY in it}
        entry.attachments = [
            {"name": it.name[:255], "ref": it.ref, "content_type": it.content_type, "size": it.size}
            | copies.get(it.ref, {})
            for it in reported.attachments
        ] + kept_files


def fetched_entry(
    tx: Tx, binding: Binding, channel_id: str, reported: Entry, known: MirroredEntry | None, new_id: str
) -> tuple[MirroredEntry, BindingEntry]:
    """The rows for a message that the binding did not see arrive. It is context, and wakes nobody."""
    if reported.author and not reported.author.authenticated:
        # Under its claimed id, the message would get that sender's trust.
        reported = replace(reported, own=False, author=Author(id=UNKNOWN_AUTHOR, name=reported.author.name))
    entry, author = known, reported.author
    if entry is None:
        address = entry_address(channel_id, reported.id)
        entry = MirroredEntry(new_id, tx.workspace_id, channel_id, address, reported.id, tx.now, reported.thread_id)
        entry.author_bot = bool(author and author.bot)
        update_entry(entry, reported, binding.channel_id)
    # No author id marks the agent's own message. On a shared account, which agent wrote it is not known.
    if reported.own and len(routing_of(tx).by_config[binding.config_id]) == 1:
        entry.author_id = entry.author_id if known else None
    else:
        entry.author_id = entry.author_id or (author.id if author else UNKNOWN_AUTHOR)
    vouched = reported.own or bool(author and author.trusted)
    version = entry_version(reported.text, reported.content)
    return entry, BindingEntry(entry.id, binding.id, "fetched", vouched, version, session_id="")


def track_copies(tx: Tx, changed: Iterable[MirroredEntry]) -> None:
    """Records which entries these ones copy, and erases copies of removed ones. Call it before writing them."""
    copying = [(entry, sources) for entry in changed if entry.content and (sources := sources_of(entry.content))]
    if not copying:
        return
    originals = entries_by_address(tx, {source for _, sources in copying for source in sources})
    removed = {address for address, original in originals.items() if original.removed_at}
    for entry, _ in copying:
        entry.erase_copies(removed)
    rows = [{"source": source, "entry_id": entry.id} for entry, sources in copying for source in sources - removed]
    tx.insert_new(quotations, rows)


def _stored_content(entry: MirroredEntry, reported: Entry, channel_id_of: Callable[[str], str]) -> list[StoredPart]:
    replied_to = entry_address(entry.channel_id, entry.reply_to_id) if entry.reply_to_id else None
    return to_stored(
        reported.content, replied_to, lambda channel, native_id: entry_address(channel_id_of(channel), native_id)
    )
