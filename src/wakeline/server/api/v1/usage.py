"""Spending and budgets."""

from datetime import date
from typing import Annotated, TypedDict

from fastapi import APIRouter, Query

from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.bindings.rules import Folded
from wakeline.workspace.budgets import reports
from wakeline.workspace.budgets.accounts import read_budgets

router = APIRouter(prefix="/api/v1", tags=["usage"])


class BudgetList(TypedDict):
    budgets: list[reports.BudgetView]


@router.get("/usage")
async def get_usage(
    app: App,
    caller: Admin,
    by: Annotated[reports.Grouping, Folded] = "day",
    days: Annotated[int, Query(ge=1, le=reports.MAX_DAYS)] = 30,
    until: Annotated[date | None, Query(description="The last day. If unset, today in the workspace's zone")] = None,
    agent: str | None = None,
    binding: Annotated[str | None, Query(description="The name of one of the agent's bindings")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most rows, unless they are days")] = 100,
) -> Ok[reports.UsageReport]:
    """Spending, by day with the oldest first, or by agent, binding, channel or person with the highest first."""
    query = reports.UsageQuery(by, days, until, agent, binding, limit)
    return ok(await app.store.read(lambda it: reports.report_usage(it, read_budgets(it, caller.workspace_id), query)))


@router.get("/budgets")
async def list_budgets(app: App, caller: Admin, agent: str | None = None) -> Ok[BudgetList]:
    """All budgets, with what has been spent of each today. PATCH on its owner sets one."""
    found = await app.store.read(lambda it: reports.list_budgets(it, read_budgets(it, caller.workspace_id), agent))
    return ok({"budgets": found})
