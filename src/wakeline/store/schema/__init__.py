"""The tables, one module for each area. Importing this package completes `metadata`."""

from wakeline.store.schema import (
    board,
    event_log,
    identity,
    mirror,
    notifications,
    outbox,
    signals,
    triggers,
    turns,
    upkeep,
)
from wakeline.store.schema.base import metadata

__all__ = [
    "board",
    "event_log",
    "identity",
    "metadata",
    "mirror",
    "notifications",
    "outbox",
    "signals",
    "triggers",
    "turns",
    "upkeep",
]
