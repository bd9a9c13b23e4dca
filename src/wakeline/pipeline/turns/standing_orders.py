"""Finds the standing orders of the channel to which a session's replies are delivered."""

from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.mirror.conversation import delivery_target
from wakeline.workspace.sessions.records import Session


def orders_where_delivered(routing: Routing, session: Session) -> str | None:
    """They belong to the binding that carries the replies, which need not be the session's own."""
    target = delivery_target(routing, session)
    carrier = routing.of_agent(session.agent_id, target["binding"]) if target else None
    return carrier.rules.standing_orders.get(target["channel_id"]) if carrier and target else None
