"""Background jobs for turn deadlines: delayed wakes, expired leases, stale messages and waiting notices."""

from typing import NamedTuple

from sqlalchemy import select

from wakeline.common.clock import SECOND, millis
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.turns.attempts import AttemptFinisher
from wakeline.pipeline.turns.claim import WAITING
from wakeline.pipeline.turns.leases import expire_leases
from wakeline.pipeline.turns.outages import offer_probes
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.due_rows import BATCH, DueRows, write_by_workspace
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import agent_health, connections, sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.sessions.connections import ANNOUNCE_JOB, SILENCE_JOB, Presence, pauses_of, release_silent
from wakeline.workspace.sessions.pauses import NOTICE_AFTER, PROBE_JOB
from wakeline.workspace.sessions.queues import DEADLINE_JOB, Queues

EXPIRED = msg("It waited longer than the binding's max_age")

_NOTICES = {
    "offline": msg("I am offline right now. Your message is saved, and I will answer when I am back."),
    "paused": msg("I cannot work right now, and the admins know. Your message is saved, and I will answer when I can."),
}


class _Waiting(NamedTuple):
    id: str
    workspace_id: str
    notice_at: int


class WaitingNotices:
    """Tells people, once, that their message waits because the agent is offline or paused."""

    name = DEADLINE_JOB

    def __init__(self, store: Store, not_before: int) -> None:
        self._store = store
        self._not_before = not_before

    async def run_once(self, now: int) -> int | None:
        if now < self._not_before:
            return self._not_before
        waiting = await self._store.read(_waiting_sessions)
        due = [row for row in waiting if row.notice_at <= now]
        await write_by_workspace(self._store, _tell_waiting, due)
        return now if due else min((row.notice_at for row in waiting), default=None)


def turn_jobs(store: Store) -> list[DueRows | WaitingNotices]:
    # Returns the jobs. Leases and notices get a grace period at start-up, so that daemons can first reconnect.
    started, settings = store.now(), store.settings
    return [
        DueRows(store, ANNOUNCE_JOB, sessions.c.announce_at, announce),
        DueRows(store, DEADLINE_JOB, turns.c.lease_until, expire_leases, grace=millis(settings.lease_s / 2)),
        DueRows(store, DEADLINE_JOB, turns.c.expires_at, expire),
        DueRows(store, SILENCE_JOB, connections.c.silent_at, release_silent),
        DueRows(store, PROBE_JOB, agent_health.c.probe_at, offer_probes),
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


def _waiting_sessions(reader: Reader) -> list[_Waiting]:
    busy = [agent.id for agent in reader.all(select(agents.c.id).where(agents.c.pending_turns > 0))]
    presence, pauses = Presence(reader, busy), pauses_of(reader, busy)
    patience = millis(reader.settings.offline_notice_s)
    waiting = (
        select(sessions.c.id, sessions.c.workspace_id, sessions.c.waiting_since)
        .where(sessions.c.waiting_since.is_not(None))
        .order_by(sessions.c.waiting_since)
        .limit(BATCH)
    )
    found = []
    for agent_id in busy:
        pause = pauses.get(agent_id)
        if pause or not presence.live(agent_id):
            since, wait = (pause.since, min(patience, NOTICE_AFTER)) if pause else (0, patience)
            for row in reader.all(waiting.where(sessions.c.agent_id == agent_id)):
                found.append(_Waiting(row.id, row.workspace_id, max(row.waiting_since, since) + wait))
    return found


def _tell_waiting(tx: Tx, session_ids: list[str]) -> None:
    queues, notices = Queues(tx), []
    queues.load_sessions(session_ids)
    found = list(filter(None, map(queues.find, session_ids)))
    pauses = pauses_of(tx, list({session.agent_id for session in found}))
    presence = Presence(tx, {session.agent_id for session in found})
    for session in found:
        paused = session.agent_id in pauses
        if session.waiting_since is None or (presence.live(session.agent_id) and not paused):
            continue
        why = "paused" if paused else "offline"
        session.waiting_since, session.told = None, why
        queues.touch(session)
        for turn in tx.all(WAITING, session=session.id, is_ambient=False, most=1):
            notices.append(Outgoing.of_turn(session, turn, text=_NOTICES[why], purpose="notice"))
    queues.save()
    send_messages(tx, notices)
