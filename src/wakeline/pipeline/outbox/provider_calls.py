"""Turns an outbox row into provider calls, with fallbacks for operations that the provider lacks."""

from dataclasses import replace
from hashlib import blake2b
from typing import Any

from wakeline.adapters.api import Adapter, Card, File, Operation, Option, Permanent, Send
from wakeline.common.clock import to_datetime, to_wall
from wakeline.common.inline_text import as_code_block
from wakeline.i18n import msg
from wakeline.pipeline.outbox.claims import ClaimedRow
from wakeline.pipeline.outbox.progress_display import PROGRESS, with_progress
from wakeline.pipeline.outbox.records import MOVED
from wakeline.pipeline.outbox.splitting import split_markdown

DUPLICATE_LABEL = "(Possible duplicate: an earlier try may have arrived.)"

# Every part leaves room for the label, so that a resend splits at the same places.
_LABEL_ROOM = len(DUPLICATE_LABEL) + 26
MAX_INLINE_FILE_BYTES = 16 << 10
# A longer text is sent as a file where possible, since splitting it could give a hundred messages or more.
_LONGEST_SPLIT_TEXT = 200_000
_IN_FILE = "The whole text is in this file."


def plan_sends(claimed: ClaimedRow, adapter: Adapter[Any], file: File | None) -> list[Send]:
    """Returns the row's provider calls, the same on every try. The list is empty if the provider supports none."""
    row, can = claimed.row, claimed.binding.can
    details = row.details or {}
    message: Operation = "reply" if row.reply_to_id and can("reply") else "post"
    base = Send(
        operation=message,
        key="",
        queued_at=to_datetime(to_wall(row.created_at)),
        channel_id=claimed.channel.native_id,
        route=claimed.channel.route or {},
        thread_id=row.thread_id,
        reply_to_entry_id=row.reply_to_id,
    )

    def split(text: str) -> list[Send]:
        limit = max(adapter.capabilities.text_limit - _LABEL_ROOM, 1)
        return [replace(base, text=part) for part in split_markdown(text, limit, adapter.measure)] if text else []

    if row.operation in ("edit", "delete", "react"):
        if not (can(row.operation) and claimed.target_entry_id):
            return []
        # The target entry is the last part of a split message, so an edit sends only the last part of the new text.
        last = (split(row.text) or [base])[-1]
        target = claimed.target_entry_id
        sends = [replace(last, operation=row.operation, target_entry_id=target, reaction=details.get("reaction"))]
    elif row.operation == "card":
        options = tuple(Option(str(number), label) for number, label in enumerate(details["options"], 1))
        if can("card"):
            sends = split(row.text)
            sends[-1] = replace(sends[-1], operation="card", card=Card(details["card_id"], options))
        else:
            choices = "\n".join(f"{option.value}. {option.label}" for option in options)
            sends = split(f"{row.text}\n\n{choices}\n\nReply with a number to answer.")
    elif row.operation == "file":
        if file is None:
            raise Permanent(msg("The file is no longer stored"))
        if can("file") and adapter.takes_file(file, base.route):
            sends = split(row.text) or [base]
            sends[-1] = replace(sends[-1], operation="file", file=file)
        else:
            sends = split(f"{row.text}\n\n{_inline(file)}".strip())
    elif can("file") and (whole := _as_file(row.text, adapter)) and adapter.takes_file(whole, base.route):
        sends = [split(row.text[:_LONGEST_SPLIT_TEXT])[0], replace(base, operation="file", text=_IN_FILE, file=whole)]
    else:
        sends = split(row.text)
    if PROGRESS in details:
        # Only the last part of a split message could be edited and deleted, so progress is cut to one part.
        sends = [with_progress(sends[0], row, has_buttons=can("card"))]
    # A provider would take a part that starts again in another place for a repeat, if it had the same key.
    name = f"{row.id}/moved-{details[MOVED]['restarts']}" if details.get(MOVED, {}).get("restarts") else row.id
    return [replace(send, key=_key(name, number)) for number, send in enumerate(sends)]


def labelled(send: Send) -> Send:
    return send if send.target_entry_id else replace(send, text=f"{DUPLICATE_LABEL}\n\n{send.text}".strip())


def _key(row_id: str, part: int) -> str:
    return blake2b(f"{row_id}/{part}".encode(), digest_size=12).hexdigest()


def _as_file(text: str, adapter: Adapter[Any]) -> File | None:
    too_long = len(text) > max(_LONGEST_SPLIT_TEXT, adapter.capabilities.text_limit)
    return File("reply.md", "text/markdown", text.encode()) if too_long else None


def _inline(file: File) -> str:
    text = file.content[: MAX_INLINE_FILE_BYTES + 1].decode(errors="replace")
    if len(file.content) > MAX_INLINE_FILE_BYTES or "\ufffd" in text or "\x00" in text:
        raise Permanent(
            msg("This channel cannot take the file, and only a text file of up to 16 KiB can go as a message")
        )
    return f"{file.name}\n{as_code_block(text)}"
