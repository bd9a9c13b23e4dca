"""Writes the drafts of a person's web chats to their event streams.

A draft is not in the event log, so its frame has no id and leaves the stream's position as it is.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial

from wakeline.common.markdown_html import markdown
from wakeline.pipeline.drafts.live import BOARD, DraftText, LiveDrafts
from wakeline.wire import json
from wakeline.wire.daemon import Camel
from wakeline.workspace.events.feed import chunk
from wakeline.workspace.events.hub import Stream

_MAX_WORK_S = 0.005
# Resting five times as long as the work took keeps drafts' rendering under a sixth of a core.
_REST_PER_WORK = 5
_MIN_REST_S = 0.02


class DraftFrame(Camel, omit_defaults=True):
    turn_uuid: str
    channel_uuid: str
    ended: bool
    """The attempt is over. Its reply, if it has one, follows as a message."""
    text: str | None = None
    """With `include=drafts`: the whole reply so far, as Markdown. Empty if there is nothing to show."""
    html: str | None = None
    """With `include=drafts-html`: the same text as safe HTML."""


class DraftFrames:
    """Keeps only the newest unsent draft for each stream and turn, so a slow reader skips revisions."""

    def __init__(self, drafts: LiveDrafts) -> None:
        self._drafts = drafts
        self._unsent: dict[tuple[Stream, str], tuple[DraftText, bool]] = {}
        self._flushing: asyncio.Handle | None = None

    @contextmanager
    def following(self, stream: Stream, *, as_html: bool, board: bool) -> Iterator[None]:
        subscribe = partial(self._drafts.subscribe, stream.feed.workspace_id, partial(self._queue, stream, as_html))
        with ExitStack() as subscriptions:
            subscriptions.enter_context(subscribe(chatting_user_id=stream.party_id))
            if board:
                subscriptions.enter_context(subscribe(chatting_user_id=BOARD))
            yield

    def _queue(self, stream: Stream, as_html: bool, draft: DraftText) -> None:
        if draft.project_id in stream.subscription.hidden:
            return
        self._unsent[stream, draft.turn_id] = draft, as_html
        self._flushing = self._flushing or asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = None
        if not self._unsent:
            return
        started = time.thread_time()
        for key in list(self._unsent):
            transport = key[0].transport
            if transport.is_closing():
                del self._unsent[key]
            elif not transport.get_write_buffer_size():
                transport.write(_frame(*self._unsent.pop(key)))
            if time.thread_time() - started > _MAX_WORK_S:
                break
        rest_s = max((time.thread_time() - started) * _REST_PER_WORK, _MIN_REST_S)
        self._flushing = asyncio.get_running_loop().call_later(rest_s, self._flush)


# A person's tabs get the same draft one after another.
@lru_cache(maxsize=2)
def _frame(draft: DraftText, as_html: bool) -> bytes:
    frame = DraftFrame(turn_uuid=draft.turn_id, channel_uuid=draft.channel_id, ended=draft.ended)
    if as_html:
        frame.html = str(markdown(draft.text))
    else:
        frame.text = draft.text
    return chunk(b"event: draft\ndata: %b\n\n" % json.encode(frame))
