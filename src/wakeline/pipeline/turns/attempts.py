"""Ends attempts, and decides whether each turn is finished, retried or dead."""

from typing import Any

from wakeline.common.backoff import backoff
from wakeline.common.clock import HOUR, millis
from wakeline.i18n import msg
from wakeline.pipeline.outbox.cards import stop_awaiting
from wakeline.pipeline.outbox.drafts import end_drafts
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.outages import Outages, forget_counted_failures
from wakeline.pipeline.turns.progress import end_progress
from wakeline.pipeline.turns.replies import is_on_board, send_messages
from wakeline.pipeline.turns.workplaces import missing_directory_notice
from wakeline.store.schema.turns import turns
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import OVER_CAP
from wakeline.wire.workplace import NO_DIRECTORY
from wakeline.workspace.budgets.ledger import Ledger, cap_of, is_counted
from wakeline.workspace.budgets.limits import Spent
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.delegations import note_reply
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Attempt, Payer, Turn

LEASE_LOST = "lease_lost"
TIMED_OUT = "timed_out"
SUPERSEDED = "superseded"
AT_CAP = msg("It reached the cap for one turn")

_MAX_DETAIL_LENGTH = 4000
# A daemon's shutdown costs a turn no attempt, so without this limit its history could grow without bound.
_MAX_ATTEMPTS_KEPT = 20


def request_cleanup(queues: Queues, turn: Turn) -> None:
    """Call when a running turn shows progress or waits for an answer, so that the attempt's end clears those away."""
    if not turn.needs_cleanup:
        turn.needs_cleanup = True
        queues.changed(turn)


class AttemptFinisher:
    """Ends attempts in memory. `save` then writes them together with their replies and notices."""

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self.queues = Queues(tx)
        self._outages = Outages(self.queues)
        self._ledger = Ledger(tx)
        self._messages: list[Outgoing] = []
        self._to_clean_up: list[Turn] = []
        self._with_details: list[str] = []

    def end(self, turn: Turn, outcome: str, detail: str | None = None, usage: dict[str, Any] | None = None) -> None:
        """Ends the turn's current attempt. `outcome` is `ended`, or the reason why the attempt was interrupted."""
        tx, queues = self.tx, self.queues
        if turn.superseded:
            outcome, detail = SUPERSEDED, None
        spent = Spent.reported(usage, turns=0 if is_counted(turn.attempts) else 1)
        payer = turn.payer or Payer(machine=not turn.by_person)
        self._ledger.charge(turn.agent_id, payer, spent)
        cap_left = None if outcome == "ended" else cap_of(tx, turn, spent)
        attempt = Attempt(
            number=turn.attempt,
            connection_id=turn.connection_id,
            admission_id=turn.admission_id,
            started_at=turn.started_at,
            ended_at=tx.now,
            outcome=outcome[:200],
            detail=detail[:_MAX_DETAIL_LENGTH] if detail else None,
            usage=usage,
        )
        if outcome in (LEASE_LOST, TIMED_OUT):
            attempt["payer"] = payer
        turn.attempts = [*(turn.attempts or ()), attempt][-_MAX_ATTEMPTS_KEPT:]
        if detail:
            self._with_details.append(turn.id)
        if turn.needs_cleanup:
            self._to_clean_up.append(turn)
        if turn.superseded:
            self._retry_free_of_charge(turn, outcome)
        elif turn.stopping or outcome == "user":
            queues.move(turn, "interrupted", "user")
        elif outcome == "ended":
            queues.move(turn, "ended")
            self._outages.note_success(turn.agent_id)
        elif outcome == OVER_CAP or (cap_left and cap_left.is_reached()):
            self._stop_at_cap(turn)
        elif outcome == NO_DIRECTORY:
            self._give_up_without_directory(turn, attempt)
        elif outcome == "shutdown":
            queues.move(turn, "pending", outcome)
        elif self._is_excused(turn, attempt):
            self._retry_free_of_charge(turn, attempt["outcome"])
        elif turn.attempt < turn.last_attempt:
            failures = max(tx.settings.turn_attempts - (turn.last_attempt - turn.attempt), 1)
            wait = backoff(failures, first=millis(tx.settings.turn_backoff_s), longest=HOUR, factor=4, jitter=0.25)
            turn.not_before = tx.now + round(wait)
            turn.attempt += 1
            queues.move(turn, "pending", attempt["outcome"])
        else:
            queues.move(turn, "dead", attempt["outcome"])
            forget_counted_failures(turn)
            self._report_death(turn, attempt)
        if turn.status == "pending":
            attempt["carried_on"] = True
        tx.note("turn", source=turn.source, turn=turn.id, status=turn.status, attempt=attempt["number"])

    def record_late_usage(self, turn: Turn, admission_id: str, usage: dict[str, Any] | None) -> None:
        """An attempt that timed out or lost its lease has ended before its daemon says what it used."""
        for attempt in turn.attempts or ():
            if usage and attempt["admission_id"] == admission_id and not attempt["usage"]:
                attempt["usage"] = usage
                self._ledger.charge(turn.agent_id, attempt.pop("payer", Payer()), Spent.reported(usage))
                self.queues.changed(turn)

    def say(self, turn: Turn, text: str, *, notice: bool = False) -> None:
        session = self.queues.session_of(turn)
        if session.subject_type == DELEGATION and not notice:
            note_reply(self.tx, session, text)
        self._messages.append(Outgoing.of_turn(session, turn, text=text, purpose="notice" if notice else "reply"))

    def save(self) -> None:
        self._outages.save()
        self.queues.save()
        self._outages.announce()
        self._ledger.save()
        queued = send_messages(self.tx, self._messages)
        end_drafts(self.tx, [turn.id for turn in self._to_clean_up], queued)
        for message, row in zip(self._messages, queued, strict=True):
            if row is None and message.purpose == "reply":
                self._keep_unsent(message)
        self.queues.save()
        index_later(self.tx, turns, self._with_details)
        for turn in self._to_clean_up:
            end_progress(self.tx, [turn.id])
            # A reply posted as a board comment may have woken the session, so a new `Queues` reloads it.
            stop_awaiting(Queues(self.tx), turn)

    def _stop_at_cap(self, turn: Turn) -> None:
        self.queues.move(turn, "interrupted", AT_CAP)
        if not turn.ambient:
            text = msg("I stopped, because this reached the cap on what one turn may spend. An admin can raise it.")
            self.say(turn, text, notice=True)

    def _give_up_without_directory(self, turn: Turn, attempt: Attempt) -> None:
        """Another attempt would fail too, and the agent's other conversations are not affected."""
        self.queues.move(turn, "dead", NO_DIRECTORY)
        self._tell_admins_of_death(turn, msg("A turn was not run. {detail}", detail=(attempt["detail"] or "")[:500]))
        if not turn.ambient:
            self.say(turn, missing_directory_notice(self.tx, self.queues.session_of(turn)), notice=True)

    def _tell_admins_of_death(self, turn: Turn, message: str) -> None:
        notify_admins(
            self.tx, "turn_dead", entity_type="turn", entity_id=turn.id, title=msg("A turn is dead"), message=message
        )

    def _retry_free_of_charge(self, turn: Turn, reason: str) -> None:
        # The number still advances, because a daemon never runs the same attempt number twice.
        turn.attempt += 1
        turn.last_attempt += 1
        self.queues.move(turn, "pending", reason)

    def _is_excused(self, turn: Turn, attempt: Attempt) -> bool:
        if attempt["outcome"] == "reply_refused":  # The agent works; only this turn's reply was invalid.
            return False
        lost_by = turn.connection_id if attempt["outcome"] == LEASE_LOST else None
        return self._outages.excuses(turn, attempt, lost_by or turn.id)

    def _keep_unsent(self, reply: Outgoing) -> None:
        """Keeps a reply that has no outbox row in the attempt's `detail`, so that the trace still shows it."""
        for turn in self.queues.load_turns([reply.turn_id or ""]).values():
            if turn.attempts:
                turn.attempts[-1]["detail"] = reply.text[:_MAX_DETAIL_LENGTH]
                self._with_details.append(turn.id)
                self.queues.changed(turn)

    def _report_death(self, turn: Turn, last: Attempt) -> None:
        tries = self.tx.settings.turn_attempts
        cause = last["detail"] or last["outcome"]
        message = msg(
            "A turn failed {tries} times and was given up. Last cause: {detail}", tries=tries, detail=cause[:500]
        )
        self._tell_admins_of_death(turn, message)
        already_reported = any(attempt.get("reported") for attempt in turn.attempts or ())
        last["reported"] = True
        if not (turn.ambient or already_reported):
            again = (
                msg("An admin can retry it.")
                if is_on_board(self.queues.session_of(turn))
                else msg("Send `!retry` to try again.")
            )
            self.say(
                turn,
                msg(
                    "I could not finish this after {tries} attempts, and the admins know. {cause}",
                    tries=tries,
                    cause=again,
                ),
                notice=True,
            )
