"""The turn queues. Every change of a turn's state goes through `Queues`, which picks next turns and pushes wakes."""

from collections import Counter
from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import bindparam, select, update

from wakeline.common.clock import HOUR, millis
from wakeline.errors import Refusal, TooMany
from wakeline.i18n import msg
from wakeline.store.dialects import among
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.daemon import ADDRESSED, MAY_INTERVENE, PEOPLE_LANE
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.sessions.connections import Presence
from wakeline.workspace.sessions.delegations import review_delegation
from wakeline.workspace.sessions.digests import close_digest, gather, pace_event
from wakeline.workspace.sessions.next_turns import DEADLINE_JOB as DEADLINE_JOB
from wakeline.workspace.sessions.next_turns import choose_next
from wakeline.workspace.sessions.ordering import position_of
from wakeline.workspace.sessions.pauses import NOTICE_AFTER
from wakeline.workspace.sessions.records import Place, Session, Turn, TurnStatus, Wake

NOTICE_JOB = "notices"

_BOT_STREAK_ENDS_AFTER = HOUR
_FINAL: frozenset[TurnStatus] = frozenset({"ended", "interrupted", "cancelled", "dead"})


class BotLimit(Refusal):
    """Bots or agents have caused too many turns in a row."""

    def __init__(self, limit: int, *, first_time: bool) -> None:
        super().__init__(
            msg(
                "Bots or agents caused {limit} turns in a row here, so I am waiting for a person to write.", limit=limit
            )
        )
        self.first_time = first_time


_SESSIONS = Prepared(select_as(Session, sessions).where(among(sessions.c.id, "ids")), Session)
_TURNS = Prepared(select_as(Turn, turns).where(among(turns.c.id, "ids")), Turn)
_BACKLOGS = Prepared(select(agents.c.id, agents.c.pending_turns).where(among(agents.c.id, "ids")))
_ADD_TO_BACKLOG = Prepared(
    update(agents)
    .where(agents.c.id == bindparam("agent"))
    .values(pending_turns=agents.c.pending_turns + bindparam("by"))
)


def _columns_except(record: type[msgspec.Struct], *never_changed: str) -> tuple[str, ...]:
    return tuple(name for name in record.__struct_fields__ if name not in never_changed)


# An update writes every field that is not named here, so a new field is saved wherever it is declared.
_TURN_STATE = _columns_except(
    Turn,
    "workspace_id",
    "agent_id",
    "session_id",
    "seq",
    "type",
    "entry_id",
    "data",
    "ambient",
    "created_at",
    "cause",
    "gathered",
)
_SESSION_STATE = _columns_except(
    Session, "workspace_id", "agent_id", "binding_id", "channel_id", "thread_id", "subject_type", "subject_id"
)


def read_sessions(reader: Reader, ids: Collection[str]) -> list[Session]:
    return reader.all(_SESSIONS, ids=list(ids)) if ids else []


def read_turns(reader: Reader, ids: Collection[str]) -> list[Turn]:
    return reader.all(_TURNS, ids=list(ids)) if ids else []


class Queues:
    """A unit of work: load, change in memory, then `save` with a fixed number of statements.

    It can be used again after `save`, and a transaction can have several. A session or turn that another `Queues` has
    saved is read again when it is next looked up. Saving the older copy raises, since it would undo the other's change.
    """

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self._sessions: dict[str, Session | None] = {}
        self._turns: dict[str, Turn] = {}
        self._new_sessions: set[str] = set()
        self._touched: dict[str, Session] = {}
        self._reordered: dict[str, Session] = {}
        """The touched sessions whose next turn, or its due time, may have changed."""
        self._new_turns: dict[str, Turn] = {}
        self._changed_turns: dict[str, Turn] = {}
        self._backlogs: dict[str, int] = {}
        self._backlog_changes: Counter[str] = Counter()
        self._saved_rows_seen = len(tx.saved_row_ids)

    def load_sessions(self, ids: Iterable[str]) -> None:
        self._drop_outdated()
        missing = {session_id for session_id in ids if session_id not in self._sessions}
        self._sessions.update(dict.fromkeys(missing))
        for session in read_sessions(self.tx, missing):
            if session.workspace_id == self.tx.workspace_id:
                self._sessions[session.id] = session

    def load_turns(self, ids: Iterable[str]) -> dict[str, Turn]:
        """Loads the turns and their sessions. Ids from other workspaces are left out."""
        self._drop_outdated()
        wanted = set(ids)
        self.adopt(read_turns(self.tx, wanted - self._turns.keys()))
        return {turn_id: self._turns[turn_id] for turn_id in wanted if turn_id in self._turns}

    def adopt(self, found: Iterable[Turn]) -> list[Turn]:
        """Tracks turns that the caller has read itself, and returns the tracked objects, which are the ones to
        change.
        """
        self._drop_outdated()
        mine = [self._turns.setdefault(turn.id, turn) for turn in found if turn.workspace_id == self.tx.workspace_id]
        self.load_sessions(turn.session_id for turn in mine)
        return mine

    def find(self, session_id: str) -> Session | None:
        if session_id not in self._sessions or self._saved_rows_seen < len(self.tx.saved_row_ids):
            self.load_sessions([session_id])
        return self._sessions[session_id]

    def session_of(self, turn: Turn) -> Session:
        session = self.find(turn.session_id)
        assert session is not None, "a session outlives its turns"
        return session

    def open(self, place: Place) -> Session:
        session = self.find(place.id)
        if session is None:
            session = self._sessions[place.id] = Session(
                place.id,
                self.tx.workspace_id,
                place.agent_id,
                place.binding_id,
                place.channel_id,
                place.thread_id,
                place.subject_type,
                place.subject_id,
                place.deliver_to,
            )
            self._new_sessions.add(place.id)
        return session

    def touch(self, session: Session) -> None:
        """Marks a session for saving. Call it after setting the session's fields directly."""
        self._mark_changed(session)
        self._reordered[session.id] = session

    def _mark_changed(self, session: Session) -> None:
        if self._touched.setdefault(session.id, session) is not session:
            raise RuntimeError(f"Two copies of session {session.id} were changed")

    def append(self, place: Place, wake: Wake) -> Turn:
        """Queues a turn, or raises `TooMany` or `BotLimit`. In a storm, the turn may be merged into a digest."""
        self.require_room(place.agent_id)
        session = self._open_changed(place)
        self._count_bots(session, wake)
        gathering = None if wake.variant is None else pace_event(session, wake, self.tx.now, self._open_changed)
        turn = self._new_turn(gathering.session if gathering else session, wake)
        if gathering:
            gather(gathering, turn, wake)
        if turn.status == "pending":
            self._line_up(gathering.session if gathering else session, turn, wake)
        return turn

    def _open_changed(self, place: Place) -> Session:
        session = self.open(place)
        self._mark_changed(session)
        return session

    def _line_up(self, session: Session, turn: Turn, wake: Wake) -> None:
        now = self.tx.now
        turn.position = position_of(turn, first=wake.first)
        # A turn that is already due is not delayed by a newer message, unless it is a machine's and this is a person's.
        has_due_turn = session.due_at is not None and session.due_at <= now
        if wake.first or not has_due_turn or (turn.by_person and session.lane != PEOPLE_LANE):
            self._reordered[session.id] = session
        if wake.burst_ms and (wake.settle_ms or session.settle_until > now):
            session.settle_until = max(session.settle_until, now + wake.burst_ms)
        elif wake.settle_ms and not has_due_turn:
            if turn.ambient:
                session.quiet_until = now + wake.settle_ms
            else:
                session.settle_until = now + wake.settle_ms
        if wake.awaited:
            self._start_waiting(session)
        if turn.expires_at:
            self.tx.wake_job(DEADLINE_JOB, turn.expires_at)
        self._count_pending(session, turn, 1)

    def _new_turn(self, session: Session, wake: Wake) -> Turn:
        now = self.tx.now
        session.last_seq += 1
        turn = Turn(
            id=self.tx.new_id(),
            workspace_id=session.workspace_id,
            agent_id=session.agent_id,
            session_id=session.id,
            seq=session.last_seq,
            type=wake.type,
            entry_id=wake.entry_id,
            thread_id=wake.thread_id,
            reply_to_id=wake.reply_to_id,
            data=wake.data,
            settle_ms=wake.settle_ms,
            ambient=wake.type == MAY_INTERVENE,
            created_at=now,
            status="pending",
            position=None,
            # A part of a burst waits only through its session, so it can always join a turn that starts sooner.
            not_before=now if wake.burst_ms else now + wake.settle_ms,
            expires_at=now + wake.max_age_ms if wake.max_age_ms else None,
            last_attempt=self.tx.settings.turn_attempts,
            source=wake.source,
            cause=wake.cause,
            sender_id=wake.sender_id,
            burst_until=now + wake.burst_ms if wake.burst_ms else None,
            hold_until=now + wake.hold_ms if wake.hold_ms else None,
        )
        self._turns[turn.id] = self._new_turns[turn.id] = turn
        return turn

    def require_room(self, agent_id: str, planned: int = 0) -> None:
        """Raises `TooMany` unless one more turn fits after `planned` others."""
        if agent_id not in self._backlogs:
            self._backlogs.update((row.id, row.pending_turns) for row in self.tx.all(_BACKLOGS, ids=[agent_id]))
        limit = self.tx.settings.max_pending_turns
        if self._backlogs[agent_id] + self._backlog_changes[agent_id] + planned >= limit:
            raise TooMany(
                msg("The agent has {limit} pending turns (WAKELINE_MAX_PENDING_TURNS); start its daemon", limit=limit)
            )

    def move(self, turn: Turn, status: TurnStatus, reason: str | None = None) -> None:
        session = self.session_of(turn)
        self._count_pending(session, turn, (status == "pending") - (turn.status == "pending"))
        close_digest(session, turn)
        if (turn.status, status) == ("running", "pending"):
            self._wait_again(session, turn)
        elif status != "running":
            turn.expires_at = None
        if status == "running":
            session.running_turn_id = turn.id
            session.waiting_since = session.waiting_since and self.tx.now
        else:
            turn.lease_until = turn.payer = None
            turn.stopping = turn.superseded = False
            if session.running_turn_id == turn.id:
                session.running_turn_id = None
        if status in _FINAL and session.told == "paused":
            session.told = None
        if status in _FINAL and session.subject_type == DELEGATION:
            review_delegation(self.tx, session.subject_id)
        turn.status = status
        turn.reason = reason
        turn.needs_cleanup = False
        turn.over_budget_until = turn.over_budget_as = None
        turn.position = position_of(turn) if status == "pending" else None
        turn.finished_at = self.tx.now if status in _FINAL else None
        self.changed(turn)
        self.touch(session)

    def changed(self, turn: Turn) -> None:
        """Marks a turn for saving. Call it after setting the turn's fields directly."""
        if turn.id not in self._new_turns and self._changed_turns.setdefault(turn.id, turn) is not turn:
            raise RuntimeError(f"Two copies of turn {turn.id} were changed")

    def save(self) -> None:
        tx = self.tx
        self._require_current_copies()
        idle = [session for session in self._reordered.values() if session.pending and not session.running_turn_id]
        # This read comes before the writes, so that PostgreSQL can run those while Python continues.
        presence = Presence(tx, {session.agent_id for session in idle})
        tx.insert(turns, list(self._new_turns.values()))
        tx.update(turns, list(self._changed_turns.values()), _TURN_STATE)
        if self._new_turns or self._changed_turns:
            tx.touch("turns")
        touched = self._touched.values()
        choose_next(tx, idle, self._new_turns.values(), presence)
        for session in touched:
            session.active_at = tx.now
            if session.running_turn_id or not session.pending:
                session.next_turn_id = session.due_at = session.announce_at = session.lane = None
            self._end_waiting(session)
        tx.insert(sessions, [session for session in touched if session.id in self._new_sessions])
        tx.update(sessions, [session for session in touched if session.id not in self._new_sessions], _SESSION_STATE)
        for agent_id, change in self._backlog_changes.items():
            if change:
                tx.send(_ADD_TO_BACKLOG, agent=agent_id, by=change)
        self._new_sessions -= self._touched.keys()
        tx.saved_row_ids += (*self._touched, *self._changed_turns)
        self._saved_rows_seen = len(tx.saved_row_ids)
        for saved in (self._touched, self._reordered, self._new_turns, self._changed_turns):
            saved.clear()
        self._backlogs.clear()
        self._backlog_changes.clear()

    def _drop_outdated(self) -> None:
        """Forgets the copies of rows that another `Queues` has saved."""
        saved = self.tx.saved_row_ids
        for row_id in saved[self._saved_rows_seen :]:
            self._sessions.pop(row_id, None)
            self._turns.pop(row_id, None)
            self._new_sessions.discard(row_id)
            self._backlogs.clear()
        self._saved_rows_seen = len(saved)

    def _require_current_copies(self) -> None:
        self._drop_outdated()
        for current, changed in ((self._sessions, self._touched), (self._turns, self._changed_turns)):
            for row_id, row in changed.items():
                if current.get(row_id) is not row:
                    raise RuntimeError(f"The copy of {row_id} is out of date, or was not loaded by this `Queues`")

    def _start_waiting(self, session: Session) -> None:
        if session.waiting_since is None and session.told not in ("offline", "paused"):
            session.waiting_since = self.tx.now
            self.tx.wake_job(DEADLINE_JOB, self.tx.now + min(millis(self.tx.settings.offline_notice_s), NOTICE_AFTER))

    def _end_waiting(self, session: Session) -> None:
        """Forgets a wait that is over, and has its notice removed."""
        if not session.pending:
            session.waiting_since = None
            if session.told not in ("paused", "expired"):
                session.told = None
        if session.notice_id and session.notice_ends_at is None and session.told in (None, "expired"):
            session.notice_ends_at = self.tx.now
            self.tx.wake_job(NOTICE_JOB)

    def _wait_again(self, session: Session, turn: Turn) -> None:
        """Restarts a requeued turn's expiry and waiting notice, since its daemon may never come back."""
        if turn.expires_at:
            self.tx.wake_job(DEADLINE_JOB, turn.expires_at)
        if turn.type == ADDRESSED and not session.bot_streak:
            self._start_waiting(session)

    def _count_pending(self, session: Session, turn: Turn, change: int) -> None:
        if turn.by_person:
            session.people_waiting += change
        session.pending += change
        self._backlog_changes[session.agent_id] += change

    def _count_bots(self, session: Session, wake: Wake) -> None:
        if wake.cause == "system":
            return
        if wake.cause == "person" or self.tx.now - session.bot_woke_at > _BOT_STREAK_ENDS_AFTER:
            session.bot_streak = 0
        if wake.cause == "bot":
            limit = self.tx.settings.max_bot_turns
            session.bot_streak += 1
            if session.bot_streak > limit:
                raise BotLimit(limit, first_time=session.bot_streak == limit + 1)
            session.bot_woke_at = self.tx.now
