"""Admin routes that repair turns and deliveries in bulk, and that pause and resume an agent."""

import asyncio
from collections.abc import Callable
from typing import TypedDict

from fastapi import APIRouter
from pydantic import Field

from wakeline.pipeline.turns import pausing
from wakeline.pipeline.turns.bulk_repair import Count, Selection, Target, begin_repair, count_selected
from wakeline.pipeline.turns.views import AgentStatus, show_agents
from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.store.slices import finish
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.identity.agents import get_agent

router = APIRouter(prefix="/api/v1", tags=["work"])

# Shorter than a client's timeout. The `BulkWrites` job does whatever is left after it.
_LONGEST_WAIT_S = 20


class BulkRepair(Selection):
    confirm: bool = Field(False, description="Without it, the selection is only counted")


class BulkResult(Count):
    finished: bool
    """False after a count, and for a large repair that goes on in the background."""


class AgentStatusResult(TypedDict):
    agent: AgentStatus


@router.post("/turns/bulk")
async def repair_turns(app: App, caller: Admin, body: BulkRepair) -> Ok[BulkResult]:
    """Counts the selected turns and, with `confirm`, retries, cancels or dismisses them."""
    return ok(await _repair(app.store, caller.workspace_id, "turns", body))


@router.post("/outbox/bulk")
async def repair_outbox(app: App, caller: Admin, body: BulkRepair) -> Ok[BulkResult]:
    """Counts the selected deliveries and, with `confirm`, retries, cancels or dismisses them."""
    return ok(await _repair(app.store, caller.workspace_id, "outbox", body))


@router.post("/agents/{agent_uid}/pause")
async def pause_agent(app: App, caller: Admin, agent_uid: str) -> Ok[AgentStatusResult]:
    """Keeps the agent from starting turns until it is resumed. Nothing is lost, and people who wait are told."""
    return ok({"agent": await app.store.write(caller.workspace_id, _changed, pausing.pause_agent, agent_uid)})


@router.post("/agents/{agent_uid}/resume")
async def resume_agent(app: App, caller: Admin, agent_uid: str) -> Ok[AgentStatusResult]:
    """Ends an admin's pause, or one that failures caused."""
    return ok({"agent": await app.store.write(caller.workspace_id, _changed, pausing.resume_agent, agent_uid)})


async def _repair(store: Store, workspace_id: str, target: Target, body: BulkRepair) -> BulkResult:
    counted = await store.read(count_selected, workspace_id, target, body)
    if not (body.confirm and counted["count"]):
        return {**counted, "finished": body.confirm}
    bulk_id = await store.write(workspace_id, begin_repair, target, body.model_copy(update=dict(counted)))
    try:
        await asyncio.wait_for(finish(store, workspace_id, bulk_id), _LONGEST_WAIT_S)
    except TimeoutError:
        return {**counted, "finished": False}
    return {**counted, "finished": True}


def _changed(tx: Tx, change: Callable[[Tx, str], None], uid: str) -> AgentStatus:
    change(tx, uid)
    return show_agents(tx, tx.workspace_id, [get_agent(tx, tx.workspace_id, uid)])[0]
