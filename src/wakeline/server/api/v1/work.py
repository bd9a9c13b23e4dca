"""Admin routes for channels, the trace, turns and the outbox."""

from typing import Annotated, TypedDict

from fastapi import APIRouter

from wakeline.pipeline.inbound.trace import FactDetail, FactView, TraceFilter, get_trace, list_receipts
from wakeline.pipeline.outbox import admin as outbox
from wakeline.pipeline.outbox.records import OutboxStatus
from wakeline.pipeline.turns import control
from wakeline.pipeline.turns import views as turns
from wakeline.server.api.dependencies import Admin, App, Paged, Uuid
from wakeline.server.api.envelope import Ok, Paginated, ok
from wakeline.workspace.bindings.rules import Folded
from wakeline.workspace.mirror import views as mirror
from wakeline.workspace.sessions.records import TurnStatus

router = APIRouter(prefix="/api/v1", tags=["work"])


class ChannelPage(Paginated):
    channels: list[mirror.ChannelView]


class EntryPage(Paginated):
    entries: list[mirror.EntryView]


class FactPage(Paginated):
    facts: list[FactView]


class FactResult(TypedDict):
    fact: FactDetail


class TurnPage(Paginated):
    turns: list[turns.TurnView]


class TurnResult(TypedDict):
    turn: turns.TurnDetail


class OutboxPage(Paginated):
    outbox: list[outbox.OutboxView]


class OutboxResult(TypedDict):
    outbox: outbox.OutboxView


@router.get("/channels")
async def list_channels(app: App, caller: Admin, paging: Paged) -> Ok[ChannelPage]:
    page = await app.store.read(mirror.list_channels, caller.workspace_id, paging)
    return ok({"channels": page.items, "next_cursor": page.next_cursor})


@router.get("/channels/{uuid}/entries")
async def list_entries(app: App, caller: Admin, uuid: Uuid, paging: Paged) -> Ok[EntryPage]:
    """Newest first."""
    page = await app.store.read(mirror.list_entries, caller.workspace_id, uuid, paging)
    return ok({"entries": page.items, "next_cursor": page.next_cursor})


@router.get("/trace")
async def list_facts(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    binding: str | None = None,
    status: str | None = None,
) -> Ok[FactPage]:
    """What each binding did with each fact, newest first."""
    wanted = TraceFilter(agent, binding, status)
    page = await app.store.read(list_receipts, caller.workspace_id, wanted, paging)
    return ok({"facts": page.items, "next_cursor": page.next_cursor})


@router.get("/trace/{uuid}")
async def get_fact(app: App, caller: Admin, uuid: Uuid) -> Ok[FactResult]:
    """One fact, with its turn's attempts and replies."""
    return ok({"fact": await app.store.read(get_trace, caller.workspace_id, uuid)})


@router.get("/turns")
async def list_turns(
    app: App,
    caller: Admin,
    paging: Paged,
    agent: str | None = None,
    status: Annotated[TurnStatus | None, Folded] = None,
) -> Ok[TurnPage]:
    page = await app.store.read(turns.list_turns, caller.workspace_id, agent, status, paging)
    return ok({"turns": page.items, "next_cursor": page.next_cursor})


@router.get("/turns/{uuid}")
async def get_turn(app: App, caller: Admin, uuid: Uuid, outbox_cursor: Uuid | None = None) -> Ok[TurnResult]:
    """Shows a turn with the latest page of what it sent. Pass its `outbox_cursor` back for the page before."""
    return ok({"turn": await app.store.read(turns.get_turn, caller.workspace_id, uuid, outbox_cursor)})


@router.post("/turns/{uuid}/retry")
async def retry_turn(app: App, caller: Admin, uuid: Uuid) -> Ok[TurnResult]:
    """Queues a dead, interrupted or cancelled turn again."""
    await app.store.write(caller.workspace_id, control.retry_turn, uuid)
    return await get_turn(app, caller, uuid)


@router.post("/turns/{uuid}/cancel")
async def cancel_turn(app: App, caller: Admin, uuid: Uuid) -> Ok[TurnResult]:
    """Cancels a pending turn, or stops a running one."""
    await app.store.write(caller.workspace_id, control.cancel_turn, uuid)
    return await get_turn(app, caller, uuid)


@router.post("/turns/{uuid}/dismiss")
async def dismiss_turn(app: App, caller: Admin, uuid: Uuid) -> Ok[TurnResult]:
    """Marks a dead turn as `cancelled`, so that it no longer needs attention."""
    await app.store.write(caller.workspace_id, control.dismiss_turn, uuid)
    return await get_turn(app, caller, uuid)


@router.get("/outbox")
async def list_outbox(
    app: App, caller: Admin, paging: Paged, status: Annotated[OutboxStatus | None, Folded] = None
) -> Ok[OutboxPage]:
    page = await app.store.read(outbox.list_outbox, caller.workspace_id, status, paging)
    return ok({"outbox": page.items, "next_cursor": page.next_cursor})


@router.post("/outbox/{uuid}/retry")
async def retry_outbox_item(app: App, caller: Admin, uuid: Uuid) -> Ok[OutboxResult]:
    return ok({"outbox": await app.store.write(caller.workspace_id, outbox.retry_row, uuid)})


@router.post("/outbox/{uuid}/dismiss")
async def dismiss_outbox_item(app: App, caller: Admin, uuid: Uuid) -> Ok[OutboxResult]:
    """Marks a failed item as `dismissed`, so that it no longer needs attention."""
    return ok({"outbox": await app.store.write(caller.workspace_id, outbox.dismiss_row, uuid)})


@router.post("/outbox/{uuid}/cancel")
async def cancel_outbox_item(app: App, caller: Admin, uuid: Uuid) -> Ok[OutboxResult]:
    """Marks the item as `failed`, so that the items queued behind it can be sent."""
    return ok({"outbox": await app.store.write(caller.workspace_id, outbox.cancel_row, uuid)})
