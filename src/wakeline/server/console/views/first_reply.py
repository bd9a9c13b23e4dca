"""How far a workspace has come on the way to its first real reply."""

from typing import Literal

from sqlalchemy import select

from wakeline.store.schema.mirror import entries
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Reader

_TURNS_READ = 10


def best_reply(reader: Reader, workspace_id: str) -> Literal["echo", "real"] | None:
    """A daemon does not name its runner, so the echo runner is known by replies that repeat the message."""
    ended = select(*turns.c["id", "entry_id"]).where(turns.c.workspace_id == workspace_id, turns.c.status == "ended")
    latest = reader.all(ended.order_by(turns.c.id.desc()).limit(_TURNS_READ))
    for turn in latest:
        said = reader.scalar(select(entries.c.text).where(entries.c.id == (turn.entry_id or "")))
        reply = reader.scalar(
            select(outbox.c.text).where(outbox.c.turn_id == turn.id, outbox.c.purpose == "reply").limit(1)
        )
        if not (said and reply and f"\n{said.strip()}\n" in f"\n{reply.strip()}\n"):
            return "real"
    return "echo" if latest else None
