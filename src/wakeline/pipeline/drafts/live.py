"""Holds the newest text of each running reply in memory, and passes it to subscribers, providers and instances."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from wakeline.adapters.api import Send, Sent
from wakeline.common.clock import SECOND
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.pipeline.drafts.adoption import adopt
from wakeline.pipeline.drafts.pacing import DraftPacer
from wakeline.pipeline.drafts.relay import Relay, Revision
from wakeline.pipeline.drafts.text import cleaned
from wakeline.pipeline.drafts.writer import DraftWriter
from wakeline.pipeline.outbox.claims import ClaimedRow
from wakeline.pipeline.outbox.drafts import DRAFT, shows_a_message
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.turns.draft_targets import Target, read_targets, writing_admissions
from wakeline.store.commits import Commit
from wakeline.wire.daemon import MAX_DRAFT_LENGTH, DraftUpdate
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id

_ENDED_KEPT = 512
_DRAIN_S = 2

BOARD = "board"
"""Subscribe as this `chatting_user_id` to get the replies that will be comments, in any project."""


@dataclass(frozen=True)
class DraftText:
    """What a subscriber gets. The text is cleaned on first use, so filter by the other fields first."""

    turn_id: str
    session_id: str
    agent_id: str
    binding_id: str
    channel_id: str
    thread_id: str | None
    raw: str
    ended: bool = False
    """The attempt is over. Its reply, if it has one, comes through the outbox."""
    project_id: str | None = None

    @cached_property
    def text(self) -> str:
        """Well-formed Markdown. Empty if there is nothing to show."""
        return cleaned(self.raw)


Subscriber = Callable[[DraftText], None]


@dataclass(slots=True)
class _Attempt:
    target: Target
    newest: Revision | None = None
    fed_here: bool = False
    """Whether the daemon has sent its text to this instance.

    Only such an instance calls the provider, unless the provider is reached through one instance's connection.
    """
    writer: DraftWriter | None = None


class LiveDrafts:
    """As a job, it notices the attempts that ended without this instance hearing of it."""

    name = "live_drafts"

    def __init__(self, registry: AdapterRegistry) -> None:
        self._registry = registry
        self._store = registry.store
        self.pacer = DraftPacer(self._store.now)
        self._relay = Relay(self._store, registry.vault, self._on_relayed)
        self._attempts: dict[str, _Attempt] = {}
        """By turn id."""
        self._ended: OrderedDict[str, _Attempt] = OrderedDict()
        """By admission id: for late updates, and for the text that a reply's draft last showed."""
        self._subscribers: dict[tuple[str, str | None], list[Subscriber]] = {}
        self._writing: set[asyncio.Task[None]] = set()
        self._store.listen(self._on_commit)

    async def receive(self, agent: Caller, updates: Sequence[DraftUpdate]) -> list[str]:
        """Takes a daemon's updates, and returns the admissions whose drafts are not wanted."""
        if new := {it.turn_uuid for it in updates if not (known := self._own(agent, it)) or not known.fed_here}:
            await self._load(agent, new)
        unwanted = []
        for update in updates:
            if attempt := self._own(agent, update):
                revision = Revision(attempt.target, update.sequence, update.text[:MAX_DRAFT_LENGTH])
                if self._apply(attempt, revision):
                    self._relay.publish(revision)
            else:
                unwanted.append(update.admission_uuid)
        return unwanted

    @contextmanager
    def subscribe(
        self, workspace_id: str, subscriber: Subscriber, *, chatting_user_id: str | None = None
    ) -> Iterator[None]:
        """Calls `subscriber` with the current drafts, and then with every change. It must not block.

        It gets those of one user's web chats, or without `chatting_user_id` all of the workspace's.
        """
        audience = workspace_id, chatting_user_id
        for attempt in self._attempts.values():
            if audience in _audiences(attempt.target) and attempt.newest and attempt.newest.text:
                subscriber(_draft_text(attempt.newest))
        subscribers = self._subscribers.setdefault(audience, [])
        subscribers.append(subscriber)
        try:
            yield
        finally:
            subscribers.remove(subscriber)
            if not subscribers:
                del self._subscribers[audience]

    async def make_way(self, running: RunningAdapter, claimed: ClaimedRow, send: Send, part: int) -> Sent | None:
        """Call before each of the outbox's sends. If this returns a result, a draft has become the message."""
        row = claimed.row
        self.pacer.note_delivery(row.channel_id)
        if draft_id := (row.details or {}).get(DRAFT):
            if part:
                return None
            if attempt := self._attempts.get(row.turn_id or ""):
                self._end(attempt)
            writers = (it.writer for it in reversed(self._ended.values()) if it.target.turn_id == row.turn_id)
            return await adopt(self._store, running, claimed, send, draft_id, next(writers, None))
        attempt = self._attempts.get(row.turn_id or "")
        if attempt and attempt.writer and shows_a_message(row.operation, row.purpose):
            attempt.writer.note_overtaken()
        return None

    def limited_until(self, channel_id: str) -> int:
        return self.pacer.limited_until(channel_id)

    def note_rate_limit(self, claimed: ClaimedRow, wait: int) -> None:
        self.pacer.note_rate_limit(claimed.channel.id, claimed.binding.config_id, wait)

    async def run_once(self, now: int) -> int:
        self._relay.start()
        if attempts := list(self._attempts.values()):
            writing = await self._store.read(writing_admissions, list(self._attempts))
            for attempt in attempts:
                if attempt.target.admission_id not in writing:
                    self._end(attempt)
        return now + SECOND

    async def close(self) -> None:
        """Lets go of the drafts, so that another instance or the next start can go on with them."""
        for attempt in self._attempts.values():
            if attempt.writer:
                attempt.writer.end()
        while self._writing:
            _, unfinished = await asyncio.wait(self._writing, timeout=_DRAIN_S)
            for task in unfinished:
                task.cancel()
        await self._relay.close()

    def _own(self, agent: Caller, update: DraftUpdate) -> _Attempt | None:
        attempt = self._attempts.get(update.turn_uuid)
        mine = attempt and (attempt.target.agent_id, attempt.target.admission_id) == (agent.id, update.admission_uuid)
        return attempt if mine else None

    async def _load(self, agent: Caller, turn_ids: set[str]) -> None:
        workspace = await self._registry.of_workspace(agent.workspace_id)
        targets = await self._store.read(read_targets, workspace.routing, turn_ids)
        targets = [target for target in targets if target.agent_id == agent.id]
        channels = await self._store.read(channels_by_id, {it.channel_id for it in targets}) if targets else {}
        for target in targets:
            attempt = self._attempt_of(target)
            if attempt is None or attempt.fed_here:
                continue
            attempt.fed_here = True
            if target.on_board:
                continue
            running = workspace.by_config[workspace.routing.by_id[target.binding_id].config_id]
            self._start_writer(attempt, running, channels.get(target.channel_id))

    def _start_writer(self, attempt: _Attempt, running: RunningAdapter, channel: MirroredChannel | None) -> None:
        if channel and running.may_send and not (attempt.writer or running.load_error or running.refused):
            attempt.writer = DraftWriter(self._store, self.pacer, running, attempt.target, channel)
            self._track(attempt.writer.task)
            if attempt.newest:
                attempt.writer.write(attempt.newest.text)

    def _track(self, task: asyncio.Task[None]) -> None:
        self._writing.add(task)
        task.add_done_callback(self._writing.discard)

    async def _write_if_connected_here(self, attempt: _Attempt) -> None:
        target = attempt.target
        with suppress(Unavailable):
            workspace = await self._registry.of_workspace(target.workspace_id)
            binding = workspace.routing.by_id.get(target.binding_id)
            if binding and binding.capabilities and binding.capabilities.sends_on_connection:
                channel = (await self._store.read(channels_by_id, [target.channel_id])).get(target.channel_id)
                if self._attempts.get(target.turn_id) is attempt:
                    self._start_writer(attempt, workspace.by_config[binding.config_id], channel)

    def _attempt_of(self, target: Target) -> _Attempt | None:
        if target.admission_id in self._ended:
            return None
        earlier = self._attempts.get(target.turn_id)
        if earlier and earlier.target.admission_id != target.admission_id:
            self._end(earlier)
        return self._attempts.setdefault(target.turn_id, _Attempt(target))

    def _apply(self, attempt: _Attempt, revision: Revision) -> bool:
        if attempt.newest and revision.sequence <= attempt.newest.sequence:
            return False
        attempt.newest = revision
        if attempt.writer:
            attempt.writer.write(revision.text)
        self._notify(revision)
        return True

    def _end(self, attempt: _Attempt, *, relayed: bool = False) -> None:
        target = attempt.target
        if self._attempts.get(target.turn_id) is not attempt:
            return
        del self._attempts[target.turn_id]
        attempt.newest, self._ended[target.admission_id] = None, attempt
        if len(self._ended) > _ENDED_KEPT:
            self._ended.popitem(last=False)
        if attempt.writer:
            attempt.writer.end()
        last = Revision(target, 0, "", ended=True)
        self._notify(last)
        if not relayed:
            self._relay.publish(last)

    def _notify(self, revision: Revision) -> None:
        if subscribers := [it for key in _audiences(revision.target) for it in self._subscribers.get(key, ())]:
            draft = _draft_text(revision)
            for subscriber in subscribers:
                try:
                    subscriber(draft)
                except Exception:
                    log.exception("a draft's subscriber failed")

    def _on_relayed(self, revision: Revision) -> None:
        if attempt := self._attempt_of(revision.target):
            if revision.ended:
                self._end(attempt, relayed=True)
                return
            if attempt.newest is None:
                self._track(asyncio.create_task(self._write_if_connected_here(attempt)))
            self._apply(attempt, revision)

    def _on_commit(self, commit: Commit) -> None:
        for event, fields in commit.notes if self._attempts else ():
            if event == "turn" and "attempt" in fields and (attempt := self._attempts.get(fields["turn"])):
                self._end(attempt)


def _audiences(target: Target) -> set[tuple[str, str | None]]:
    return {(target.workspace_id, None), (target.workspace_id, BOARD if target.on_board else target.chatting_user_id)}


def _draft_text(revision: Revision) -> DraftText:
    it = revision.target
    return DraftText(
        it.turn_id,
        it.session_id,
        it.agent_id,
        it.binding_id,
        it.channel_id,
        it.thread_id,
        revision.text,
        revision.ended,
        it.project_id,
    )
