"""Reads a delivery report (RFC 3464), to learn which of the agent's mails did not arrive."""

from email.message import Message

from wakeline.adapters.api import EntryRef, Permanent
from wakeline.adapters.email.compose import is_own_id
from wakeline.adapters.email.content import bytes_of, inner_parts, parse_head
from wakeline.adapters.email.headers import first, mailboxes, message_ids

_LONGEST_CAUSE = 300


def failure_in(report: Message, own_address: str) -> tuple[EntryRef, Permanent] | None:
    """A report cannot be authenticated. It is believed because only the mail's recipient knows its `Message-ID`."""
    parts = {part.get_content_type(): part for part in inner_parts(report)}
    statuses = inner_parts(parts.get("message/delivery-status", Message()))
    failed = next((it for it in statuses if first(it, "action").lower().startswith("failed")), None)
    returned = parts.get("message/rfc822", parts.get("text/rfc822-headers"))
    if failed is None or returned is None:
        return None
    original = next(iter(inner_parts(returned)), None) or parse_head(bytes_of(returned))
    ids, recipients = message_ids(original, "message-id"), mailboxes(original, "to")
    if not (ids and recipients and is_own_id(ids[0], own_address)):
        return None
    cause = first(failed, "diagnostic-code").partition(";")[2].strip() or first(failed, "status")
    return EntryRef(recipients[0][1], ids[0]), Permanent(f"The mail bounced: {cause[:_LONGEST_CAUSE]}")
