"""Records how each provider call ended."""

from dataclasses import dataclass

from wakeline.adapters.api import CredentialsRefused, Permanent, ProviderError, Retryable, UnknownOutcome
from wakeline.common.backoff import backoff
from wakeline.common.clock import DAY, MINUTE, SECOND, millis
from wakeline.i18n import message_of, msg
from wakeline.pipeline.outbox.claims import ClaimedRow, lease_end
from wakeline.pipeline.outbox.drafts import settle_draft
from wakeline.pipeline.outbox.moves import Move, apply_move
from wakeline.pipeline.outbox.order import fail, finish, save_rows
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.pipeline.outbox.reply_windows import fail_as_refused
from wakeline.pipeline.outbox.sent_entries import SentPart, mirror_sent
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.configs import OUTBOX_JOB, mark_refused

_LONGEST_BACKOFF = 10 * MINUTE


@dataclass
class Result:
    claimed: ClaimedRow
    config_revision: int
    part: int
    parts: int
    outcome: SentPart | ProviderError | None
    """None if no call was needed, as for an edit at a provider that cannot edit."""
    move: Move | None = None
    """Where the row goes next, if its place is gone."""


def record_results(tx: Tx, results: list[Result]) -> list[int | None]:
    """Stores the results. For each, returns the renewed lease's end if the next part should be sent, else None."""
    rows = rows_by_id(tx, {result.claimed.row.id for result in results})
    sent: list[SentPart] = []
    leases: list[int | None] = []
    for result in results:
        row = rows.get(result.claimed.row.id)
        if row is None:
            leases.append(None)
            continue
        holds_lease = row.is_still_claimed(result.claimed.row)
        if isinstance(result.outcome, ProviderError):
            if holds_lease:
                _record_failure(tx, row, result, result.outcome)
        # A success counts even from a sender that lost its lease: the provider has the message.
        elif len(row.sent_ids) == result.part and row.status != "sent":
            row.in_doubt = False
            if result.outcome:
                row.sent_ids.append(result.outcome.entry_id)
                sent.append(result.outcome)
                if result.part == 0:
                    settle_draft(tx, row, result.outcome.sent)
            if result.part + 1 == result.parts:
                finish(tx, row, "sent")
        goes_on = holds_lease and row.status == "sending"
        if goes_on:
            row.due_at = lease_end(tx)
        leases.append(row.due_at if goes_on else None)
    mirror_sent(tx, sent)
    save_rows(tx, list(rows.values()))
    return leases


def asked_wait(error: ProviderError) -> int:
    return millis(min(error.after_s or 0, DAY / SECOND)) if isinstance(error, Retryable) else 0


def _record_failure(tx: Tx, row: OutboxRow, result: Result, error: ProviderError) -> None:
    row.in_doubt |= isinstance(error, UnknownOutcome)
    row.status, row.error = "unknown" if row.in_doubt else "pending", message_of(error)
    cause = msg("{cause} (an earlier try may have arrived)", cause=row.error) if row.in_doubt else row.error
    if isinstance(error, CredentialsRefused):
        row.due_at, row.first_tried_at = tx.now, None
        mark_refused(tx, result.claimed.binding.config_id, result.config_revision, row.error)
        tx.wake_job(OUTBOX_JOB)
    elif result.move:
        apply_move(tx, row, result.claimed, result.move)
        row.due_at = tx.now
        tx.wake_job(OUTBOX_JOB)
    elif isinstance(error, Permanent):
        fail_as_refused(tx, row, error, cause)
    elif tx.now - (row.first_tried_at or tx.now) >= millis(tx.settings.outbox_retry_s):
        fail(tx, row, msg("Gave up after {tries} tries: {cause}", tries=row.tries, cause=cause))
    else:
        wait = backoff(row.tries, first=millis(tx.settings.outbox_backoff_s), longest=_LONGEST_BACKOFF)
        row.due_at = tx.now + max(asked_wait(error), round(wait))
        tx.wake_job(OUTBOX_JOB, row.due_at)
