"""Schedules and callbacks."""

from typing import Any

from pydantic import BaseModel, Field

from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.pipeline.triggers.schedule_changes import ScheduleChange, change_schedule
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Fields, Section, Visit
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.identity.agents import agents_of

section = Section(admins_only=True)


class _Interval(BaseModel):
    minutes: float = Field(ge=1, le=5_000_000)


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
    wanted = schedules.AdminSchedule.model_validate(_read(visit.fields) | visit.fields.only("agent_uid"))
    schedules.create_admin_schedule(tx, visit.app.vault, wanted, visit.caller.id)


@section.form("/schedules/{uuid}")
def edit(tx: Tx, visit: Visit, uuid: str) -> None:
    given = _read(visit.fields)
    stored = schedules.SCHEDULES.show(tx, schedules.live_schedule(tx, uuid, None))
    # The form shows a time without its seconds, so a time that was not touched is left as it is.
    if stored["at"] and (given.get("at"), given.get("timezone")) == (stored["at"][:16], stored["timezone"]):
        del given["at"]
    change_schedule(tx, visit.app.vault, uuid, ScheduleChange.model_validate(given))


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


def _read(fields: Fields) -> dict[str, Any]:
    given = fields.only("prompt") | fields.filled("timezone") | {"check": fields["check"].strip() or None}
    if fields["repeat"] == "interval":
        given["every_s"] = _Interval.model_validate(fields.only("minutes")).minutes * 60
    else:
        when = "at" if fields["repeat"] == "once" else "cron"
        given[when] = fields[when]
    if fields.only("deliver_binding", "deliver_channel"):
        target = {"binding": fields["deliver_binding"], "channel_id": fields["deliver_channel"]}
        given["deliver_to"] = target if fields.filled("deliver_binding", "deliver_channel") else None
    return given
