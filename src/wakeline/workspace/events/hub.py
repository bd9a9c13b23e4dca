"""The hub, which tracks all open streams of this instance."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from wakeline.errors import TooMany, Unavailable
from wakeline.i18n import msg
from wakeline.store.commits import Commit
from wakeline.store.store import Store
from wakeline.workspace.events.audiences import AccessChange, Subscription
from wakeline.workspace.events.feed import Feed

Send = Callable[[bytes], Awaitable[None]]
"""Writes to one stream, waiting while its reader is behind."""

_END_OF_BODY = b"0\r\n\r\n"


@dataclass(slots=True, eq=False)
class Stream:
    feed: Feed
    transport: asyncio.Transport
    party_id: str
    credential_id: str | None
    subscription: Subscription
    admin: bool = False
    follows_projects: bool = False
    """Whether it is sent events that a private project must keep from it."""
    started: bool = False

    def end(self) -> None:
        if self.transport.is_closing():
            return
        if self.started and not self.transport.get_write_buffer_size():
            self.transport.write(_END_OF_BODY)
            self.transport.close()
        else:
            self.transport.abort()


class Hub:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._feeds: dict[str, Feed] = {}
        self._streams: dict[str, set[Stream]] = {}
        self._per_party: Counter[str] = Counter()
        self._closed = False
        store.listen(self._on_commit)

    def __len__(self) -> int:
        return self._per_party.total()

    def streams(self, workspace_id: str) -> Iterator[Stream]:
        return iter(self._streams.get(workspace_id, ()))

    def workspace_ids(self) -> list[str]:
        return list(self._streams)

    def feed(self, workspace_id: str) -> Feed:
        if workspace_id not in self._feeds:
            self._feeds[workspace_id] = Feed(self._store, workspace_id, partial(self._on_access_change, workspace_id))
        return self._feeds[workspace_id]

    def admit(self, stream: Stream) -> None:
        if self._closed:
            raise Unavailable("The server is shutting down")
        limit = self._store.settings.max_streams_per_caller
        if self._per_party[stream.party_id] >= limit:
            raise TooMany(
                msg("One caller may have {limit} streams open (WAKELINE_MAX_STREAMS_PER_CALLER)", limit=limit)
            )
        self._per_party[stream.party_id] += 1
        self._streams.setdefault(stream.feed.workspace_id, set()).add(stream)

    def release(self, stream: Stream) -> None:
        stream.feed.leave(stream.subscription, stream.transport)
        self._per_party[stream.party_id] -= 1
        if not self._per_party[stream.party_id]:
            del self._per_party[stream.party_id]
        self._streams[stream.feed.workspace_id].discard(stream)

    async def start(self, stream: Stream, last_event_id: str | None, greeting: bytes, send: Send) -> None:
        """Sends the greeting, replays the events after `last_event_id` (or a reset), and joins the live feed."""
        feed = stream.feed
        cursor = feed.flushed if last_event_id is None else _sequence_number(last_event_id)
        if cursor is not None:
            await feed.reach(cursor)
        stream.started = True
        if cursor is None or cursor > feed.flushed:
            cursor = feed.flushed
            await send(b": connected\n\n" + _reset(cursor) + greeting)
        else:
            await send(b": connected\n\nid: %d\n\n%b" % (cursor, greeting))
        while cursor < feed.flushed and not stream.transport.is_closing():
            frames, cursor = await feed.replay(stream.subscription, cursor) or (_reset(feed.flushed), feed.flushed)
            if frames:
                await send(frames)
        feed.join(stream.subscription, stream.transport)

    def heartbeat(self) -> None:
        for workspace_id, feed in list(self._feeds.items()):
            if self._streams.get(workspace_id):
                feed.heartbeat()
            else:
                self._feeds.pop(workspace_id).close()
                self._streams.pop(workspace_id, None)

    def close(self) -> None:
        self._closed = True
        for streams in self._streams.values():
            for stream in streams:
                stream.end()
        for feed in self._feeds.values():
            feed.close()

    def _on_access_change(self, workspace_id: str, change: AccessChange) -> None:
        """Ends the streams that it affects, before any later event is sent. They resume with what they may now see."""
        members = None if change.member_ids is None else set(change.member_ids)
        for stream in self.streams(workspace_id):
            is_hidden = members is not None and stream.party_id not in members
            is_outdated = not stream.started or is_hidden != (change.project_id in stream.subscription.hidden)
            if stream.follows_projects and is_outdated:
                stream.end()

    def _on_commit(self, commit: Commit) -> None:
        if feed := self._feeds.get(commit.workspace_id):
            feed.on_commit(commit)


def _sequence_number(event_id: str) -> int | None:
    return int(event_id) if event_id.isascii() and event_id.isdigit() and len(event_id) < 19 else None


def _reset(cursor: int) -> bytes:
    return b"id: %d\nevent: reset\ndata: {}\n\nid: %d\n\n" % (cursor, cursor)
