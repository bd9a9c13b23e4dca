"""Background passes for what falls due: wakes, leases, stale messages, and people left waiting."""

from typing import Any

from sqlalchemy import select

from wakeline.clock import SECOND, millis
from wakeline.due_rows import BATCH, DueRows, write_by_workspace
from wakeline.outbox.enqueue import Outgoing
from wakeline.sessions.connections import ANNOUNCE_BELL, Presence
from wakeline.sessions.queues import DEADLINE_BELL, Queues
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.turns.claim import WAITING
from wakeline.turns.endings import Endings
from wakeline.turns.leases import take_back
from wakeline.turns.speech import speak

EXPIRED = "It waited longer than the binding's max_age"


class OfflineNotices:
    bell = DEADLINE_BELL

    def __init__(self, store: Store, not_before: int) -> None:
        self._store = store
        self._not_before = not_before

    async def run_once(self, now: int) -> int | None:
        if now < self._not_before:
            return self._not_before
        patience = millis(self._store.settings.offline_notice_s)
        waiting = await self._store.read(_waiting_for_offline_agents)
        due = [row for row in waiting if row.waiting_since + patience <= now]
        await write_by_workspace(self._store, _tell_offline, due)
        return now if due else min((row.waiting_since + patience for row in waiting), default=None)


def turn_passes(store: Store) -> list[DueRows | OfflineNotices]:
    # Daemons could neither renew nor connect while the server was down, so they first get time to do so.
    started, settings = store.now(), store.settings
    return [
        DueRows(store, ANNOUNCE_BELL, sessions.c.announce_at, announce),
        DueRows(store, DEADLINE_BELL, turns.c.lease_until, take_back, grace=millis(settings.lease_s / 2)),
        DueRows(store, DEADLINE_BELL, turns.c.expires_at, expire),
        OfflineNotices(store, started + min(millis(settings.offline_notice_s), 15 * SECOND)),
    ]


def announce(tx: Tx, session_ids: list[str]) -> None:
    queues = Queues(tx)
    queues.load_sessions(session_ids)
    for session in filter(None, map(queues.find, session_ids)):
        queues.touch(session)
    queues.save()


def expire(tx: Tx, turn_ids: list[str]) -> None:
    endings = Endings(tx)
    for turn in sorted(endings.queues.load_turns(turn_ids).values(), key=lambda turn: turn.id):
        if turn.expires_at is None or turn.expires_at > tx.now:
            continue
        if turn.status == "running":
            # It may finish yet. It expires only if it comes back and then waits.
            turn.expires_at = tx.now + millis(tx.settings.lease_s)
            endings.queues.changed(turn)
            continue
        endings.queues.move(turn, "cancelled", EXPIRED)
        session = endings.queues.session_of(turn)
        if not turn.ambient and session.told != "expired":
            session.told = "expired"
            text = "This waited too long for me, so I did not run it. Send `!retry` if you still want it."
            endings.say(turn, text, notice=True)
    endings.save()


def _waiting_for_offline_agents(reader: Reader) -> list[Any]:
    busy = [agent.id for agent in reader.all(select(agents.c.id).where(agents.c.pending_turns > 0))]
    presence = Presence(reader, busy)
    waiting = (
        select(sessions.c.id, sessions.c.workspace_id, sessions.c.waiting_since)
        .where(sessions.c.waiting_since.is_not(None))
        .order_by(sessions.c.waiting_since)
        .limit(BATCH)
    )
    offline = [agent_id for agent_id in busy if not presence.live(agent_id)]
    return [row for agent_id in offline for row in reader.all(waiting.where(sessions.c.agent_id == agent_id))]


def _tell_offline(tx: Tx, session_ids: list[str]) -> None:
    queues, notices = Queues(tx), []
    queues.load_sessions(session_ids)
    for session in filter(None, map(queues.find, session_ids)):
        if session.waiting_since is None:
            continue
        session.waiting_since, session.told = None, "offline"
        queues.touch(session)
        for turn in tx.all(WAITING, session=session.id, is_ambient=False, most=1):
            text = "I am offline right now. Your message is saved, and I will answer when I am back."
            notices.append(Outgoing.of_turn(session, turn, text=text, purpose="notice"))
    queues.save()
    speak(tx, notices)
