"""Fans out one workspace's log events to its streams. Streams share one buffer and have no queue of their own."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import islice

import msgspec

from wakeline.errors import Unavailable
from wakeline.store.commits import Commit, Event
from wakeline.store.store import Store
from wakeline.workspace.events.audiences import ACCESS, AccessChange, Subscription, reached_by
from wakeline.workspace.events.log import PAGE, read_log, read_tail

# A flush takes about 10 µs a stream. A longer pause between flushes batches frames and leaves time for requests.
_REST_PER_WRITE_S = 25e-6
_MAX_REST_S = 0.1
# The first pause after an idle period is short: just long enough to detect a burst.
_FIRST_REST_S = 0.01
_MIN_REST_S = 0.001
_RETRY_S = 0.5


def chunk(payload: bytes) -> bytes:
    """Applies HTTP/1.1 chunked framing, once for all the streams that receive `payload`."""
    return b"%x\r\n%b\r\n" % (len(payload), payload)


class Feed:
    def __init__(self, store: Store, workspace_id: str, on_access_change: Callable[[AccessChange], None]) -> None:
        self.workspace_id = workspace_id
        self._on_access_change = on_access_change
        self.flushed = -1
        """The sequence number up to which every joined stream has been sent events. Negative until the log is read."""
        self._store = store
        self._head = -1
        self._announced_seq = 0
        self._unflushed: list[Event] = []
        self._recent: deque[Event] = deque(maxlen=PAGE)
        self._groups: dict[Subscription, set[asyncio.Transport]] = {}
        self._index: dict[str, set[Subscription]] = {}
        self._last_replay: tuple[tuple[Subscription, int, int], bytes] | None = None
        self._resting: asyncio.TimerHandle | None = None
        self._reading = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None

    def on_commit(self, commit: Commit) -> None:
        self._announced_seq = max(self._announced_seq, commit.event_seq)
        if self._head >= 0:
            self._append(commit.events)
            self._follow_log()

    async def reach(self, seq: int = 0) -> None:
        """Catches up with the log as far as `seq`, or to the log's end if that comes first."""
        if self._head < seq:
            async with self._reading:
                while self._head < seq and await self._read_log():
                    pass
            self._follow_log()
        if self.flushed < seq:
            self._flush()

    async def replay(self, subscription: Subscription, after: int) -> tuple[bytes, int] | None:
        """Returns the next frames after the cursor `after`, and the new cursor. None if those events have expired."""
        missing = self.flushed - after
        if missing <= len(self._recent):
            key = (subscription, after, self.flushed)
            # The last replay is cached, because after an outage many streams ask for the same range.
            if self._last_replay is None or self._last_replay[0] != key:
                events = islice(self._recent, len(self._recent) - missing, None)
                self._last_replay = key, subscription.render(filter(subscription.wants, events))
            return self._last_replay[1], self.flushed
        page = await self._store.read(read_log, self.workspace_id, after)
        if not page.events:
            return None
        flushed = [event for event in page.events if event.seq <= self.flushed]
        return subscription.render(filter(subscription.wants, flushed)), flushed[-1].seq

    def join(self, subscription: Subscription, transport: asyncio.Transport) -> None:
        self._groups.setdefault(subscription, set()).add(transport)
        for audience in subscription.audiences:
            self._index.setdefault(audience, set()).add(subscription)

    def leave(self, subscription: Subscription, transport: asyncio.Transport) -> None:
        group = self._groups.get(subscription)
        if group is None:
            return
        group.discard(transport)
        if not group:
            del self._groups[subscription]
            for audience in subscription.audiences:
                self._index[audience].discard(subscription)
                if not self._index[audience]:
                    del self._index[audience]

    def heartbeat(self) -> None:
        beat = chunk(b": heartbeat\n\nid: %d\n\n" % self.flushed)
        for group in self._groups.values():
            self._write(group, beat)

    def close(self) -> None:
        for pending in (self._following, self._resting):
            if pending:
                pending.cancel()

    def _append(self, events: list[Event]) -> None:
        for event in events:
            if event.seq == self._head + 1:
                if event.audience == ACCESS:
                    self._on_access_change(msgspec.json.decode(event.data, type=AccessChange))
                self._unflushed.append(event)
                self._head = event.seq
        if self._unflushed and self._resting is None:
            self._flush()

    def _follow_log(self) -> None:
        if self._announced_seq > self._head and self._following is None:
            self._following = asyncio.create_task(self._close_gap())

    async def _close_gap(self) -> None:
        try:
            while self._announced_seq > self._head:
                announced_seq = self._announced_seq
                try:
                    async with self._reading:
                        if not await self._read_log() and self._announced_seq == announced_seq:
                            self._announced_seq = self._head
                except Unavailable:
                    await asyncio.sleep(_RETRY_S)
        finally:
            self._following = None

    async def _read_log(self) -> bool:
        """Reads the next page of the log, and returns whether it found anything."""
        if self._head >= 0:
            page = await self._store.read(read_log, self.workspace_id, self._head)
            if page.events is not None:
                self._append(page.events)
                return bool(page.events)
        tail = await self._store.read(read_tail, self.workspace_id)
        # The log no longer continues from here, so joined streams are dropped. They reconnect and are sent a reset.
        for group in self._groups.values():
            for transport in group:
                transport.abort()
        self._unflushed.clear()
        self._recent = deque(tail.events or (), maxlen=PAGE)
        self._head = self.flushed = tail.head
        return True

    def _flush(self, *, busy: bool = False) -> None:
        events, self._unflushed = self._unflushed, []
        self.flushed = self._head
        self._recent.extend(events)
        wanted: dict[Subscription, list[Event]] = {}
        for event in events:
            for audience in reached_by(event.audience):
                for subscription in self._index.get(audience, ()):
                    wanted.setdefault(subscription, []).append(event)
        writes = 0
        for subscription, its_events in wanted.items():
            shown = [it for it in its_events if not subscription.hides(it)] if subscription.hidden else its_events
            if shown:
                group = self._groups[subscription]
                self._write(group, chunk(subscription.render(shown)))
                writes += len(group)
        rest_s = min(writes * _REST_PER_WRITE_S, _MAX_REST_S if busy else _FIRST_REST_S)
        if rest_s >= _MIN_REST_S and self._resting is None:
            self._resting = asyncio.get_running_loop().call_later(rest_s, self._end_rest)

    def _end_rest(self) -> None:
        self._resting = None
        if self._unflushed:
            self._flush(busy=True)

    def _write(self, group: set[asyncio.Transport], data: bytes) -> None:
        backlog_limit = self._store.settings.max_stream_backlog_bytes
        for transport in group:
            if transport.is_closing():
                continue
            if transport.get_write_buffer_size() > backlog_limit:
                transport.abort()
            else:
                transport.write(data)
