"""Works out why a person's turn waits, tells them once, and removes the notice when the wait is over."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import or_, select

from wakeline.common.clock import millis
from wakeline.i18n import msg
from wakeline.pipeline.outbox.cards import open_cards
from wakeline.pipeline.outbox.enqueue import Outgoing, amend, destinations, enqueue
from wakeline.pipeline.outbox.records import rows_by_id
from wakeline.pipeline.turns.claim import MAX_EVENTS, WAITING
from wakeline.store.due_rows import BATCH, write_by_workspace
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.sessions.connections import Presence, pauses_of
from wakeline.workspace.sessions.pauses import NOTICE_AFTER
from wakeline.workspace.sessions.queues import DEADLINE_JOB, Queues, read_turns
from wakeline.workspace.sessions.records import Session, Turn

WaitReason = Literal["paused", "offline", "approval", "question", "other_person", "earlier_work", "busy"]

EXPLANATIONS: dict[WaitReason, str] = {
    "paused": msg("I cannot work right now, and the admins know. Your message is saved, and I will answer when I can."),
    "offline": msg("I am offline right now. Your message is saved, and I will answer when I am back."),
    "approval": msg("I am waiting for a tool request to be allowed or denied. I will get to your message after that."),
    "question": msg("I am waiting for an answer to my question. I will get to your message after that."),
    "other_person": msg("I am answering someone else here. I will get to your message after that."),
    "earlier_work": msg("I am still busy with earlier work here. I will get to your message after that."),
    "busy": msg("I am busy in other conversations. I will start as soon as a slot and my working directory are free."),
}
_PAUSED_BY_ADMIN = msg("An admin has paused me. Your message is saved, and I will answer when they resume me.")
_UNAVAILABLE = ("paused", "offline")


class Waits:
    """Explains the waits in some agents' sessions, for both the notices and `/status`."""

    def __init__(self, reader: Reader, agent_ids: Collection[str]) -> None:
        self._reader = reader
        self._presence = Presence(reader, agent_ids)
        self.pauses = pauses_of(reader, list(agent_ids))
        self._at_work: dict[str, bool] = {}

    def is_online(self, agent_id: str) -> bool:
        return bool(self._presence.live(agent_id))

    def first_waiting(self, session: Session) -> Turn | None:
        """Returns the first queued turn that a person in a chat waits for, or else the first of any kind."""
        queued = self._reader.all(WAITING, session=session.id, is_ambient=False, most=MAX_EVENTS)
        return next((turn for turn in queued if turn.sender_id), queued[0] if queued else None)

    def reason(self, session: Session, turn: Turn) -> WaitReason | None:
        """Returns None if only time holds the turn up, as during a burst or before a retry."""
        if session.agent_id in self.pauses:
            return "paused"
        if not self.is_online(session.agent_id):
            return "offline"
        if turn.sender_id is None:
            return None
        if session.running_turn_id:
            return self._behind_running_turn(session, session.running_turn_id, turn)
        return "busy" if self.lacks_slot(session) else None

    def lacks_slot(self, session: Session) -> bool:
        """Whether the session's next turn is due while its agent works on others."""
        if session.due_at is None or session.due_at > self._reader.now:
            return False
        if session.agent_id not in self._at_work:
            self._at_work[session.agent_id] = self._runs_a_turn(session)
        return self._at_work[session.agent_id]

    def _behind_running_turn(self, session: Session, running_id: str, turn: Turn) -> WaitReason:
        for card in open_cards(self._reader, [session.id]):
            if card.awaited_until and card.turn_id == running_id:
                return card.kind
        [running] = read_turns(self._reader, [running_id])
        return "earlier_work" if running.sender_id in (None, turn.sender_id) else "other_person"

    def _runs_a_turn(self, session: Session) -> bool:
        running = select(turns.c.id).where(turns.c.workspace_id == session.workspace_id, turns.c.status == "running")
        return bool(self._reader.scalar(running.where(turns.c.agent_id == session.agent_id).limit(1)))


class _Waiting(NamedTuple):
    id: str
    workspace_id: str
    notice_at: int


class WaitingNotices:
    """The job that sends the notices."""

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


def remove_notices(tx: Tx, session_ids: list[str]) -> None:
    queues = Queues(tx)
    queues.load_sessions(session_ids)
    for session in filter(None, map(queues.find, session_ids)):
        if session.notice_ends_at is not None:
            _remove_notice(tx, session)
            queues.touch(session)
    queues.save()


def _waiting_sessions(reader: Reader) -> list[_Waiting]:
    busy = [agent.id for agent in reader.all(select(agents.c.id).where(agents.c.pending_turns > 0))]
    waits = Waits(reader, busy)
    patience = millis(reader.settings.offline_notice_s)
    waiting = (
        select(sessions.c.id, sessions.c.workspace_id, sessions.c.waiting_since)
        .where(sessions.c.waiting_since.is_not(None))
        .order_by(sessions.c.waiting_since)
        .limit(BATCH)
    )
    untold = waiting.where(or_(sessions.c.told.is_(None), sessions.c.told == "expired"))
    found = []
    for agent_id in busy:
        if pause := waits.pauses.get(agent_id):
            query, since, wait = waiting, pause.since, min(patience, NOTICE_AFTER)
        elif waits.is_online(agent_id):
            query, since, wait = untold, 0, NOTICE_AFTER
        else:
            query, since, wait = waiting, 0, patience
        for row in reader.all(query.where(sessions.c.agent_id == agent_id)):
            found.append(_Waiting(row.id, row.workspace_id, max(row.waiting_since, since) + wait))
    return found


def _tell_waiting(tx: Tx, session_ids: list[str]) -> None:
    queues = Queues(tx)
    queues.load_sessions(session_ids)
    found = [it for it in map(queues.find, session_ids) if it and it.waiting_since is not None]
    waits = Waits(tx, {session.agent_id for session in found})
    notices = []
    for session, where in zip(found, destinations(tx, found), strict=True):
        queues.touch(session)
        turn = waits.first_waiting(session)
        # Whoever waits for a budget has been told so already.
        if not (turn and where and where.channel) or where.channel.public or turn.over_budget_until:
            session.waiting_since = None
            continue
        reason = waits.reason(session, turn)
        # A person who was told that the agent is busy is told again only if it then goes offline or is paused.
        if reason in _UNAVAILABLE:
            session.waiting_since = None
        elif reason is None or session.told in EXPLANATIONS:
            session.waiting_since = tx.now
            continue
        _remove_notice(tx, session)
        session.told = reason
        pause = waits.pauses.get(session.agent_id)
        text = _PAUSED_BY_ADMIN if pause and pause.reason == "admin" else EXPLANATIONS[reason]
        notices.append(Outgoing.of_turn(session, turn, text=text, purpose="notice"))
    for notice, row in zip(notices, enqueue(tx, notices), strict=True):
        notice.session.notice_id = row.id if row else None
    queues.save()


def _remove_notice(tx: Tx, session: Session) -> None:
    for notice in rows_by_id(tx, [session.notice_id] if session.notice_id else []).values():
        binding = routing_of(tx).by_id.get(notice.binding_id)
        if binding is None or notice.given_up:
            continue
        if binding.can("delete"):
            amend(tx, notice, "delete", "")
        elif binding.can("edit"):
            amend(tx, notice, "edit", msg("_The wait is over._"))
    session.notice_id = session.notice_ends_at = None
