"""Schedules and callbacks for admins."""

from typing import Literal, TypedDict

from fastapi import APIRouter

from wakeline.pipeline.tools.triggers import OneSchedule
from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.pipeline.triggers.callbacks import CALLBACKS
from wakeline.pipeline.triggers.schedule_changes import ScheduleChange, change_schedule
from wakeline.pipeline.triggers.schedules import SCHEDULES
from wakeline.server.api.dependencies import Admin, App, Paged
from wakeline.server.api.envelope import Ok, Paginated, ok

router = APIRouter(prefix="/api/v1", tags=["triggers"])


class CallbackPage(Paginated):
    webhook_endpoints: list[callbacks.CallbackView]


class CallbackResult(TypedDict):
    webhook_endpoint: callbacks.CallbackView


class SchedulePage(Paginated):
    schedules: list[schedules.ScheduleView]


@router.get("/webhook-endpoints")
async def list_callbacks(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Literal["active", "spent", "expired", "cancelled"] | None = None,
) -> Ok[CallbackPage]:
    """The callbacks that agents have made, without their URLs."""
    page = await app.store.read(CALLBACKS.page, caller.workspace_id, agent, status, paging)
    return ok({"webhook_endpoints": page.items, "next_cursor": page.next_cursor})


@router.delete("/webhook-endpoints/{uuid}")
async def cancel_callback(app: App, caller: Admin, uuid: str) -> Ok[CallbackResult]:
    return ok({"webhook_endpoint": await app.store.write(caller.workspace_id, callbacks.cancel_callback, uuid)})


@router.post("/schedules")
async def create_schedule(app: App, caller: Admin, body: schedules.AdminSchedule) -> Ok[OneSchedule]:
    made = await app.store.write(caller.workspace_id, schedules.create_admin_schedule, app.vault, body, caller.id)
    return ok({"schedule": made})


@router.get("/schedules")
async def list_schedules(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Literal["active", "paused", "done", "cancelled"] | None = None,
) -> Ok[SchedulePage]:
    """The schedules of both admins and agents, newest first."""
    page = await app.store.read(SCHEDULES.page, caller.workspace_id, agent, status, paging)
    return ok({"schedules": page.items, "next_cursor": page.next_cursor})


@router.get("/schedules/{uuid}")
async def get_schedule(app: App, caller: Admin, uuid: str) -> Ok[OneSchedule]:
    found = await app.store.read(
        lambda reader: SCHEDULES.show(reader, SCHEDULES.get(reader, caller.workspace_id, uuid))
    )
    return ok({"schedule": found})


@router.patch("/schedules/{uuid}")
async def patch_schedule(app: App, caller: Admin, uuid: str, body: ScheduleChange) -> Ok[OneSchedule]:
    """Changes only what it names. The schedule keeps its session, and so its memory of earlier runs."""
    return ok({"schedule": await app.store.write(caller.workspace_id, change_schedule, app.vault, uuid, body)})


@router.post("/schedules/{uuid}/pause")
async def pause_schedule(app: App, caller: Admin, uuid: str) -> Ok[OneSchedule]:
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.pause_schedule, uuid)})


@router.post("/schedules/{uuid}/resume")
async def resume_schedule(app: App, caller: Admin, uuid: str) -> Ok[OneSchedule]:
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.resume_schedule, uuid)})


@router.delete("/schedules/{uuid}")
async def cancel_schedule(app: App, caller: Admin, uuid: str) -> Ok[OneSchedule]:
    """Cancels the schedule, and its last turn if that is still pending."""
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.cancel_schedule, uuid)})
