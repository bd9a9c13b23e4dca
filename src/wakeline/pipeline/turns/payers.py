"""Decides who is charged for a turn."""

from typing import Any, cast

from wakeline.pipeline.turns.events import ActorEvent
from wakeline.wire.daemon import ACTION_INVOKED, NOTIFICATION_RECEIVED
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.sessions.delegations import link_of
from wakeline.workspace.sessions.records import Payer, Session


def payer_of(session: Session, first: ActorEvent, home: MirroredChannel | None = None) -> Payer:
    """A turn is charged to whoever caused its first event, and to the binding and channel through which that came.

    `home` is the session's channel, for an event that has none.
    """
    turn, channel = first.turn, first.channel or home
    if link := link_of(turn.type, turn.data):
        return cast(Payer, link["payer"])
    payer = Payer() if turn.by_person else Payer(machine=True)
    if binding_id := first.binding.id if first.binding else session.binding_id:
        payer["binding_id"] = binding_id
    if channel:
        payer["channel_id"], payer["channel_name"] = channel.id, channel.name or channel.native_id
    sender_id, sender_name = _asker(first)
    if sender_id:
        payer["sender_id"], payer["sender_name"] = sender_id, (sender_name or sender_id)[:200]
    return payer


def _asker(event: ActorEvent) -> tuple[str | None, str | None]:
    turn = event.turn
    data: dict[str, Any] = turn.data or {}
    if event.entry and not turn.ambient:  # Nobody asks for an ambient turn.
        return event.entry.author_id, event.entry.author_name
    if turn.type == ACTION_INVOKED:
        return data["action"]["actor"]["id"], data["action"]["actor"]["name"]
    if turn.type == NOTIFICATION_RECEIVED and turn.by_person:
        return data["notification"]["actorUuid"], data["notification"]["actorName"]
    return None, None
