"""Finds the messages that a turn's messages point at: the one replied to, and the first one of the thread."""

from typing import Literal

from msgspec import Struct

from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.mirror.records import MirroredEntry, binding_entries_of, find_entry


class Reference(Struct, gc=False):
    relation: Literal["replied to", "thread start"]
    native_id: str
    entry: MirroredEntry | None = None
    """None if the mirror lacks the message, it was removed, or the agent may not see it."""
    why_absent: Literal["unknown", "removed", "withheld"] | None = None
    own: bool = False
    trusted: bool = False
    seen_arrive: bool = False
    """Whether the binding received or sent the message when it was written."""
    is_new: bool = True
    """False for the start of a thread in which the agent has already answered. Its files are not handed over again."""


def find_reference(
    reader: Reader,
    routing: Routing,
    binding: Binding,
    channel_id: str,
    relation: Literal["replied to", "thread start"],
    native_id: str,
) -> Reference:
    entry = find_entry(reader, channel_id, native_id)
    if entry is None:
        return Reference(relation, native_id, why_absent="unknown")
    seen = binding_entries_of(reader, [entry.id])
    here = seen.get((entry.id, binding.id))
    seen_arrive = here is not None and here.state != "fetched"
    if entry.removed_at:
        return Reference(relation, native_id, why_absent="removed", seen_arrive=seen_arrive)
    senders = (routing.by_id.get(it.binding_id) for it in seen.values() if it.state in ("sent", "notice"))
    own = any(it and it.agent_id == binding.agent_id for it in senders)
    own |= here is not None and here.state == "fetched" and entry.author_id is None
    # The mirror is shared. An entry that only another binding has may be one that this binding's filter refused.
    if here is None and not own:
        return Reference(relation, native_id, why_absent="unknown")
    standing = binding.standing(entry.author_id or "", bool(here and here.vouched))
    if standing == "blocked" and not own:
        return Reference(relation, native_id, why_absent="withheld", seen_arrive=seen_arrive)
    return Reference(relation, native_id, entry, None, own, own or standing == "trusted", seen_arrive)
