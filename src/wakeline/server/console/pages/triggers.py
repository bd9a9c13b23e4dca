"""Schedules and callbacks."""

from pydantic import BaseModel

from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.identity.agents import agents_of

section = Section(admins_only=True)


class _Interval(BaseModel):
    minutes: float


@section.page("/schedules")
def all_schedules(reader: Reader, visit: Visit) -> View:
    return View(
        "triggers/schedules",
        page=schedules.SCHEDULES.page(reader, visit.workspace_id, None, None, visit.paging),
        agents={agent.uid: agent.name for agent in reader.all(agents_of(visit.workspace_id))},
    )


@section.page("/callbacks")
def all_callbacks(reader: Reader, visit: Visit) -> View:
    page = callbacks.CALLBACKS.page(reader, visit.workspace_id, None, None, visit.paging)
    return View("triggers/callbacks", page=page)


@section.form("/schedules")
def create(tx: Tx, visit: Visit) -> None:
    fields = visit.fields
    given = fields.filled("agent_uid", "prompt", "timezone")
    if fields["repeat"] == "interval":
        given["every_s"] = _Interval.model_validate(fields.only("minutes")).minutes * 60
    else:
        given |= fields.filled("at" if fields["repeat"] == "once" else "cron")
    if fields["deliver_binding"].strip() or fields["deliver_channel"].strip():
        given["deliver_to"] = {"binding": fields["deliver_binding"], "channel_id": fields["deliver_channel"]}
    schedules.create_admin_schedule(tx, schedules.AdminSchedule.model_validate(given), visit.caller.id)


@section.form("/schedules/{uuid}/pause")
def pause(tx: Tx, _visit: Visit, uuid: str) -> None:
    schedules.pause_schedule(tx, uuid)


@section.form("/schedules/{uuid}/resume")
def resume(tx: Tx, _visit: Visit, uuid: str) -> None:
    schedules.resume_schedule(tx, uuid)


@section.form("/schedules/{uuid}/cancel")
def cancel(tx: Tx, _visit: Visit, uuid: str) -> None:
    schedules.cancel_schedule(tx, uuid)


@section.form("/callbacks/{uuid}/cancel")
def cancel_callback(tx: Tx, _visit: Visit, uuid: str) -> None:
    callbacks.cancel_callback(tx, uuid)
