"""What became of each event: the trace, turns and deliveries."""

from typing import Any, get_args

from wakeline.pipeline.inbound.trace import TraceFilter, get_trace, list_receipts
from wakeline.pipeline.outbox import admin as outbox
from wakeline.pipeline.outbox.records import OutboxStatus
from wakeline.pipeline.turns import control
from wakeline.pipeline.turns.views import TurnDetail, get_turn, list_turns
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.server.console.views.traces import origins_of, sender_of, turn_context_of
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.mirror.views import channel_title
from wakeline.workspace.sessions.records import TurnStatus

section = Section(admins_only=True)

FACT_STATUSES = ("accepted", "recorded", "held", "filtered", "ignored", "duplicate", "refused")


@section.page("/trace")
def events(reader: Reader, visit: Visit) -> View:
    routing = Routing(reader, visit.workspace_id)
    agent_uid, _, binding_name = visit.fields["binding"].partition("/")
    wanted = TraceFilter(agent_uid, binding_name, visit.fields.choice("status", FACT_STATUSES))
    page = list_receipts(reader, visit.workspace_id, wanted, visit.paging)
    return View(
        "trace/events",
        page=page,
        origins=origins_of(reader, routing, page.items),
        statuses=FACT_STATUSES,
        bindings=sorted(f"{it.agent_uid}/{it.name}" for it in routing.by_id.values()),
    )


@section.page("/trace/{uuid}")
def event(reader: Reader, visit: Visit, uuid: str) -> View:
    fact, routing = get_trace(reader, visit.workspace_id, uuid), Routing(reader, visit.workspace_id)
    [origin] = origins_of(reader, routing, [fact])
    sender = sender_of(reader, origin.binding, fact["sender_id"]) if origin.binding else None
    return View("trace/event", fact=fact, origin=origin, sender=sender, **_about_turn(reader, routing, fact["turn"]))


@section.page("/turns")
def turns(reader: Reader, visit: Visit) -> View:
    status = visit.fields.choice("status", get_args(TurnStatus))
    page = list_turns(reader, visit.workspace_id, visit.fields["agent"], status, visit.paging)
    return View("trace/turns", page=page, statuses=get_args(TurnStatus))


@section.page("/turns/{uuid}")
def turn(reader: Reader, visit: Visit, uuid: str) -> View:
    found = get_turn(reader, visit.workspace_id, uuid)
    return View("trace/turn", **_about_turn(reader, Routing(reader, visit.workspace_id), found))


@section.page("/deliveries")
def deliveries(reader: Reader, visit: Visit) -> View:
    status = visit.fields.choice("status", get_args(OutboxStatus))
    page = outbox.list_outbox(reader, visit.workspace_id, status, visit.paging)
    channels = channels_by_id(reader, {row["channel_uuid"] for row in page.items if row["channel_uuid"]})
    routing = Routing(reader, visit.workspace_id)
    titles = {channel.id: channel_title(routing, channel) for channel in channels.values()}
    return View("trace/deliveries", page=page, channels=titles, statuses=get_args(OutboxStatus))


@section.form("/turns/{uuid}/retry")
def retry_turn(tx: Tx, _visit: Visit, uuid: str) -> None:
    control.retry_turn(tx, uuid)


@section.form("/turns/{uuid}/cancel")
def cancel_turn(tx: Tx, _visit: Visit, uuid: str) -> None:
    control.cancel_turn(tx, uuid)


@section.form("/turns/{uuid}/dismiss")
def dismiss_turn(tx: Tx, _visit: Visit, uuid: str) -> None:
    control.dismiss_turn(tx, uuid)


@section.form("/deliveries/{uuid}/dismiss")
def dismiss_delivery(tx: Tx, _visit: Visit, uuid: str) -> None:
    outbox.dismiss_row(tx, uuid)


@section.form("/deliveries/{uuid}/retry")
def retry_delivery(tx: Tx, _visit: Visit, uuid: str) -> None:
    outbox.retry_row(tx, uuid)


@section.form("/deliveries/{uuid}/cancel")
def cancel_delivery(tx: Tx, _visit: Visit, uuid: str) -> None:
    outbox.cancel_row(tx, uuid)


def _about_turn(reader: Reader, routing: Routing, found: TurnDetail | None) -> dict[str, Any]:
    if found is None:
        return {"turn": None, "around": None}
    return {"turn": found, "around": turn_context_of(reader, routing, found), "retryable": control.RETRYABLE}
