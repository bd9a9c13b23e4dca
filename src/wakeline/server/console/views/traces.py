"""What a person needs beside the trace to understand it: the message, and the state of what it waits for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from wakeline.common.ids import derived_id
from wakeline.errors import NotFound
from wakeline.pipeline.inbound.trace import FactView
from wakeline.pipeline.turns.views import TurnDetail
from wakeline.store.schema.bindings import senders
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.records import (
    MirroredEntry,
    entries_by_address,
    entries_by_id,
    entry_address,
    sightings_of,
)
from wakeline.workspace.sessions.connections import Presence, pauses_of
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Session


@dataclass
class Origin:
    """Each part is None where it was never mirrored, or is gone."""

    binding: Binding | None = None
    channel: MirroredChannel | None = None
    entry: MirroredEntry | None = None
    vouched: bool = False


@dataclass(frozen=True)
class Circumstances:
    session: Session | None
    origin: Origin
    online: bool
    paused: bool = False


def origins_of(reader: Reader, routing: Routing, facts: Sequence[FactView]) -> list[Origin]:
    """A fact has its entry only if its own binding kept that, so a filtered one has no text here either."""
    origins = [Origin(_binding_of(routing, fact)) for fact in facts]
    places = [
        (origin, origin.binding.id, origin.binding.channel_id(fact["channel_id"]), fact["entry_id"] or "")
        for fact, origin in zip(facts, origins, strict=True)
        if origin.binding and fact["channel_id"]
    ]
    channels = channels_by_id(reader, {channel_id for _, _, channel_id, _ in places})
    entries = entries_by_address(reader, {entry_address(*place[2:]) for place in places})
    sightings = sightings_of(reader, [entry.id for entry in entries.values()])
    for origin, binding_id, channel_id, entry_id in places:
        entry = entries.get(entry_address(channel_id, entry_id))
        origin.channel = channels.get(channel_id)
        if entry and not entry.removed_at and (sighting := sightings.get((entry.id, binding_id))):
            origin.entry, origin.vouched = entry, sighting.vouched
    return origins


def circumstances_of(reader: Reader, routing: Routing, turn: TurnDetail) -> Circumstances:
    session = next(iter(read_sessions(reader, [turn["session_uuid"]])), None)
    if session is None:
        return Circumstances(None, Origin(), online=False)
    channel_id, entry_id = session.channel_id or "", turn["entry_uuid"] or ""
    origin = Origin(
        routing.by_id.get(session.binding_id or ""),
        channels_by_id(reader, [channel_id]).get(channel_id),
        entries_by_id(reader, [entry_id]).get(entry_id),
    )
    online = bool(Presence(reader, [session.agent_id]).live(session.agent_id))
    return Circumstances(session, origin, online, paused=bool(pauses_of(reader, [session.agent_id])))


def sender_of(reader: Reader, binding: Binding, native_id: str | None) -> Any:
    """None unless the sender is held, approved or blocked."""
    return reader.one(select(senders).where(senders.c.id == derived_id(binding.id, native_id or "")))


def _binding_of(routing: Routing, fact: FactView) -> Binding | None:
    try:
        return routing.named(fact["agent_uid"] or "", fact["binding_name"] or "")
    except NotFound:
        return None
