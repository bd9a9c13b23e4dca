"""What has come in and what became of it: channels, the trace, turns and the outbox."""

from typing import Annotated

from fastapi import APIRouter, Response

from wakeline.pipeline.inbound.trace import TraceFilter, get_trace, list_receipts
from wakeline.pipeline.outbox import admin as outbox
from wakeline.pipeline.outbox.records import OutboxStatus
from wakeline.pipeline.turns import control
from wakeline.pipeline.turns.views import get_turn, list_turns
from wakeline.server.api.dependencies import Admin, App, Paged, Uuid
from wakeline.server.api.envelope import ok
from wakeline.workspace.bindings.rules import Folded
from wakeline.workspace.mirror.views import list_channels, list_entries
from wakeline.workspace.sessions.records import TurnStatus

router = APIRouter(prefix="/api/v1", tags=["work"])


@router.get("/channels")
async def get_channels(app: App, caller: Admin, paging: Paged) -> Response:
    return ok((await app.store.read(list_channels, caller.workspace_id, paging)).under("channels"))


@router.get("/channels/{uuid}/entries")
async def get_entries(app: App, caller: Admin, uuid: Uuid, paging: Paged) -> Response:
    """Newest first."""
    return ok((await app.store.read(list_entries, caller.workspace_id, uuid, paging)).under("entries"))


@router.get("/trace")
async def get_facts(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    binding: str | None = None,
    status: str | None = None,
) -> Response:
    """What each binding did with each inbound event, newest first."""
    wanted = TraceFilter(agent, binding, status)
    return ok((await app.store.read(list_receipts, caller.workspace_id, wanted, paging)).under("facts"))


@router.get("/trace/{uuid}")
async def get_fact(app: App, caller: Admin, uuid: Uuid) -> Response:
    """One event's way through its binding, its turn's attempts and delivery."""
    return ok({"fact": await app.store.read(get_trace, caller.workspace_id, uuid)})


@router.get("/turns")
async def get_turns(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Annotated[TurnStatus | None, Folded] = None,
) -> Response:
    return ok((await app.store.read(list_turns, caller.workspace_id, agent, status, paging)).under("turns"))


@router.get("/turns/{uuid}")
async def get_one_turn(app: App, caller: Admin, uuid: Uuid) -> Response:
    return ok({"turn": await app.store.read(get_turn, caller.workspace_id, uuid)})


@router.post("/turns/{uuid}/retry")
async def retry_turn(app: App, caller: Admin, uuid: Uuid) -> Response:
    """Queues a dead, interrupted or cancelled turn again."""
    await app.store.write(caller.workspace_id, control.retry_turn, uuid)
    return await get_one_turn(app, caller, uuid)


@router.post("/turns/{uuid}/cancel")
async def cancel_turn(app: App, caller: Admin, uuid: Uuid) -> Response:
    """Cancels a pending turn, or stops a running one."""
    await app.store.write(caller.workspace_id, control.cancel_turn, uuid)
    return await get_one_turn(app, caller, uuid)


@router.get("/outbox")
async def get_outbox(
    app: App, caller: Admin, paging: Paged, status: Annotated[OutboxStatus | None, Folded] = None
) -> Response:
    return ok((await app.store.read(outbox.list_outbox, caller.workspace_id, status, paging)).under("outbox"))


@router.post("/outbox/{uuid}/retry")
async def retry_reply(app: App, caller: Admin, uuid: Uuid) -> Response:
    return ok({"outbox": await app.store.write(caller.workspace_id, outbox.retry_row, uuid)})


@router.post("/outbox/{uuid}/cancel")
async def cancel_reply(app: App, caller: Admin, uuid: Uuid) -> Response:
    """It ends as `failed`, and the replies behind it go on."""
    return ok({"outbox": await app.store.write(caller.workspace_id, outbox.cancel_row, uuid)})
