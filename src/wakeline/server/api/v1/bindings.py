"""Adapters, bindings and their senders."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Response

from wakeline.pipeline.inbound import senders
from wakeline.pipeline.inbound.binding_removal import delete_binding
from wakeline.pipeline.inbound.pairing import start_pairing
from wakeline.server.api.dependencies import Admin, App, Paged, Uuid
from wakeline.server.api.envelope import ok
from wakeline.server.api.services import Services
from wakeline.store.paging import Page
from wakeline.wire.facts import MAX_ID_LENGTH
from wakeline.workspace.bindings.plugins import describe_adapters
from wakeline.workspace.bindings.rules import BindingChange, Folded, Strict
from wakeline.workspace.bindings.updates import patch_binding, put_binding

router = APIRouter(prefix="/api/v1", tags=["bindings"])

_BINDING = "/agents/{agent_uid}/signal-bindings/{binding_name}"
_SENDER = "/agents/{agent_uid}/senders/{binding_name}/{sender_id:path}"
SenderId = Annotated[str, Path(min_length=1, max_length=MAX_ID_LENGTH, description="The provider's id of the sender")]


class Judgement(Strict):
    status: Annotated[Literal["approved", "blocked"], Folded]


@router.get("/signal-adapters")
async def get_adapters(_caller: Admin, paging: Paged) -> Response:
    """By `adapter_id`."""
    rest = [it for it in await asyncio.to_thread(describe_adapters) if it["adapter_id"] > (paging.cursor or "")]
    shown = rest[: paging.limit]
    return ok(Page(shown, shown[-1]["adapter_id"] if len(rest) > len(shown) else None).under("signal_adapters"))


@router.get("/signal-bindings")
async def get_bindings(app: App, caller: Admin, paging: Paged, agent: str | None = None) -> Response:
    views = await app.gateway.binding_views(caller.workspace_id)
    page = await app.store.read(views.page, caller.workspace_id, agent, paging)
    return ok(page.under("signal_bindings"))


@router.put("/agents/{agent_uid}/signal-bindings/{adapter_id}/{binding_name}")
async def put(
    app: App, caller: Admin, agent_uid: str, adapter_id: str, binding_name: str, body: BindingChange
) -> Response:
    """Creates or replaces a binding. Without `config` or `config_ref`, a replaced one keeps its account."""
    saving = app.store.write(caller.workspace_id, put_binding, app.vault, agent_uid, adapter_id, binding_name, body)
    return await _show(app, caller.workspace_id, await saving)


@router.patch(_BINDING)
async def patch(app: App, caller: Admin, agent_uid: str, binding_name: str, body: BindingChange) -> Response:
    """Changes only what it names."""
    saving = app.store.write(caller.workspace_id, patch_binding, app.vault, agent_uid, binding_name, body)
    return await _show(app, caller.workspace_id, await saving)


@router.delete(_BINDING)
async def remove(app: App, caller: Admin, agent_uid: str, binding_name: str) -> Response:
    """Its waiting turns are cancelled and its unsent replies fail."""
    await delete_binding(app.store, caller.workspace_id, agent_uid, binding_name)
    return ok({})


@router.post(_BINDING + "/pairing-code")
async def pairing_code(app: App, caller: Admin, agent_uid: str, binding_name: str) -> Response:
    """Whoever sends this code to the agent within an hour becomes a trusted sender and an approver."""
    return ok({"code": await app.store.write(caller.workspace_id, start_pairing, agent_uid, binding_name)})


@router.get("/senders")
async def get_senders(
    app: App, caller: Admin, paging: Paged, status: Annotated[senders.SenderStatus | None, Folded] = None
) -> Response:
    return ok((await app.store.read(senders.list_senders, caller.workspace_id, status, paging)).under("senders"))


@router.post("/senders/{uuid}/approve")
async def approve(app: App, caller: Admin, uuid: Uuid) -> Response:
    """Trusts the sender and releases their held messages."""
    return ok({"released": await app.store.write(caller.workspace_id, senders.judge_listed_sender, uuid, "approved")})


@router.post("/senders/{uuid}/block")
async def block(app: App, caller: Admin, uuid: Uuid) -> Response:
    await app.store.write(caller.workspace_id, senders.judge_listed_sender, uuid, "blocked")
    return ok({})


@router.delete("/senders/{uuid}")
async def forget(app: App, caller: Admin, uuid: Uuid) -> Response:
    """Takes back an approval or a block, and drops held messages."""
    await app.store.write(caller.workspace_id, senders.judge_listed_sender, uuid, None)
    return ok({})


@router.put(_SENDER)
async def judge(
    app: App, caller: Admin, agent_uid: str, binding_name: str, sender_id: SenderId, body: Judgement
) -> Response:
    """Approves or blocks a sender who need not have written yet."""
    judging = app.store.write(
        caller.workspace_id, senders.judge_sender, agent_uid, binding_name, sender_id.strip(), body.status
    )
    return ok({"released": await judging})


async def _show(app: Services, workspace_id: str, binding_id: str) -> Response:
    views = await app.gateway.binding_views(workspace_id)
    shown = await app.store.read(views.one, workspace_id, binding_id)
    return ok({"signal_binding": shown})
