"""Adds what attempts have spent to the daily totals, and warns admins of a budget that is running out."""

from sqlalchemy import bindparam, select

from wakeline.common.ids import derived_id
from wakeline.i18n import msg
from wakeline.store.schema.usage import budget_warnings, daily_usage
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import Cap
from wakeline.workspace.budgets.accounts import Account, Allowance, budgets_of, describe_amount
from wakeline.workspace.budgets.limits import WARNING_SHARE, Spent, cap_left, daily_limits, fullest_limit
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.records import Attempt, Payer, Turn

_WARNED = Prepared(select(*budget_warnings.c["day", "budget"]).where(budget_warnings.c.id == bindparam("id")))


def is_counted(attempts: list[Attempt] | None) -> bool:
    """Whether the next attempt carries on a turn that has been counted. A retry that someone asks for does not."""
    return bool(attempts and attempts[-1].get("carried_on"))


def cap_of(tx: Tx, turn: Turn, usage: Spent = Spent()) -> Cap | None:  # noqa: B008
    """What the running turn may still spend, after its earlier attempts and the `usage` of this one."""
    budgets = budgets_of(tx)
    if turn.agent_id not in budgets.limited_agents:
        return None
    for attempt in reversed(turn.attempts or ()):
        if not attempt.get("carried_on"):
            break
        usage = usage.plus(Spent.reported(attempt["usage"]))
    return cap_left(
        [it.budget for it in budgets.allowances(budgets.accounts_of(turn.agent_id, turn.payer or {}))], usage
    )


class Ledger:
    """Gathers the charges of one transaction, which `save` writes with one statement."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._charges: dict[tuple[Account, bool], Spent] = {}
        self._payers: dict[Account, Payer] = {}

    def charge(self, agent_id: str, payer: Payer, spent: Spent) -> None:
        for account in budgets_of(self._tx).accounts_of(agent_id, payer):
            key = account, payer.get("machine", False)
            self._charges[key] = self._charges[key].plus(spent) if key in self._charges else spent
            self._payers[account] = payer

    def save(self) -> None:
        if not self._charges:
            return
        tx, budgets = self._tx, budgets_of(self._tx)
        today = {"workspace_id": tx.workspace_id, "day": budgets.today(tx.now)}
        rows = [
            {
                **today,
                **it._asdict(),
                "machine": machine,
                "name": budgets.name_of(it, self._payers[it]),
                **spent._asdict(),
            }
            for (it, machine), spent in self._charges.items()
        ]
        tx.accumulate(daily_usage, rows)
        for allowance in budgets.allowances(self._payers if budgets.limited_agents else ()):
            if daily_limits(allowance.budget):
                spent = budgets.spending(tx, allowance.account).total
                if (fullest := fullest_limit(allowance.budget, spent)) and fullest[1] >= WARNING_SHARE:
                    warn_admins(tx, allowance, self._payers[allowance.account], spent)
        self._charges.clear()
        self._payers.clear()


def warn_admins(tx: Tx, allowance: Allowance, payer: Payer, spent: Spent) -> None:
    """Warns once a day, and once more if the limits are changed."""
    budgets, account, limits = budgets_of(tx), allowance.account, daily_limits(allowance.budget)
    warning_id, today = derived_id(*account), budgets.today(tx.now)
    last, fullest = tx.one(_WARNED, id=warning_id), fullest_limit(allowance.budget, spent)
    if fullest is None or (last and (last.day, last.budget) == (today, limits)):
        return
    tx.upsert(budget_warnings, [{"id": warning_id, "day": today, "budget": limits}])
    limit_name, share = fullest
    name = budgets.name_of(account, payer)
    if account.scope == "sender":
        name += f" ({budgets.name_of(account._replace(scope='binding'), payer)})"
    message = msg(
        "{name} has used {percent}% of today's budget: {amount}. {cause}",
        name=name,
        percent=int(round(share * 100, 6)),
        amount=describe_amount(limit_name, spent.by_limit()[limit_name], limits[limit_name]),
        cause=msg("The last fifth is kept for people. Turns that do not fit wait for tomorrow or a higher budget.")
        if allowance.shared
        else msg("Turns that do not fit wait for tomorrow or a higher budget."),
    )
    entity_type, entity_id = ("binding", account.binding_id) if account.binding_id else ("agent", account.agent_id)
    if account.scope == "person":
        entity_type, entity_id = "user", account.subject
    notify_admins(tx, "budget_warning", entity_type=entity_type, entity_id=entity_id, title=name, message=message)
    tx.note("budget_warning", agent=account.agent_id, scope=account.scope)
