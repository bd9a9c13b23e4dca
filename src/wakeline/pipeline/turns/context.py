"""Gathers what a prompt shows besides the turn's events, and works out what is missing from it."""

from typing import Literal

from msgspec import Struct

from wakeline.pipeline.turns.events import ActorEvent
from wakeline.pipeline.turns.references import Reference, find_reference
from wakeline.store.transaction import Tx
from wakeline.wire.facts import CHAT_KINDS
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.mirror.channels import MirroredChannel
from wakeline.workspace.mirror.conversation import Line, Window, read_conversation
from wakeline.workspace.mirror.read_backs import Readable, ReadBack, find_read_back, read_back_key
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import pull_request_of

MAX_LINES = 30
MAX_LINE_LENGTH = 4000
_MAX_LENGTH = 32_000
# A read-back that failed is tried again after this long, in case a scope has been granted or a rate limit has passed.
_RETRY_READ_BACK_MS = 600_000


class Gap(Struct, gc=False):
    """A thread or a message that the mirror lacks, and that the binding's adapter can fetch."""

    binding: Binding
    channel: MirroredChannel
    kind: Readable
    native_id: str
    asking_entry_id: str
    turn_id: str

    @property
    def key(self) -> str:
        return read_back_key(self.binding.id, self.channel.id, self.kind, self.native_id)


class History(Struct, gc=False):
    """The conversation before the turn's events, as one prompt shows it."""

    lines: list[Line]
    cut_before: str | None = None
    """Set if earlier messages did not fit: the id from which `read_conversation` reads further back."""
    withheld: int = 0
    """How many messages are left out because their senders are not trusted."""
    thread_start: Literal["partial", "failed", "unseen"] | None = None
    """Set if the thread began before the binding saw it, and its earlier messages are not all mirrored."""


class TurnContext:
    """Also fills in each event's `references`."""

    def __init__(self, tx: Tx, session: Session, turn: Turn, events: list[ActorEvent]) -> None:
        self.gaps: list[Gap] = []
        self._tx, self._session, self._turn = tx, session, turn
        self._new = {event.entry.id for event in events if event.entry}
        self._newest = max(self._new, default=events[-1].turn.id)
        # The extra line and the extra character show whether anything was cut.
        window = Window(MAX_LINES + len(self._new) + 1, MAX_LINE_LENGTH + 1, waiting_after=self._newest)
        if turn.digest is not None:  # The prompt sums up a digest's events, so the history ends before them.
            window = Window(MAX_LINES + 1, MAX_LINE_LENGTH + 1, before=turn.entry_id or turn.id)
        self._read = read_conversation(tx, routing_of(tx), session, window)
        self._thread_start: Literal["partial", "failed", "unseen"] | None = None
        self._just_read_back = False
        self._in_one_thread = bool(session.thread_id) or any(
            event.channel and event.channel.opening_entry_id for event in events
        )
        self._referred: set[str] = set()
        self._lines = [line for line in self._read.lines if line.id not in self._new]
        self._shown = _fitting(self._lines)
        self._add_references(events)

    def for_a_fresh_start(self) -> History:
        history = self._history(self._lines, self._shown, "")
        history.thread_start = self._thread_start
        return history

    def for_resuming(self) -> History:
        """Without what the session's backend conversation already holds."""
        session = self._session
        since = session.backend_through or ""
        unseen = [
            line
            for line in self._lines
            if (line.id > since and not (line.own and line.session_id == session.id))
            or (self._just_read_back and line.state == "fetched")
        ]
        history = self._history(unseen, _fitting(unseen), "" if self._just_read_back else since)
        # A session that spans threads may not have been told about this one.
        history.thread_start = self._thread_start if self._just_read_back or not self._in_one_thread else None
        return history

    def _history(self, lines: list[Line], shown: list[Line], since: str) -> History:
        cut = len(shown) < len(lines) or (self._read.cut_at or "") > since
        withheld = sum(line_id > since and line_id not in self._referred for line_id in self._read.withheld)
        return History(shown, (shown[0].id if shown else self._newest) if cut else None, withheld)

    def _add_references(self, events: list[ActorEvent]) -> None:
        handled = {event.entry.native_id for event in events if event.entry}
        for event in events:
            entry, channel, binding = event.entry, event.channel, event.binding
            if not (entry and channel and binding):
                continue
            # In a webhook's channel, a thread id only groups events.
            thread_id = entry.thread_id if channel.kind in CHAT_KINDS or channel.kind == "issue" else None
            # A session knows how the pull request that it watches began.
            thread_id = thread_id or (None if pull_request_of(event.turn.data) else channel.opening_entry_id)
            if thread_id and thread_id not in handled:
                handled.add(thread_id)
                self._add_thread_start(event, thread_id, is_replied_to=thread_id == entry.reply_to_id)
            if entry.reply_to_id and (entry.reply_to_id not in handled or entry.reply_to_id == thread_id):
                self._add_replied_to(event, entry.reply_to_id)
                handled.add(entry.reply_to_id)
        # A message that two events point at, or that is itself an event, is shown once.
        shown = set(self._new)
        for event in events:
            event.references = [it for it in event.references if not (it.entry and it.entry.id in shown)]
            shown |= {it.entry.id for it in event.references if it.entry}

    def _add_replied_to(self, event: ActorEvent, native_id: str) -> None:
        reference = self._find(event, "replied to", native_id)
        if reference.why_absent == "unknown":
            self._read_back(event, "entry", native_id)
        self._refer(event, reference)

    def _add_thread_start(self, event: ActorEvent, thread_id: str, *, is_replied_to: bool) -> None:
        # After `/new`, the agent is not to be reminded of how the thread began.
        if self._session.context_from and self._in_one_thread:
            return
        line = next((line for line in self._shown if line.native_id == thread_id), None)
        answered = any(it.own and it.native_id != thread_id for it in self._lines)
        if line and line.state != "fetched" and (answered or not line.attachments):
            return
        reference = self._find(event, "thread start", thread_id)
        if not reference.seen_arrive:
            done = self._read_back(event, "thread", thread_id)
            self._just_read_back |= done is not None and done.turn_id == self._turn.id
            if done is None or done.outcome != "complete":
                self._thread_start = "unseen" if done is None else "partial" if done.outcome == "partial" else "failed"
        reference.is_new = not (answered and self._in_one_thread) or self._just_read_back
        brings_files = reference.entry and reference.entry.attachments and not answered
        if reference.why_absent != "unknown" and not is_replied_to and (line is None or brings_files):
            self._refer(event, reference)

    def _find(self, event: ActorEvent, relation: Literal["replied to", "thread start"], native_id: str) -> Reference:
        assert event.binding and event.channel
        return find_reference(self._tx, routing_of(self._tx), event.binding, event.channel.id, relation, native_id)

    def _refer(self, event: ActorEvent, reference: Reference) -> None:
        if reference.entry:
            self._referred.add(reference.entry.id)
        # In an ambient turn nobody has asked the agent anything, so it is shown no untrusted message.
        if reference.entry and self._turn.ambient and not reference.trusted:
            reference.entry, reference.why_absent = None, "withheld"
        event.references = [*event.references, reference]

    def _read_back(self, event: ActorEvent, kind: Readable, native_id: str) -> ReadBack | None:
        """Returns the record of an earlier attempt, and notes a gap if one is due."""
        binding = event.binding
        assert binding and event.channel and event.entry
        if not (binding.capabilities and kind in binding.capabilities.reads):
            return None
        gap = Gap(binding, event.channel, kind, native_id, event.entry.id, self._turn.id)
        done = find_read_back(self._tx, gap.key)
        if done is None or (done.outcome == "failed" and done.created_at + _RETRY_READ_BACK_MS < self._tx.now):
            self.gaps.append(gap)
        return done


def add_replied_to(tx: Tx, session: Session, turn: Turn, event: ActorEvent) -> None:
    """Fills in the `references` of an event that joins a running turn."""
    if event.entry and event.entry.reply_to_id:
        TurnContext(tx, session, turn, [event])


def _fitting(lines: list[Line]) -> list[Line]:
    """The latest of `lines` that fit in a prompt."""
    kept: list[Line] = []
    length = 0
    for line in reversed(lines):
        length += min(len(line.text) + len(line.content or ""), MAX_LINE_LENGTH)
        if length > _MAX_LENGTH or len(kept) == MAX_LINES:
            break
        kept.append(line)
    return kept[::-1]
