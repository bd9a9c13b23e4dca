"""Adapters, bindings and their senders."""

import asyncio
from typing import Annotated, Literal, TypedDict

from fastapi import APIRouter, Path

from wakeline.pipeline.inbound import binding_removal, senders
from wakeline.pipeline.inbound.pairing import start_pairing
from wakeline.server.api.dependencies import Admin, App, Paged, Uuid
from wakeline.server.api.envelope import Empty, Ok, Paginated, ok
from wakeline.server.api.services import Services
from wakeline.wire.budget import Budget, SavedBudget
from wakeline.wire.facts import MAX_ID_LENGTH
from wakeline.workspace.bindings import updates
from wakeline.workspace.bindings.plugins import AdapterView, describe_adapters
from wakeline.workspace.bindings.rules import BindingChange, Folded, Strict
from wakeline.workspace.bindings.views import BindingView
from wakeline.workspace.budgets.changes import change_sender_budget

router = APIRouter(prefix="/api/v1", tags=["bindings"])

_BINDING = "/agents/{agent_uid}/signal-bindings/{binding_name}"
_SENDER = "/agents/{agent_uid}/senders/{binding_name}/{sender_id:path}"
SenderId = Annotated[str, Path(min_length=1, max_length=MAX_ID_LENGTH, description="The provider's id of the sender")]


class AdapterPage(Paginated):
    signal_adapters: list[AdapterView]


class BindingPage(Paginated):
    signal_bindings: list[BindingView]


class BindingResult(TypedDict):
    signal_binding: BindingView


class PairingCode(TypedDict):
    code: str


class SenderPage(Paginated):
    senders: list[senders.SenderView]


class Released(TypedDict):
    """How many held messages went to the agent."""

    released: int


class SenderStatusChange(Strict):
    status: Annotated[Literal["approved", "blocked"], Folded]


class SenderChange(Strict):
    budget: Budget | None


class SenderBudget(TypedDict):
    """The sender's own limits, without those of the binding's `sender_budget`."""

    budget: SavedBudget | None


@router.get("/signal-adapters")
async def list_adapters(_caller: Admin, paging: Paged) -> Ok[AdapterPage]:
    """The installed adapters, sorted by `adapter_id`."""
    rest = [it for it in await asyncio.to_thread(describe_adapters) if it["adapter_id"] > (paging.cursor or "")]
    shown = rest[: paging.limit]
    return ok({"signal_adapters": shown, "next_cursor": shown[-1]["adapter_id"] if len(rest) > len(shown) else None})


@router.get("/signal-bindings")
async def list_bindings(app: App, caller: Admin, paging: Paged, agent: str | None = None) -> Ok[BindingPage]:
    views = await app.adapters.binding_views(caller.workspace_id)
    page = await app.store.read(views.page, caller.workspace_id, agent, paging)
    return ok({"signal_bindings": page.items, "next_cursor": page.next_cursor})


@router.put("/agents/{agent_uid}/signal-bindings/{adapter_id}/{binding_name}")
async def put_binding(
    app: App, caller: Admin, agent_uid: str, adapter_id: str, binding_name: str, body: BindingChange
) -> Ok[BindingResult]:
    """Creates or replaces a binding. Without `config` or `config_ref`, a replaced binding keeps its account."""
    saved = app.store.write(
        caller.workspace_id, updates.put_binding, app.vault, agent_uid, adapter_id, binding_name, body
    )
    return await _show(app, caller.workspace_id, await saved)


@router.patch(_BINDING)
async def change_binding(
    app: App, caller: Admin, agent_uid: str, binding_name: str, body: BindingChange
) -> Ok[BindingResult]:
    """Changes only the fields that the body has."""
    saved = app.store.write(caller.workspace_id, updates.patch_binding, app.vault, agent_uid, binding_name, body)
    return await _show(app, caller.workspace_id, await saved)


@router.delete(_BINDING)
async def delete_binding(app: App, caller: Admin, agent_uid: str, binding_name: str) -> Ok[Empty]:
    """Deletes the binding. Its waiting turns are cancelled and its unsent replies fail."""
    await binding_removal.delete_binding(app.store, caller.workspace_id, agent_uid, binding_name)
    return ok({})


@router.post(_BINDING + "/pairing-code")
async def create_pairing_code(app: App, caller: Admin, agent_uid: str, binding_name: str) -> Ok[PairingCode]:
    """Whoever sends this code to the agent within an hour becomes a trusted sender and an approver."""
    return ok({"code": await app.store.write(caller.workspace_id, start_pairing, agent_uid, binding_name)})


@router.get("/senders")
async def list_senders(
    app: App, caller: Admin, paging: Paged, status: Annotated[senders.SenderStatus | None, Folded] = None
) -> Ok[SenderPage]:
    page = await app.store.read(senders.list_senders, caller.workspace_id, status, paging)
    return ok({"senders": page.items, "next_cursor": page.next_cursor})


@router.post("/senders/{uuid}/approve")
async def approve_sender(app: App, caller: Admin, uuid: Uuid) -> Ok[Released]:
    """Trusts the sender and releases their held messages."""
    return ok(
        {"released": await app.store.write(caller.workspace_id, senders.set_sender_status_by_id, uuid, "approved")}
    )


@router.post("/senders/{uuid}/block")
async def block_sender(app: App, caller: Admin, uuid: Uuid) -> Ok[Empty]:
    await app.store.write(caller.workspace_id, senders.set_sender_status_by_id, uuid, "blocked")
    return ok({})


@router.delete("/senders/{uuid}")
async def forget_sender(app: App, caller: Admin, uuid: Uuid) -> Ok[Empty]:
    """Takes back an approval or a block, and drops held messages."""
    await app.store.write(caller.workspace_id, senders.set_sender_status_by_id, uuid, None)
    return ok({})


@router.put(_SENDER)
async def set_sender_status(
    app: App, caller: Admin, agent_uid: str, binding_name: str, sender_id: SenderId, body: SenderStatusChange
) -> Ok[Released]:
    """Approves or blocks a sender, even one who has not written yet."""
    judging = app.store.write(
        caller.workspace_id, senders.set_sender_status, agent_uid, binding_name, sender_id.strip(), body.status
    )
    return ok({"released": await judging})


@router.patch(_SENDER)
async def change_sender(
    app: App, caller: Admin, agent_uid: str, binding_name: str, sender_id: SenderId, body: SenderChange
) -> Ok[SenderBudget]:
    """Changes a sender's own budget, even one who has not written yet. It neither approves nor blocks them."""
    changing = app.store.write(
        caller.workspace_id, change_sender_budget, agent_uid, binding_name, sender_id.strip(), body.budget
    )
    return ok({"budget": await changing})


@router.patch("/senders/{uuid}")
async def change_listed_sender(app: App, caller: Admin, uuid: Uuid, body: SenderChange) -> Ok[SenderBudget]:
    """Changes a listed sender's own budget."""
    changing = app.store.write(caller.workspace_id, senders.change_sender_budget_by_id, uuid, body.budget)
    return ok({"budget": await changing})


async def _show(app: Services, workspace_id: str, binding_id: str) -> Ok[BindingResult]:
    views = await app.adapters.binding_views(workspace_id)
    shown = await app.store.read(views.one, workspace_id, binding_id)
    return ok({"signal_binding": shown})
