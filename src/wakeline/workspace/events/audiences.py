"""Audiences say whom a log event is for, and subscriptions say which audiences a stream receives."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from wakeline.store.commits import Event

ACTIVITY = "activity"
ACCESS = "access"
"""No stream receives these events. They tell each instance, in order, that a project's members have changed."""
_PROJECT = "project:"
_EVERY_PROJECT = "projects"
_RECIPIENT = "to:"


class AccessChange(Struct):
    project_id: str
    member_ids: list[str] | None


class _About(Struct, rename="camel"):
    project_uuid: str | None = None


def project(project_id: str) -> str:
    """The audience of a change frame."""
    return _PROJECT + project_id.strip().lower()


def recipient(party_id: str) -> str:
    """The audience of a user's or an agent's notification frames."""
    return _RECIPIENT + party_id


def connection(connection_id: str) -> str:
    return "connection:" + connection_id


def reached_by(audience: str) -> tuple[str, ...]:
    return (audience, _EVERY_PROJECT) if audience.startswith(_PROJECT) else (audience,)


class Subscription(Struct, frozen=True, cache_hash=True):
    """The audiences that a stream receives. Streams with equal subscriptions share the same rendered bytes."""

    audiences: frozenset[str]
    names_notifications: bool = False
    hidden: frozenset[str] = frozenset()
    """The ids of the private projects that the stream's reader may not see."""

    @classmethod
    def in_changes(cls, project_id: str | None, party_id: str | None, activity: bool) -> "Subscription":
        audiences = {project(project_id) if project_id else _EVERY_PROJECT}
        if party_id:
            audiences.add(recipient(party_id))
        if activity:
            audiences.add(ACTIVITY)
        return cls(frozenset(audiences), names_notifications=True)

    @classmethod
    def in_notifications(cls, party_id: str, connection_id: str | None) -> "Subscription":
        return cls(frozenset([recipient(party_id), *([connection(connection_id)] if connection_id else [])]))

    def wants(self, event: Event) -> bool:
        return not self.audiences.isdisjoint(reached_by(event.audience)) and not (self.hidden and self.hides(event))

    def hides(self, event: Event) -> bool:
        if event.audience.startswith(_RECIPIENT):
            return msgspec.json.decode(event.data, type=_About).project_uuid in self.hidden
        return event.audience.removeprefix(_PROJECT) in self.hidden

    def render(self, events: Iterable[Event]) -> bytes:
        return "".join(f"id: {e.seq}\n{self._name(e.audience)}data: {e.data}\n\n" for e in events).encode()

    def _name(self, audience: str) -> str:
        if audience == ACTIVITY:
            return "event: activity\n"
        return "event: notifications\n" if self.names_notifications and audience.startswith(_RECIPIENT) else ""
