"""Stores the provider events that an adapter has acknowledged and will translate later."""

from collections.abc import Sequence
from hashlib import sha256

from sqlalchemy import delete, update

from wakeline.adapters.api import Deferred
from wakeline.store.schema.bindings import deferred_events
from wakeline.store.transaction import Tx

DEFERRED_JOB = "deferred_events"


def defer_events(tx: Tx, config_id: str, events: Sequence[Deferred]) -> None:
    rows = [
        {
            "id": tx.new_id(),
            "workspace_id": tx.workspace_id,
            "config_id": config_id,
            "queue": sha256(ascii((config_id, event.channel_id)).encode()).hexdigest(),
            "payload": event.payload,
            "created_at": tx.now,
            "due_at": tx.now,
            "tries": 0,
        }
        for event in events
    ]
    tx.insert(deferred_events, rows)
    tx.wake_job(DEFERRED_JOB)


def retry_deferred_events(tx: Tx, config_id: str) -> None:
    failed = (deferred_events.c.config_id == config_id) & (deferred_events.c.tries > 0)
    if tx.run(update(deferred_events).where(failed).values(due_at=tx.now, tries=0)):
        tx.wake_job(DEFERRED_JOB)


def drop_deferred_events(tx: Tx, config_id: str) -> None:
    tx.run(delete(deferred_events).where(deferred_events.c.config_id == config_id))
