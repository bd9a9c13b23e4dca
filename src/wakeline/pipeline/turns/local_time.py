"""Decides which time zone a turn's prompt and schedules use."""

from wakeline.pipeline.turns.events import ActorEvent
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import CHECK_BACK, CRON_FIRE
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.workspaces import workspace_timezone
from wakeline.workspace.sessions.records import Session


def follow_sender(session: Session, newest: ActorEvent) -> None:
    """Takes the zone of the message's sender, or of the schedule. Other events, such as a button press, keep it."""
    if newest.entry:
        session.timezone = newest.entry.author_timezone
    elif newest.turn.type in (CRON_FIRE, CHECK_BACK) and newest.turn.data:
        session.timezone = newest.turn.data.get("schedule", {}).get("timezone")


def session_timezone(tx: Tx, session: Session) -> str:
    return session.timezone or binding_timezone(tx, session.binding_id)


def binding_timezone(tx: Tx, binding_id: str | None) -> str:
    binding = routing_of(tx).by_id.get(binding_id or "")
    return (binding and binding.rules.timezone) or tx.cached(workspace_timezone)
