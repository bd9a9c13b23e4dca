"""Chooses the subject of an outgoing message, for a provider whose messages have one."""

from wakeline.common.clipping import shorten
from wakeline.pipeline.outbox.records import OutboxRow
from wakeline.store.transaction import Reader
from wakeline.wire.content import Subject
from wakeline.workspace.mirror.content import from_stored
from wakeline.workspace.mirror.records import find_entry

_LONGEST_MADE_UP = 70


def subject_of(reader: Reader, row: OutboxRow) -> str:
    """That of the message replied to or of the thread's start, else the first line of the thread."""
    earlier = [find_entry(reader, row.channel_id, it) for it in (row.reply_to_id, row.thread_id) if it]
    known = [entry for entry in earlier if entry]
    parts = (part for entry in known for part in from_stored(entry.content))
    given = next((part.text for part in parts if isinstance(part, Subject)), "")
    opening = (known[-1].text.strip() if known else "") or row.text.strip()
    return " ".join((given or shorten(opening.partition("\n")[0].strip("#*> "), _LONGEST_MADE_UP)).split())
