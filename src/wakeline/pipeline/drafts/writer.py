"""Keeps one attempt's draft at the provider up to date, with one call at a time and always the newest text."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from wakeline.adapters.api import (
    Draft,
    Drafter,
    DraftExpired,
    DraftStopped,
    ProviderError,
    Retryable,
    UnknownOutcome,
    converted,
)
from wakeline.common.backoff import backoff
from wakeline.common.clock import SECOND, millis
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.pipeline.drafts import ownership
from wakeline.pipeline.drafts.pacing import DraftPacer
from wakeline.pipeline.drafts.text import for_provider
from wakeline.pipeline.outbox.drafts import CALL_TIMEOUT_S, DraftRow, forget
from wakeline.pipeline.outbox.results import asked_wait
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.turns.draft_stops import stop_attempt
from wakeline.pipeline.turns.draft_targets import Target
from wakeline.store.store import Store
from wakeline.workspace.mirror.channels import MirroredChannel

_MAX_FAILURES = 3
_RETRY_SAVING_S = 0.5
# Each new draft may notify, and most text before a tool call is a short remark that is soon withdrawn. So a draft
# waits until its text is this long or this old. A turn's first draft waits less.
_SUBSTANTIAL_LENGTH = 240
_SUBSTANTIAL_AGE = 2 * SECOND
_FIRST_DRAFT_AGE = SECOND // 2


class DraftWriter:
    def __init__(
        self, store: Store, pacer: DraftPacer, running: RunningAdapter, target: Target, channel: MirroredChannel
    ) -> None:
        self.row: DraftRow | None = None
        self.shown = ""
        self._store = store
        self._pacer = pacer
        self._running = running
        self._target = target
        self._channel = channel
        self._raw = ""
        self._raw_since = 0
        self._changed = asyncio.Event()
        self._shown_at = self._sequence = self._started = self._failures = self._postponed = 0
        self._overtaken = self._ended = self._in_call = self._cut_short = self._replaced_progress = False
        self.task = asyncio.create_task(self._run())

    def write(self, raw: str) -> None:
        # Only the beginning of a long text is shown, so what is added past the limit changes nothing.
        raw = raw[: self._running.adapter.capabilities.text_limit + 1]
        if self._ended or raw == self._raw:
            return
        if not self._raw:
            self._raw_since = self._store.now()
            self._replaced_progress = False
        self._raw = raw
        self._changed.set()

    def note_overtaken(self) -> None:
        """Another message has appeared below the draft, so the draft starts again below that."""
        self._overtaken = self.row is not None
        self._changed.set()

    def end(self) -> None:
        """Makes no more calls. A call in progress runs to its end, because its outcome must be known."""
        if not self._ended and not self._in_call:
            self.task.cancel()
        self._ended = True

    async def _run(self) -> None:
        try:
            while not self._ended:
                self._changed.clear()
                await self._step()
        except Unavailable:
            pass
        except Exception as error:
            log.warning("a draft failed", turn=self._target.turn_id, cause=self._running.describe(error))
        finally:
            self._ended, self._raw = True, ""
            if self.row:
                self.row.held = False
                # A call that was cut short may still land, and would then overwrite the reply.
                await self._save(self.row, discard=self._cut_short)

    async def _step(self) -> None:
        now = self._store.now()
        drafter = self._running.adapter.drafter(self._draft(now))
        if drafter is None:
            self._ended = True
            return
        if self.row is None:
            await self._start(drafter)
            return
        text = await self._text(drafter)
        expires_at = self.row.created_at + millis(drafter.lifetime_s) if drafter.lifetime_s else None
        refresh_at = self._shown_at + millis(drafter.refresh_s) if drafter.refresh_s else None
        if text is None or self._overtaken or (expires_at and expires_at <= now):
            await self._discard()
        elif self._failures >= _MAX_FAILURES:
            await self._rest(expires_at)
        elif text != self.shown or (refresh_at and refresh_at <= now):
            await self._pacer.wait_to_update(drafter, self._target, self._running.id)
            if text := await self._text(drafter):
                with self._uninterrupted():
                    await self._show(drafter, text)
        else:
            await self._rest(expires_at, refresh_at)

    async def _start(self, drafter: Drafter) -> None:
        if self._failures >= _MAX_FAILURES:
            self._ended = True
            return
        if not await self._text(drafter):
            await self._rest()
            return
        due_at = self._raw_since + (_SUBSTANTIAL_AGE if self._started else _FIRST_DRAFT_AGE)
        if not drafter.finish_notifies and self._may_be_a_remark(due_at):
            await self._rest(due_at)
            return
        await self._pacer.wait_to_start(drafter, self._target, self._running.id)
        with self._uninterrupted():
            begun = await self._write(ownership.begin, self._target, drafter.one_per_channel)
            if isinstance(begun, DraftRow):
                self.row, self._postponed = begun, 0
                if (text := await self._text(drafter)) and not self._ended:
                    await self._show(drafter, text)
                else:
                    await self._forget(begun)
        if begun == "never":
            self._ended = True
        elif begun == "later" and not self._ended:
            self._postponed += 1
            await asyncio.sleep(backoff(self._postponed, first=0.1, longest=5))

    def _may_be_a_remark(self, until: int) -> bool:
        return len(self._raw) < _SUBSTANTIAL_LENGTH and self._store.now() < until

    async def _text(self, drafter: Drafter) -> str | None:
        """Returns the text to show, or None if there is none or this draft cannot show it."""
        adapter = self._running.adapter
        limit, append_only = adapter.capabilities.text_limit, drafter.append_only
        prepare = partial(for_provider, limit=limit, measure=adapter.measure, append_only=append_only)
        text = await converted(prepare, self._raw)
        if text and append_only and not text.startswith(self.shown):
            return self.shown if self.shown.startswith(text) else None
        return text or None

    async def _show(self, drafter: Drafter, text: str) -> None:
        row = self.row
        assert row is not None
        draft = replace(self._draft(self._store.now()), text=text, shown=self.shown, sequence=self._sequence + 1)
        try:
            async with asyncio.timeout(CALL_TIMEOUT_S):
                handle = await drafter.show(draft)
            if row.handle is None and handle is None:
                raise UnknownOutcome("The provider gave the draft no id")
        except asyncio.CancelledError:
            self._cut_short = True
            raise
        except Exception as error:
            log.debug("a draft could not be shown", turn=self._target.turn_id, cause=self._running.describe(error))
            await self._recover(row, error)
            return
        self.shown, self._shown_at, self._sequence = text, self._store.now(), draft.sequence
        if row.handle is None:
            self._started += 1
            row.handle = handle
            await self._save(row, discard=False)
        # Progress stays beside a mere remark, since posting it again afterwards would notify.
        if not (self._replaced_progress or self._may_be_a_remark(self._raw_since + _SUBSTANTIAL_AGE)):
            self._replaced_progress = True
            await self._write(ownership.replace_progress, row.id)

    async def _recover(self, row: DraftRow, error: Exception) -> None:
        unknown = isinstance(error, UnknownOutcome) or not isinstance(error, ProviderError)
        wait = asked_wait(error) if isinstance(error, Retryable) else 0
        if wait:
            self._pacer.note_rate_limit(self._channel.id, self._running.id, wait)
        # After a rate limit, whatever the provider allows next is kept for the reply.
        may_pass = isinstance(error, DraftExpired | Retryable) or (unknown and row.handle is not None)
        self._failures += 1 if may_pass and not wait else _MAX_FAILURES
        if isinstance(error, DraftStopped):
            await self._write(stop_attempt, self._target.turn_id, self._target.admission_id)
        if row.handle is None and not unknown:
            await self._forget(row)
        # An update with an unknown outcome may still land, and would then overwrite the reply.
        elif unknown or isinstance(error, DraftExpired | DraftStopped):
            await self._discard()

    async def _discard(self) -> None:
        row = self._drop_row()
        row.held = False
        with self._uninterrupted():
            await self._save(row, discard=True)

    async def _forget(self, row: DraftRow) -> None:
        self._drop_row()
        await self._write(forget, [row.id])

    def _drop_row(self) -> DraftRow:
        row, self.row = self.row, None
        assert row is not None
        self.shown, self._sequence, self._overtaken = "", 0, False
        return row

    def _draft(self, now: int) -> Draft:
        return (self.row or ownership.new_row(self._target, "", now)).for_adapter(self._channel, now)

    async def _rest(self, *deadlines: int | None) -> None:
        """Waits for new text, or for the earliest deadline."""
        until = min(filter(None, deadlines), default=None)
        with suppress(TimeoutError):
            async with asyncio.timeout(until and (until - self._store.now()) / SECOND):
                await self._changed.wait()

    async def _save(self, row: DraftRow, *, discard: bool) -> None:
        """Retries through a database outage, since a handle that is not stored would leave an orphan."""
        while True:
            try:
                has_binding = await self._write(ownership.save, row, discard)
                break
            except Unavailable:
                await asyncio.sleep(_RETRY_SAVING_S)
        if not (has_binding or row.held or row.handle is None):
            await self._clear(row)

    async def _clear(self, row: DraftRow) -> None:
        """The cleanup job has no credentials for a deleted binding, but this writer still has them."""
        draft = row.for_adapter(self._channel, self._store.now())
        try:
            if drafter := self._running.adapter.drafter(draft):
                async with asyncio.timeout(CALL_TIMEOUT_S):
                    await drafter.clear(draft)
        except Exception as error:
            log.info("a draft could not be cleared", draft=row.id, cause=self._running.describe(error))

    def _write(self, operation: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
        return self._store.write(self._target.workspace_id, operation, *arguments)

    @contextmanager
    def _uninterrupted(self) -> Iterator[None]:
        before, self._in_call = self._in_call, True
        try:
            yield
        finally:
            self._in_call = before
