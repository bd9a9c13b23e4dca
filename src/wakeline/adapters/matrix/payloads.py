"""The parts of the client-server API's JSON that the adapter reads."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from wakeline.adapters.api import BadRequest, shaped

Json = dict[str, Any]

ENCRYPTED = "m.room.encrypted"
# Marks a message as a program's, so that two agents in one room do not answer each other for ever.
AUTOMATED = "org.matrix.msc1767.automated"


def object_at(value: Any, *path: str) -> Json:
    """The object at `path`, or an empty one. An event's content is whatever its sender wrote."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_at(value: Any, *path: str) -> str:
    found = object_at(value, *path[:-1]).get(path[-1])
    return found if isinstance(found, str) else ""


class Event(Struct):
    type: str
    sender: str
    content: Json = {}
    event_id: str = ""
    origin_server_ts: int = 0
    state_key: str | None = None
    redacts: str | None = None
    unsigned: Json = {}

    @property
    def relation(self) -> Json:
        return object_at(self.content, "m.relates_to")

    def related(self, kind: str) -> str | None:
        """The event to which this one has a relation of this kind."""
        return text_at(self.relation, "event_id") or None if self.relation.get("rel_type") == kind else None

    def membership_of(self, user_id: str) -> str | None:
        is_theirs = self.type == "m.room.member" and self.state_key == user_id
        return text_at(self.content, "membership") if is_theirs else None


def events_in(payloads: Iterable[Any]) -> list[Event]:
    """Skips what is no event, so that it cannot hold up the rest."""
    events = []
    for payload in payloads:
        with suppress(BadRequest):
            events.append(shaped(payload, Event))
    return events


class Events(Struct):
    events: list[Any] = []


class Timeline(Events):
    limited: bool = False
    prev_batch: str | None = None


class JoinedRoom(Struct):
    timeline: Timeline | None = None
    state: Events | None = None


class InvitedRoom(Struct):
    invite_state: Events | None = None


class SyncedRooms(Struct):
    join: dict[str, JoinedRoom] = {}
    invite: dict[str, InvitedRoom] = {}
    leave: Json = {}


class Sync(Struct):
    next_batch: str
    rooms: SyncedRooms | None = None
    to_device: Events | None = None
    device_one_time_keys_count: dict[str, int] = {}
    device_unused_fallback_key_types: list[str] | None = None


class Page(Struct):
    chunk: list[Any] = []
    end: str | None = None
    next_batch: str | None = None


class Identity(Struct):
    user_id: str
    device_id: str | None = None


class Members(Struct):
    joined: dict[str, Json]


class Created(Struct):
    event_id: str


class Uploaded(Struct):
    content_uri: str


class Keys(Struct):
    device_keys: dict[str, dict[str, Json]] = {}
    one_time_keys: dict[str, dict[str, dict[str, Json]]] = {}
    master_keys: dict[str, Json] = {}
    failures: Json = {}
