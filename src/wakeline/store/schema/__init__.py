"""The tables, one module for each area. Importing this package completes `metadata`."""

from wakeline.store.schema import (
    audit,
    bindings,
    board,
    bulk_writes,
    delegations,
    drafts,
    event_log,
    identity,
    mirror,
    notifications,
    outbox,
    pull_requests,
    search,
    submissions,
    triggers,
    turns,
    usage,
)
from wakeline.store.schema.base import metadata

__all__ = [
    "audit",
    "bindings",
    "board",
    "bulk_writes",
    "delegations",
    "drafts",
    "event_log",
    "identity",
    "metadata",
    "mirror",
    "notifications",
    "outbox",
    "pull_requests",
    "search",
    "submissions",
    "triggers",
    "turns",
    "usage",
]
