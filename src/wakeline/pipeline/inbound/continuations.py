"""Finds the later parts of a message in a group. Only the first part mentions the agent, and each is a new entry."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import bindparam, select

from wakeline.store.dialects import among, listed
from wakeline.store.schema.mirror import binding_entries, entries
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Entry


class OpenBurst(Struct, gc=False):
    """A channel's latest entry, if it addressed an agent so recently that another part of it may follow."""

    entry_id: str
    binding_id: str
    sender_id: str | None
    thread_id: str | None
    settle_ms: int
    """Not 0 if the adapter said that more follows."""

    def is_continued_by(self, entry: Entry, thread_id: str | None) -> bool:
        # One of the two must carry a hint, or whatever the sender said next would address the agent.
        hinted = bool(self.settle_ms or entry.more_follows)
        same_sender = entry.author is not None and entry.author.id == self.sender_id
        return hinted and same_sender and not entry.edited and thread_id in (None, self.thread_id)


_channels, _recent = listed("channels"), entries.alias("recent")
_latest = select(_recent.c.id).where(_recent.c.channel_id == _channels.c.value).order_by(_recent.c.id.desc()).limit(1)
_LATEST = Prepared(select(_channels.c.value, _latest.correlate(_channels).scalar_subquery().label("entry_id")))
_OPEN = Prepared(
    select(*binding_entries.c["entry_id", "binding_id"], *turns.c["sender_id", "thread_id", "settle_ms"])
    .join_from(binding_entries, turns, turns.c.id == binding_entries.c.turn_id)
    .where(among(binding_entries.c.entry_id, "ids"), binding_entries.c.state == "accepted")
    .where(turns.c.burst_until > bindparam("now")),
    OpenBurst,
)


def open_bursts(tx: Tx, channel_ids: Collection[str]) -> dict[str, OpenBurst]:
    """By channel id. Given both steps as one query, PostgreSQL starts from the turns and reads them all."""
    latest = tx.all(_LATEST, channels=list(channel_ids)) if channel_ids else []
    channel_of = {row.entry_id: row.value for row in latest if row.entry_id}
    found = tx.all(_OPEN, ids=list(channel_of), now=tx.now) if channel_of else []
    return {channel_of[burst.entry_id]: burst for burst in found}
