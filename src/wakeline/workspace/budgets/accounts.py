"""Finds the budgets that apply to a turn, and what has been spent of each today."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import bindparam, select

from wakeline.common.clock import from_wall, to_wall
from wakeline.common.money import dollars
from wakeline.i18n import msg
from wakeline.store.schema.identity import agents
from wakeline.store.schema.usage import daily_usage
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import Budget
from wakeline.workspace.bindings.routing import Routing, routing_of
from wakeline.workspace.budgets.limits import Spending, Spent, day_of, next_day_at
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.identity.workspaces import show_workspace
from wakeline.workspace.sessions.records import Payer

Scope = Literal["agent", "binding", "channel", "sender", "person"]
OWN_SCOPES: tuple[Scope, ...] = ("sender", "person")
"""The scopes of the budgets that are the asker's own. A person's is across agents, so its `agent_id` is empty."""


class Account(NamedTuple):
    """Something whose spending is totalled. With a workspace and a day, it is a key of `daily_usage`."""

    scope: Scope
    agent_id: str
    binding_id: str = ""
    subject: str = ""


class Allowance(Struct, frozen=True):
    """An account that has a budget."""

    account: Account
    budget: Budget
    shared: bool
    """Whether people and machines both draw on it."""


_SPENT = Prepared(
    select(*daily_usage.c["machine", *Spent._fields]).where(
        *(daily_usage.c[name] == bindparam(name) for name in ("workspace_id", "day", *Account._fields))
    )
)


def person_account(user_id: str) -> Account:
    return Account("person", "", "", user_id)


class Budgets:
    """A workspace's budgets, and the zone in which its days begin."""

    def __init__(self, reader: Reader, workspace_id: str, routing: Routing) -> None:
        self.workspace_id = workspace_id
        self.routing = routing
        self.zone = show_workspace(reader, workspace_id)["timezone"]
        self.agents = {
            row.id: row
            for row in reader.all(
                agents_of(workspace_id).with_only_columns(*agents.c["id", "uid", "budget", "may_delegate_to"])
            )
        }
        self.limited_agents = {row.id for row in self.agents.values() if row.budget} | {
            it.agent_id
            for it in routing.by_id.values()
            if it.rules.budget or it.rules.sender_budget or it.rules.sender_budgets
        }
        if any(person.budget for person in routing.people.values()):
            self.limited_agents = set(self.agents)
        if self.limited_agents:  # Delegated work is charged to its asker, whose budget may be another agent's.
            delegates = {uid for row in self.agents.values() for uid in row.may_delegate_to or ()}
            self.limited_agents |= {row.id for row in self.agents.values() if row.uid in delegates}
        """The agents to which any budget may apply. The turns of other agents are not checked."""

    def accounts_of(self, agent_id: str, payer: Payer) -> list[Account]:
        """The accounts that a turn is charged to, the widest first."""
        binding_id = payer.get("binding_id", "")
        accounts = [Account("agent", agent_id)]
        agent_id = payer.get("agent_id", agent_id)
        if binding_id:
            accounts.append(Account("binding", agent_id, binding_id))
        if channel_id := payer.get("channel_id"):
            accounts.append(Account("channel", agent_id, binding_id, channel_id))
        if sender_id := payer.get("sender_id"):
            # On the board, which has no binding, the sender's id is a user id.
            known = self.routing.by_id.get(binding_id) if binding_id else self.routing
            if known and (person := known.people.get(sender_id)):
                accounts.append(person_account(person.id))
            accounts.append(Account("sender", agent_id, binding_id, sender_id))
        return accounts

    def today(self, now: int) -> str:
        return day_of(to_wall(now), self.zone)

    def tomorrow_at(self, now: int) -> int:
        return from_wall(next_day_at(to_wall(now), self.zone))

    def allowances(self, accounts: Iterable[Account]) -> list[Allowance]:
        return [found for account in accounts if (found := self.allowance(account))]

    def allowance(self, account: Account) -> Allowance | None:
        budget: Budget | None = None
        shared, binding = False, self.routing.by_id.get(account.binding_id)
        if account.scope == "agent" and account.agent_id in self.agents:
            budget, shared = self.agents[account.agent_id].budget, True
        elif account.scope == "binding" and binding:
            budget, shared = binding.rules.budget, binding.adapter != "webhook"
        elif account.scope == "sender" and binding:
            budget = {**(binding.rules.sender_budget or {}), **binding.rules.sender_budgets.get(account.subject, {})}
        elif account.scope == "person" and account.subject in self.routing.people:
            budget = self.routing.people[account.subject].budget
        return Allowance(account, budget, shared) if budget else None

    def spending(self, reader: Reader, account: Account) -> Spending:
        """What the attempts that ended today have spent."""
        spending = Spending()
        for row in reader.all(_SPENT, workspace_id=self.workspace_id, day=self.today(reader.now), **account._asdict()):
            spent = Spent(row.turns, row.input_tokens, row.output_tokens, row.cost_usd)
            spending = spending.plus(spent, machine=row.machine)
        return spending

    def name_of(self, account: Account, payer: Payer) -> str:
        """What admins call the account."""
        if account.scope == "channel":
            return payer.get("channel_name", "")
        if account.scope == "sender":
            return payer.get("sender_name") or account.subject
        if account.scope == "person":
            return self.routing.people[account.subject].name
        if account.scope == "binding":
            binding = self.routing.by_id.get(account.binding_id)
            return f"{binding.agent_uid}/{binding.name}" if binding else ""
        return self.agents[account.agent_id].uid if account.agent_id in self.agents else ""


def budgets_of(tx: Tx) -> Budgets:
    return tx.cached(_load)


def read_budgets(reader: Reader, workspace_id: str) -> Budgets:
    return Budgets(reader, workspace_id, Routing(reader, workspace_id))


def _load(tx: Tx) -> Budgets:
    return Budgets(tx, tx.workspace_id, routing_of(tx))


def describe_amount(limit_name: str, amount: float, limit: float | None = None) -> str:
    """Writes an amount in the unit of a budget's field, as in "3 of 10 turns"."""
    unit = limit_name.partition("_")[0]
    spent, most = (dollars(it) if unit == "usd" else f"{it:,.0f}" for it in (amount, limit or 0))
    figure = spent if limit is None else msg("{spent} of {limit}", spent=spent, limit=most)
    if unit == "turns":
        return msg("1 turn") if figure == "1" else msg("{figure} turns", figure=figure)
    return msg("{figure} tokens", figure=figure) if unit == "tokens" else figure
