"""Checks turns against their budgets as they arrive and as they are claimed, and tells whoever then has to wait."""

from sqlalchemy import bindparam, false, select

from wakeline.common.clock import to_wall
from wakeline.common.timezones import in_zone, zone_label
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.events import ActorEvent, EventSource
from wakeline.pipeline.turns.local_time import binding_timezone, session_timezone
from wakeline.pipeline.turns.payers import payer_of
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.budgets.accounts import OWN_SCOPES, budgets_of
from wakeline.workspace.budgets.gate import Gate
from wakeline.workspace.sessions.ordering import BEHIND
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Payer, Session, Turn

_LATEST_WAITING = Prepared(
    select(turns.c.payer)
    .where(turns.c.session_id == bindparam("session"), turns.c.ambient == false(), turns.c.position > BEHIND)
    .order_by(turns.c.position.desc())
    .limit(50)
)


class BudgetCheck:
    """The checks of one batch. Save the `Queues` afterwards, and then send `notices`."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._gate = Gate(queues)
        self._told: dict[str, set[str | None]] = {}
        """By session, the senders who have a turn waiting there already, and so have been told."""
        self.notices: list[Outgoing] = []

    def covers(self, turn: Turn) -> bool:
        return turn.agent_id in self._gate.budgets.limited_agents

    def note_start(self, turn: Turn, payer: Payer) -> None:
        self._gate.note_start(turn, payer)

    def postpones(self, session: Session, event: ActorEvent, payer: Payer, *, joining: Payer | None = None) -> bool:
        """Makes the event's turn wait if a budget is spent. `joining` pays for the turn that the event would join."""
        turn = event.turn
        if not self.covers(turn) or (joining is not None and joining.get("sender_id") == payer.get("sender_id")):
            return False
        obstacle = self._gate.obstacle(turn, payer, only_own=joining is not None)
        if obstacle is None:
            return False
        self._gate.postpone(turn, payer, obstacle)
        if turn.by_person and self._is_news(session, payer.get("sender_id")):
            until = local_time(turn.over_budget_until or 0, self._zone(session, event))
            text = explain_wait(until, own=obstacle.account.scope in OWN_SCOPES)
            self.notices.append(Outgoing.of_turn(session, turn, text=text, purpose="notice"))
        return True

    def _is_news(self, session: Session, sender_id: str | None) -> bool:
        if session.id not in self._told:
            waiting = self._queues.tx.all(_LATEST_WAITING, session=session.id)
            self._told[session.id] = {row.payer.get("sender_id") for row in waiting}
        told = self._told[session.id]
        is_news = sender_id not in told
        told.add(sender_id)
        return is_news

    def _zone(self, session: Session, event: ActorEvent) -> str:
        if event.entry:
            binding_id = event.binding.id if event.binding else session.binding_id
            return event.entry.author_timezone or binding_timezone(self._queues.tx, binding_id)
        return session_timezone(self._queues.tx, session)


def check_new_turns(queues: Queues, queued: list[Turn]) -> list[Outgoing]:
    """Spares a daemon the claims that would be refused, and tells the askers even if none is online."""
    limited = budgets_of(queues.tx).limited_agents if queued else ()
    # A message for a running turn may still join it, at no further count.
    unchecked = [
        turn
        for turn in queued
        if turn.agent_id in limited and turn.status == "pending" and not queues.session_of(turn).running_turn_id
    ]
    if not unchecked:
        return []
    check, source = BudgetCheck(queues), EventSource(queues.tx, routing_of(queues.tx), unchecked)
    for turn in unchecked:
        session = queues.session_of(turn)
        if event := source.event(session, turn):
            check.postpones(session, event, payer_of(session, event))
    return check.notices


def local_time(moment: int, zone: str) -> str:
    return f"{in_zone(to_wall(moment), zone):%Y-%m-%d %H:%M} ({zone_label(zone)})"


def explain_wait(until: str, *, own: bool) -> str:
    return msg(
        "{cause} Your message is saved, and waits until {until}, or until an admin raises the budget.",
        cause=msg("You have used your budget for today.") if own else msg("I have used my budget for today."),
        until=until,
    )
