"""Stores the provider events that were acknowledged and need more work."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

from sqlalchemy import bindparam, delete, select

from wakeline.adapters.api import Deferred
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import deferred_events
from wakeline.store.slices import BulkWrite, Subject, scan_stage
from wakeline.store.transaction import Tx

DEFERRED_JOB = "deferred_events"

DeferredKind = Literal["event", "file", "failure"]
"""An event for the adapter to translate, a short-lived file to copy, or a report that a sent message failed."""


def defer_events(tx: Tx, config_id: str, events: Sequence[Deferred], kind: DeferredKind = "event") -> None:
    rows = [
        {
            "id": tx.new_id(),
            "workspace_id": tx.workspace_id,
            "config_id": config_id,
            "queue": sha256(ascii((config_id, kind, event.channel_id)).encode()).hexdigest(),
            "kind": kind,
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
    _RETRY.begin(tx, config=config_id)


def drop_deferred_events(tx: Tx, config_id: str) -> None:
    _DROP.begin(tx, config=config_id)


def _make_due(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    tx.update(deferred_events, [{"id": row.id, "due_at": tx.now, "tries": 0} for row in rows])
    tx.wake_job(DEFERRED_JOB)


def _delete(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    tx.run(delete(deferred_events).where(among(deferred_events.c.id, "ids")), ids=[row.id for row in rows])


_ALL = select(deferred_events.c.id)
_OF_CONFIG = deferred_events.c.config_id == bindparam("config")
_RETRY = BulkWrite("retry deferred events", scan_stage(_ALL, _OF_CONFIG & (deferred_events.c.tries > 0), _make_due))
_DROP = BulkWrite("drop deferred events", scan_stage(_ALL, _OF_CONFIG, _delete))
