"""What listeners hear after a commit, on this instance or from another."""

from typing import Any

from msgspec import Struct

CONFIG_CHANGED = "config"
"""The name of the jobs that are woken on every instance when a workspace's config changes."""


class Event(Struct, array_like=True, gc=False):
    seq: int
    audience: str
    data: str
    """The frame's JSON, encoded once."""


class Commit(Struct):
    """A doorbell: the database has the truth, and `events` may be fewer than `event_seq` implies."""

    workspace_id: str
    event_seq: int = 0
    config_version: int = 0
    config_changed: bool = False
    events: list[Event] = []
    jobs_due: dict[str, int] = {}
    notes: list[tuple[str, dict[str, Any]]] = []
    remote: bool = False
