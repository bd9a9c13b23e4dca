"""Reports spending and budgets. Only the daily totals are read, never the turns."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal, TypedDict

from sqlalchemy import case, func, select

from wakeline.common.clock import iso
from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.store.dialects import among
from wakeline.store.schema.usage import daily_usage
from wakeline.store.transaction import Reader
from wakeline.wire.budget import SavedBudget
from wakeline.workspace.budgets.accounts import Account, Allowance, Budgets, Scope, person_account
from wakeline.workspace.budgets.limits import USD_PLACES, Spent, allows_turn, fullest_limit
from wakeline.workspace.identity.agents import get_agent

Grouping = Literal["day", "agent", "binding", "channel", "person"]
Measure = Literal["cost_usd", "tokens", "turns"]
MAX_DAYS = 366

_SCOPES: dict[Grouping, Scope] = {"agent": "agent", "binding": "binding", "channel": "channel", "person": "sender"}
_usage = daily_usage.c


class Amounts(TypedDict):
    turns: int
    input_tokens: int
    output_tokens: int
    tokens: int
    cost_usd: float


class UsageRow(Amounts):
    """The spending of one day, agent, binding, channel or person."""

    id: str
    name: str
    agent_uid: str | None
    binding_name: str | None
    machines: Amounts


class UsageReport(TypedDict):
    by: Grouping
    since: str
    until: str
    timezone: str
    total: Amounts
    usage: list[UsageRow]
    more: bool


class BudgetView(TypedDict):
    """A budget, and what has been spent of it today. A binding's default for senders has the scope `each_sender`."""

    scope: Literal["agent", "binding", "each_sender", "sender", "person"]
    agent_uid: str | None
    binding_name: str | None
    sender_id: str | None
    user_uuid: str | None
    user_name: str | None
    budget: SavedBudget
    spent: Amounts | None
    used: float | None
    waiting: Literal["machines", "everyone"] | None
    resets_at: str


@dataclass(frozen=True)
class UsageQuery:
    by: Grouping = "day"
    days: int = 30
    until: date | None = None
    agent: str | None = None
    binding: str | None = None
    limit: int = 100
    order: Measure = "cost_usd"


def show_spent(spent: Spent) -> Amounts:
    turns, read, written = map(int, spent[:3])
    cost = round(spent.cost_usd, USD_PLACES)
    return {"turns": turns, "input_tokens": read, "output_tokens": written, "tokens": read + written, "cost_usd": cost}


def report_usage(reader: Reader, budgets: Budgets, query: UsageQuery) -> UsageReport:
    """Days come oldest first, and all are listed. Other rows come with the highest spending first."""
    last = query.until or date.fromisoformat(budgets.today(reader.now))
    if not 1 <= query.days <= min(MAX_DAYS, last.toordinal()):
        raise BadRequest(msg("`days` must be from 1 to {n}", n=MAX_DAYS))
    days = [(last - timedelta(back)).isoformat() for back in reversed(range(query.days))]
    chosen = [_usage.workspace_id == budgets.workspace_id, among(_usage.day, "days")]
    if query.agent:
        chosen.append(_usage.agent_id == get_agent(reader, budgets.workspace_id, query.agent).id)
    if query.binding:
        if not query.agent:
            raise BadRequest("`binding` needs `agent`, the agent whose binding it is")
        chosen.append(_usage.binding_id == budgets.routing.named(query.agent, query.binding).id)
    sums = {name: func.sum(_usage[name]) for name in Spent._fields}
    of_machines = (func.sum(case((_usage.machine, _usage[name]), else_=0)) for name in Spent._fields)
    totals = select(*sums.values(), *of_machines).where(*chosen)
    widest: Scope = "binding" if query.binding else "agent"
    by_day = totals.add_columns(_usage.day).where(_usage.scope == widest).group_by(_usage.day)
    daily = {row.day: row for row in reader.all(by_day, days=days)}
    if query.by == "day":
        rows = [_row(daily.get(day) or (0,) * 8, day, day) for day in days]
    else:
        keys = _usage["agent_id", "binding_id", "subject"]
        ranks = {
            "cost_usd": sums["cost_usd"],
            "tokens": sums["input_tokens"] + sums["output_tokens"],
            "turns": sums["turns"],
        }
        grouped = (
            totals.add_columns(*keys, func.max(_usage.name).label("name"))
            .where(_usage.scope == (widest if query.by == "agent" else _SCOPES[query.by]))
            .group_by(*keys)
            .order_by(*(it.desc() for it in (ranks.pop(query.order), *ranks.values())), *keys)
            .limit(query.limit + 1)
        )
        found = reader.all(grouped.where(~_usage.machine) if query.by == "person" else grouped, days=days)
        rows = [_named_row(budgets, query.by, row) for row in found]
    shown = rows if query.by == "day" else rows[: query.limit]
    return {
        "by": query.by,
        "since": days[0],
        "until": days[-1],
        "timezone": budgets.zone,
        "total": show_spent(Spent(*(sum(row[index] for row in daily.values()) for index in range(4)))),
        "usage": shown,
        "more": len(shown) < len(rows),
    }


def list_budgets(reader: Reader, budgets: Budgets, agent_uid: str | None = None) -> list[BudgetView]:
    """People's budgets belong to no agent, so they come last, and only without `agent_uid`."""
    chosen = [get_agent(reader, budgets.workspace_id, agent_uid)] if agent_uid else budgets.agents.values()
    views = []
    for agent in sorted(chosen, key=lambda it: it.uid):
        found = [budgets.allowance(Account("agent", agent.id))]
        for binding in (it for it in budgets.routing.by_id.values() if it.agent_id == agent.id):
            # The sender with no id stands for the default.
            senders = (
                Account("sender", agent.id, binding.id, it) for it in ("", *sorted(binding.rules.sender_budgets))
            )
            found += budgets.allowances([Account("binding", agent.id, binding.id), *senders])
        views += [_show_budget(reader, budgets, agent.uid, it) for it in found if it]
    if not agent_uid:
        people = sorted(budgets.routing.people.values(), key=lambda it: it.name)
        of_people = budgets.allowances(person_account(it.id) for it in people)
        views += [_show_budget(reader, budgets, None, it) for it in of_people]
    return views


def _show_budget(reader: Reader, budgets: Budgets, agent_uid: str | None, allowance: Allowance) -> BudgetView:
    account, budget = allowance.account, allowance.budget
    binding = budgets.routing.by_id.get(account.binding_id)
    view: BudgetView = {
        "scope": "sender" if account.subject else "binding" if binding else "agent",
        "agent_uid": agent_uid,
        "binding_name": binding.name if binding else None,
        "sender_id": account.subject or None,
        "user_uuid": None,
        "user_name": None,
        "budget": budget,
        "spent": None,
        "used": None,
        "waiting": None,
        "resets_at": iso(budgets.tomorrow_at(reader.now)),
    }
    if account.scope == "sender" and not account.subject:
        return view | {"scope": "each_sender"}
    if account.scope == "person":
        view["scope"], view["sender_id"] = "person", None
        view["user_uuid"], view["user_name"] = account.subject, budgets.name_of(account, {})
    spending = budgets.spending(reader, account)
    if not allows_turn(budget, spending, machine=False, shared=allowance.shared):
        view["waiting"] = "everyone"
    elif not allows_turn(budget, spending, machine=True, shared=allowance.shared):
        view["waiting"] = "machines"
    fullest = fullest_limit(budget, spending.total)
    return view | {"spent": show_spent(spending.total), "used": fullest[1] if fullest else None}


def _named_row(budgets: Budgets, by: Grouping, found: Any) -> UsageRow:
    """Agents and bindings go by their present names, or if they are gone by those that the totals kept."""
    agent, binding = budgets.agents.get(found.agent_id), budgets.routing.by_id.get(found.binding_id)
    row_id = found.agent_id if by == "agent" else found.subject or found.binding_id
    name = budgets.name_of(Account(_SCOPES[by], found.agent_id, found.binding_id), {}) or found.name or row_id
    row = _row(found, row_id, name)
    row["agent_uid"], row["binding_name"] = agent.uid if agent else None, binding.name if binding else None
    return row


def _row(sums: Any, row_id: str, name: str) -> UsageRow:
    return {
        "id": row_id,
        "name": name,
        "agent_uid": None,
        "binding_name": None,
        **show_spent(Spent(*sums[:4])),
        "machines": show_spent(Spent(*sums[4:8])),
    }
