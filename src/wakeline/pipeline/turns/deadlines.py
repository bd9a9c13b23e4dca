"""Background jobs for turn deadlines: delayed wakes, expired leases, stale messages and waiting notices."""

from wakeline.common.clock import SECOND, millis
from wakeline.i18n import msg
from wakeline.pipeline.turns.attempts import AttemptFinisher
from wakeline.pipeline.turns.leases import expire_leases
from wakeline.pipeline.turns.outages import offer_probes
from wakeline.pipeline.turns.waiting import WaitingNotices, remove_notices
from wakeline.store.due_rows import DueRows
from wakeline.store.schema.turns import agent_health, connections, sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.workspace.budgets.gate import BUDGET_JOB, review_turns
from wakeline.workspace.sessions.connections import ANNOUNCE_JOB, SILENCE_JOB, release_silent
from wakeline.workspace.sessions.pauses import PROBE_JOB
from wakeline.workspace.sessions.queues import DEADLINE_JOB, NOTICE_JOB, Queues

EXPIRED = msg("It waited longer than the binding's max_age")


def turn_jobs(store: Store) -> list[DueRows | WaitingNotices]:
    # Returns the jobs. Leases and notices get a grace period at start-up, so that daemons can first reconnect.
    started, settings = store.now(), store.settings
    return [
        DueRows(store, BUDGET_JOB, turns.c.over_budget_until, review_turns),
        DueRows(store, ANNOUNCE_JOB, sessions.c.announce_at, announce),
        DueRows(store, DEADLINE_JOB, turns.c.lease_until, expire_leases, grace=millis(settings.lease_s / 2)),
        DueRows(store, DEADLINE_JOB, turns.c.expires_at, expire),
        DueRows(store, SILENCE_JOB, connections.c.silent_at, release_silent),
        DueRows(store, PROBE_JOB, agent_health.c.probe_at, offer_probes),
        DueRows(store, NOTICE_JOB, sessions.c.notice_ends_at, remove_notices),
        WaitingNotices(store, started + min(millis(settings.offline_notice_s), 15 * SECOND)),
    ]


def announce(tx: Tx, session_ids: list[str]) -> None:
    queues = Queues(tx)
    queues.load_sessions(session_ids)
    for session in filter(None, map(queues.find, session_ids)):
        queues.touch(session)
    queues.save()


def expire(tx: Tx, turn_ids: list[str]) -> None:
    finisher = AttemptFinisher(tx)
    for turn in sorted(finisher.queues.load_turns(turn_ids).values(), key=lambda turn: turn.id):
        if turn.expires_at is None or turn.expires_at > tx.now:
            continue
        if turn.status == "running":
            # A running turn may still finish. It expires only if it returns to the queue.
            turn.expires_at = tx.now + millis(tx.settings.lease_s)
            finisher.queues.changed(turn)
            continue
        finisher.queues.move(turn, "cancelled", EXPIRED)
        session = finisher.queues.session_of(turn)
        if not turn.ambient and session.told != "expired":
            session.told = "expired"
            text = msg("This waited too long for me, so I did not run it. Send `!retry` if you still want it.")
            finisher.say(turn, text, notice=True)
    finisher.save()
