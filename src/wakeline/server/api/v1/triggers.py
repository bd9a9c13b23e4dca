"""Schedules and callbacks for admins, and the callbacks' door."""

from typing import Literal

from fastapi import APIRouter, Response

from wakeline.pipeline.triggers import callbacks, calls, schedules
from wakeline.pipeline.triggers.callbacks import CALLBACKS
from wakeline.pipeline.triggers.schedules import SCHEDULES
from wakeline.server.api.dependencies import Admin, App, Paged
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.server.api.envelope import ok

router = APIRouter(prefix="/api/v1", tags=["triggers"])


async def call_back(call: Call) -> None:
    """Wakes the session that made the token. The answer is 204 even if the callback has ended."""
    body = await call.anonymous_body()
    with call.services.anonymous_bodies.holding(body):
        await callbacks.receive_call(call.services.store, call.path["token"], calls.Call(call.text_headers(), body))
    await call.respond(204)


routes = [DirectRoute("POST", callbacks.DOOR + "{token}", call_back, enveloped=False)]


@router.get("/webhook-endpoints")
async def list_endpoints(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Literal["active", "spent", "expired", "cancelled"] | None = None,
) -> Response:
    """The callbacks that agents have made, without their URLs."""
    page = await app.store.read(CALLBACKS.page, caller.workspace_id, agent, status, paging)
    return ok(page.under("webhook_endpoints"))


@router.delete("/webhook-endpoints/{uuid}")
async def cancel_endpoint(app: App, caller: Admin, uuid: str) -> Response:
    return ok({"webhook_endpoint": await app.store.write(caller.workspace_id, callbacks.cancel_callback, uuid)})


@router.post("/schedules")
async def add_schedule(app: App, caller: Admin, body: schedules.AdminSchedule) -> Response:
    made = await app.store.write(caller.workspace_id, schedules.create_admin_schedule, body, caller.id)
    return ok({"schedule": made})


@router.get("/schedules")
async def get_schedules(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Literal["active", "paused", "done", "cancelled"] | None = None,
) -> Response:
    """Admins' and agents' alike, newest first."""
    return ok((await app.store.read(SCHEDULES.page, caller.workspace_id, agent, status, paging)).under("schedules"))


@router.get("/schedules/{uuid}")
async def get_schedule(app: App, caller: Admin, uuid: str) -> Response:
    found = await app.store.read(
        lambda reader: SCHEDULES.show(reader, SCHEDULES.get(reader, caller.workspace_id, uuid))
    )
    return ok({"schedule": found})


@router.post("/schedules/{uuid}/pause")
async def pause(app: App, caller: Admin, uuid: str) -> Response:
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.pause_schedule, uuid)})


@router.post("/schedules/{uuid}/resume")
async def resume(app: App, caller: Admin, uuid: str) -> Response:
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.resume_schedule, uuid)})


@router.delete("/schedules/{uuid}")
async def cancel(app: App, caller: Admin, uuid: str) -> Response:
    """Its turn is cancelled too, if that is still pending."""
    return ok({"schedule": await app.store.write(caller.workspace_id, schedules.cancel_schedule, uuid)})
