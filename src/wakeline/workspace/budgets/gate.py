"""Makes a turn wait while one of its budgets is spent, and releases it on a new day or under a higher budget.

A turn that waits is still pending. It goes to the back of its session's queue, so that it holds up nobody else.
"""

from typing import Any

from sqlalchemy import bindparam, select, true

from wakeline.common.clock import millis
from wakeline.i18n import msg
from wakeline.store.schema.turns import turns
from wakeline.store.slices import WORKSPACE, BulkWrite, Subject, scan_stage
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import ADDRESSED, MAY_INTERVENE
from wakeline.workspace.budgets.accounts import OWN_SCOPES, Account, Allowance, budgets_of
from wakeline.workspace.budgets.ledger import is_counted, warn_admins
from wakeline.workspace.budgets.limits import Spending, Spent, allows_turn, daily_limits
from wakeline.workspace.identity.workspaces import BUDGET_REVIEW
from wakeline.workspace.sessions.ordering import BEHIND, position_of
from wakeline.workspace.sessions.queues import DEADLINE_JOB, Queues
from wakeline.workspace.sessions.records import Payer, Turn

BUDGET_JOB = "budgets"

_REASONS = {
    "agent": msg("Waiting: the agent's budget for today is spent"),
    "binding": msg("Waiting: the binding's budget for today is spent"),
    "sender": msg("Waiting: the sender's budget for today is spent"),
    "person": msg("Waiting: the person's budget for today is spent"),
}
_KEPT_FOR_PEOPLE = msg("Waiting: what is left of today's budget is kept for people")
_ONE_TURN = Spent(turns=1)

_running = select(*turns.c["payer", "attempts"]).where(turns.c.lease_until.is_not(None))
_RUNNING = Prepared(_running.where(turns.c.agent_id == bindparam("agent")))
_ALL_RUNNING = Prepared(_running.where(turns.c.workspace_id == bindparam("workspace"), turns.c.status == "running"))


class Gate:
    """Checks turns against their budgets. Use one for a batch, and save the `Queues` afterwards."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._tx = queues.tx
        self.budgets = budgets_of(self._tx)
        self._spending: dict[Account, Spending] = {}
        self._running: dict[str, list[Payer]] = {}
        """By agent, the payers of the running turns that are not in the totals yet. "" stands for all agents."""
        self._warned: set[Account] = set()

    def obstacle(self, turn: Turn, payer: Payer, *, only_own: bool = False) -> Allowance | None:
        """The widest budget that keeps the turn from starting."""
        machine, counted = payer.get("machine", False), is_counted(turn.attempts)
        accounts = self.budgets.accounts_of(turn.agent_id, payer)
        for it in self.budgets.allowances(it for it in accounts if not only_own or it.scope in OWN_SCOPES):
            if daily_limits(it.budget) and not allows_turn(
                it.budget, self._spending_of(it), machine=machine, shared=it.shared, counted=counted
            ):
                return it
        return None

    def note_start(self, turn: Turn, payer: Payer) -> None:
        for agent_id in (turn.agent_id, ""):
            if agent_id in self._running and not is_counted(turn.attempts):
                self._running[agent_id].append(payer)

    def postpone(self, turn: Turn, payer: Payer, obstacle: Allowance) -> None:
        machine, spending = payer.get("machine", False), self._spending_of(obstacle)
        reserved = machine and allows_turn(obstacle.budget, spending, machine=False, shared=obstacle.shared)
        reason = _KEPT_FOR_PEOPLE if reserved else _REASONS[obstacle.account.scope]
        # The job releases turns in the order of this time, so the extra millisecond puts people first.
        until = self.budgets.tomorrow_at(self._tx.now) + machine
        if (turn.over_budget_until, turn.not_before, turn.reason) == (until, until, reason):
            return
        if turn.not_before < until or turn.not_before == turn.over_budget_until:
            turn.not_before = until
        turn.payer, turn.reason, turn.expires_at = payer, reason, None
        turn.over_budget_until, turn.over_budget_as = until, "machine" if machine else "person"
        turn.position = turn.seq + BEHIND
        self._mark_changed(turn)
        self._tx.wake_job(BUDGET_JOB, until)
        # Machines can be stopped, and running turns can fill a budget, before the totals reach the warning's share.
        if obstacle.account not in self._warned:
            self._warned.add(obstacle.account)
            warn_admins(self._tx, obstacle, payer, spending.total)

    def review(self, turn: Turn) -> None:
        """Releases a waiting turn if its budgets now have room."""
        payer, now = turn.payer or {}, self._tx.now
        # A later time is not the budget's doing: a restore holds turns that way, and the claim checks them again.
        if turn.not_before <= (turn.over_budget_until or 0):
            if obstacle := self.obstacle(turn, payer):
                self.postpone(turn, payer, obstacle)
                return
            turn.not_before, turn.reason = now, None
            binding = self.budgets.routing.by_id.get(payer.get("binding_id", ""))
            if binding and turn.type in (ADDRESSED, MAY_INTERVENE):
                turn.expires_at = now + millis(binding.rules.max_age)
                self._tx.wake_job(DEADLINE_JOB, turn.expires_at)
        turn.over_budget_until = turn.over_budget_as = None
        turn.position = position_of(turn)
        self._mark_changed(turn)

    def _mark_changed(self, turn: Turn) -> None:
        self._queues.changed(turn)
        self._queues.touch(self._queues.session_of(turn))

    def _spending_of(self, allowance: Allowance) -> Spending:
        account = allowance.account
        if account not in self._spending:
            self._spending[account] = self.budgets.spending(self._tx, account)
        spending = self._spending[account]
        if allowance.budget.get("turns_per_day"):
            for payer in self._running_payers(account.agent_id):
                if account in self.budgets.accounts_of(account.agent_id, payer):
                    spending = spending.plus(_ONE_TURN, machine=payer.get("machine", False))
        return spending

    def _running_payers(self, agent_id: str) -> list[Payer]:
        if agent_id not in self._running:
            tx = self._tx
            found = tx.all(_RUNNING, agent=agent_id) if agent_id else tx.all(_ALL_RUNNING, workspace=tx.workspace_id)
            self._running[agent_id] = [row.payer or Payer() for row in found if not is_counted(row.attempts)]
        return self._running[agent_id]


def review_turns(tx: Tx, turn_ids: list[str]) -> None:
    queues = Queues(tx)
    gate = Gate(queues)
    for turn in queues.load_turns(turn_ids).values():
        if turn.over_budget_until is not None:
            gate.review(turn)
    queues.save()


def _review_rows(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    review_turns(tx, [row.id for row in rows])


_waiting = select(turns.c.id).where(turns.c.workspace_id == WORKSPACE, turns.c.over_budget_as.is_not(None))
BulkWrite(
    BUDGET_REVIEW,
    *(
        scan_stage(_waiting.where(turns.c.over_budget_as == kind), true(), _review_rows)
        for kind in ("person", "machine")
    ),
)
