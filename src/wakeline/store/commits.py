"""The summary of a commit that listeners receive, from this instance or another."""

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
    """Tells listeners that a workspace changed. `events` may be incomplete; the event log has all up to `event_seq`."""

    workspace_id: str
    event_seq: int = 0
    config_version: int = 0
    config_changed: bool = False
    events: list[Event] = []
    jobs_due: dict[str, int] = {}
    notes: list[tuple[str, dict[str, Any]]] = []
    remote: bool = False
