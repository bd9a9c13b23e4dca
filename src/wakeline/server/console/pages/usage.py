"""Spending, and the forms that set budgets."""

from dataclasses import replace
from typing import cast, get_args

from pydantic import TypeAdapter

from wakeline.common.money import dollars
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Saved, Section, Visit
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import Budget
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import patch_binding
from wakeline.workspace.budgets import changes, reports
from wakeline.workspace.budgets.accounts import describe_amount, read_budgets
from wakeline.workspace.budgets.limits import Spent, daily_limits
from wakeline.workspace.identity.agents import get_agent

section = Section(admins_only=True)

_PERIODS = ("1", "7", "30", "90")
_ROWS = 10


@section.page("/usage")
def usage(reader: Reader, visit: Visit) -> View:
    fields, budgets = visit.fields, read_budgets(reader, visit.workspace_id)
    query = reports.UsageQuery(
        days=int(fields.choice("days", _PERIODS) or 30), agent=fields["agent"] or None, limit=_ROWS
    )
    daily = reports.report_usage(reader, budgets, query)
    # Some runners report no cost, and some no tokens either.
    known = next((it for it in get_args(reports.Measure) if daily["total"].get(it)), "turns")
    measure = cast(reports.Measure, fields.choice("show", get_args(reports.Measure)) or known)
    groupings = get_args(reports.Grouping)[1:]
    return View(
        "usage/report",
        daily=daily,
        rankings=[reports.report_usage(reader, budgets, replace(query, by=it, order=measure)) for it in groupings],
        budgets=[(it, _limits_in_words(it)) for it in reports.list_budgets(reader, budgets, query.agent)],
        agent_uids=sorted(it.uid for it in budgets.agents.values()),
        measure=measure,
        days=query.days,
        periods=_PERIODS,
        dollars=dollars,
    )


@section.page("/agents/{uid}/budget")
def agent_budgets(reader: Reader, visit: Visit, uid: str) -> View:
    agent, budgets = get_agent(reader, visit.workspace_id, uid), read_budgets(reader, visit.workspace_id)
    bindings = [it for it in budgets.routing.by_id.values() if it.agent_id == agent.id]
    return View("usage/budgets", agent=agent, bindings=bindings, zone=budgets.zone)


@section.form("/agents/{uid}/budget")
def set_budget(tx: Tx, visit: Visit, uid: str) -> Saved:
    fields, budget = visit.fields, _typed_budget(visit)
    if "sender" in fields:
        changes.change_sender_budget(tx, uid, fields["binding"], fields["sender"].strip(), budget)
    elif fields["binding"]:
        change = BindingChange(sender_budget=budget) if fields["each_sender"] else BindingChange(budget=budget)
        patch_binding(tx, visit.app.vault, uid, fields["binding"], change)
    else:
        changes.change_agent_budget(tx, uid, budget)
    return Saved()


@section.form("/people/{uuid}/budget")
def set_user_budget(tx: Tx, visit: Visit, uuid: str) -> Saved:
    changes.change_user_budget(tx, uuid, _typed_budget(visit))
    return Saved()


def _typed_budget(visit: Visit) -> Budget:
    typed = {name: visit.fields[name].strip() or None for name in Budget.__annotations__}
    return TypeAdapter(Budget).validate_python(typed)


def _limits_in_words(view: reports.BudgetView) -> list[str]:
    limits, spent = daily_limits(view["budget"]), view["spent"]
    if spent is None:
        return [describe_amount(name, limit) for name, limit in limits.items()]
    amounts = Spent.reported(spent, spent["turns"]).by_limit()
    return [describe_amount(name, amounts[name], limit) for name, limit in limits.items()]
