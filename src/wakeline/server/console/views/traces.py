"""Context for the trace pages: the message behind a fact, and the state of a turn's agent and session."""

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
from wakeline.workspace.identity.agents import find_agent
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.records import (
    MirroredEntry,
    binding_entries_of,
    entries_by_address,
    entries_by_id,
    entry_address,
)
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Session


@dataclass
class Origin:
    """Where a fact came from. A field is None if it was never mirrored or has been deleted."""

    binding: Binding | None = None
    channel: MirroredChannel | None = None
    entry: MirroredEntry | None = None
    vouched: bool = False


@dataclass(frozen=True)
class TurnContext:
    session: Session | None
    origin: Origin
    can_run: bool
    """False once the turn's agent or binding has been removed."""


def origins_of(reader: Reader, routing: Routing, facts: Sequence[FactView]) -> list[Origin]:
    """An origin includes the entry only if the fact's own binding mirrored it, so a filtered fact shows no text."""
    origins = [Origin(_binding_of(routing, fact)) for fact in facts]
    places = [
        (origin, origin.binding.id, origin.binding.channel_id(fact["channel_id"]), fact["entry_id"] or "")
        for fact, origin in zip(facts, origins, strict=True)
        if origin.binding and fact["channel_id"]
    ]
    channels = channels_by_id(reader, {channel_id for _, _, channel_id, _ in places})
    entries = entries_by_address(reader, {entry_address(*place[2:]) for place in places})
    sightings = binding_entries_of(reader, [entry.id for entry in entries.values()])
    for origin, binding_id, channel_id, entry_id in places:
        entry = entries.get(entry_address(channel_id, entry_id))
        origin.channel = channels.get(channel_id)
        if entry and not entry.removed_at and (sighting := sightings.get((entry.id, binding_id))):
            origin.entry, origin.vouched = entry, sighting.vouched
    return origins


def turn_context_of(reader: Reader, routing: Routing, turn: TurnDetail) -> TurnContext:
    session = next(iter(read_sessions(reader, [turn["session_uuid"]])), None)
    if session is None:
        return TurnContext(None, Origin(), can_run=False)
    channel_id, entry_id = session.channel_id or "", turn["entry_uuid"] or ""
    origin = Origin(
        routing.by_id.get(session.binding_id or ""),
        channels_by_id(reader, [channel_id]).get(channel_id),
        entries_by_id(reader, [entry_id]).get(entry_id),
    )
    has_agent = find_agent(reader, session.workspace_id, turn["agent_uid"] or "") is not None
    return TurnContext(session, origin, can_run=has_agent and bool(origin.binding or not session.binding_id))


def sender_of(reader: Reader, binding: Binding, native_id: str | None) -> Any:
    """Returns the sender's row, which exists only for a sender who is held, approved or blocked."""
    return reader.one(select(senders).where(senders.c.id == derived_id(binding.id, native_id or "")))


def _binding_of(routing: Routing, fact: FactView) -> Binding | None:
    try:
        return routing.named(fact["agent_uid"] or "", fact["binding_name"] or "")
    except NotFound:
        return None
