"""What an adapter returns when the gateway asks it to read back a thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.wire.facts import Entry


@dataclass(frozen=True)
class ThreadHistory:
    entries: Sequence[Entry]
    """Oldest first: the thread's first message, then its latest ones. The account's own have `own` set."""
    complete: bool = True
    """False if the thread has messages that `entries` lacks."""
