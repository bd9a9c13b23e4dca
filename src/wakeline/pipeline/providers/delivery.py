"""Sends due outbox rows. Each binding has its own lane (a limit on concurrent sends), so none blocks another."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from wakeline.adapters.api import (
    CredentialsRefused,
    Permanent,
    PlaceGone,
    ProviderError,
    Retryable,
    Send,
    Sent,
    UnknownOutcome,
)
from wakeline.common.clock import SECOND, millis
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.i18n import msg
from wakeline.pipeline.outbox.claims import LEASE_RAN_OUT, ClaimedRow, claim_due, end_leases, waiting_lanes
from wakeline.pipeline.outbox.files import read_file
from wakeline.pipeline.outbox.moves import Move, asker_of, move_within_channel
from wakeline.pipeline.outbox.provider_calls import labelled, plan_sends
from wakeline.pipeline.outbox.records import MOVED, RESTORED
from wakeline.pipeline.outbox.results import Result, asked_wait, record_results
from wakeline.pipeline.outbox.sent_entries import SentPart
from wakeline.pipeline.outbox.subjects import subject_of
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.failures import detached
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.commits import Commit
from wakeline.workspace.bindings.configs import OUTBOX_JOB

_LANE_WIDTH = 64
_DRAIN_S = 10
_RETRY_RECORDING_S = 0.5
# Text longer than this is split in a thread, so that it does not block the event loop.
_LONG_TEXT = 1000
_MAX_PACED_CHANNELS = 10_000
_DIRECT_CHANNEL_TIMEOUT_S = 10


class Drafts(Protocol):
    """The drafts with which the outbox shares its channels."""

    async def make_way(self, running: RunningAdapter, claimed: ClaimedRow, send: Send, part: int) -> Sent | None: ...

    def limited_until(self, channel_id: str) -> int: ...

    def note_rate_limit(self, claimed: ClaimedRow, wait: int) -> None: ...


class Delivery:
    name = OUTBOX_JOB

    def __init__(self, registry: AdapterRegistry, drafts: Drafts) -> None:
        self._registry = registry
        self._drafts = drafts
        self._store = registry.store
        self._sending: set[asyncio.Task[None]] = set()
        self._in_lane: Counter[str] = Counter()
        self._full_lanes: set[str] = set()
        self._next_send_at: dict[str, int] = {}
        self._may_have_orphans = not self._store.database.shared

    async def run_once(self, now: int) -> int | None:
        lanes = await self._store.read(waiting_lanes)
        if self._may_have_orphans:
            for workspace_id in {lane.workspace_id for lane in lanes}:
                await self._store.write(workspace_id, end_leases)
            self._may_have_orphans = False
            return now
        stuck = self._store.stuck_workspaces()
        due = [it for it in lanes if it.due_at <= now and it.workspace_id not in stuck and await self._sends_here(it)]
        self._full_lanes = {lane.id for lane in due if self._in_lane[lane.id] >= _LANE_WIDTH}
        open_lanes = [lane for lane in due if lane.id not in self._full_lanes]
        # Claims run as their own tasks: a row that was claimed but not sent would be resent as a possible duplicate.
        await self._store.wait_unless_stuck(
            {self._start(self._claim(lane.workspace_id, lane.id)): lane.workspace_id for lane in open_lanes}
        )
        return now if open_lanes else min((lane.due_at for lane in lanes if lane.due_at > now), default=None)

    async def drain(self) -> None:
        """Gives sends in progress time to finish at shutdown, because a cancelled send has an unknown outcome."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S):
                while self._sending:
                    await asyncio.wait(self._sending)
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)

    async def _sends_here(self, lane: Any) -> bool:
        running = (await self._registry.of_workspace(lane.workspace_id)).by_config.get(lane.config_id)
        return running is None or running.may_send

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        return task

    async def _claim(self, workspace_id: str, binding_id: str) -> None:
        room = _LANE_WIDTH - self._in_lane[binding_id]
        for claimed in await self._store.write(workspace_id, claim_due, binding_id, room):
            self._in_lane[binding_id] += 1
            self._start(self._deliver(claimed))

    async def _deliver(self, claimed: ClaimedRow) -> None:
        binding = claimed.binding
        try:
            workspace = await self._registry.of_workspace(binding.workspace_id)
            running = workspace.by_config.get(binding.config_id) or await self._registry.find(binding.config_id)
            if running:
                await self._send_parts(running, claimed)
        except Unavailable:
            pass
        except Exception:
            log.exception("a delivery failed", outbox=claimed.row.id)
            # The row is failed, or it would be sent again each time its lease expired.
            fault = Permanent(msg("It may have arrived, but its result could not be stored; the server's log says why"))
            await self._record(Result(claimed, config_revision=0, part=0, parts=1, outcome=fault))
        finally:
            self._in_lane[binding.id] -= 1
            if binding.id in self._full_lanes:
                self._full_lanes.discard(binding.id)
                self._store.announce(Commit(binding.workspace_id, jobs_due={OUTBOX_JOB: 0}, remote=True))

    async def _send_parts(self, running: RunningAdapter, claimed: ClaimedRow) -> None:
        row = claimed.row
        done, lease_until = len(row.sent_ids), row.due_at
        try:
            sends = await self._plan(running, claimed)
        except ProviderError as error:
            await self._record(Result(claimed, running.revision, done, done + 1, error))
            return
        if done >= len(sends):
            await self._record(Result(claimed, running.revision, done, done + 1, None))
        for number in range(done, len(sends)):
            if lease_until is None:
                return
            send = sends[number]
            outcome: SentPart | ProviderError
            try:
                in_doubt = (row.in_doubt and number == done) or RESTORED in (row.details or ())
                sent = await self._call(running, claimed, send, number, in_doubt, lease_until)
                outcome = SentPart(claimed, send, sent)
                if row.own_thread and row.thread_id is None:
                    row.thread_id = outcome.thread_id
                    sends = await self._plan(running, claimed)
            except ProviderError as error:
                outcome = _redacted(running, error)
            result = Result(claimed, running.revision, number, len(sends), outcome)
            if isinstance(outcome, PlaceGone) and send.target_entry_id is None:
                try:
                    result.move = move_within_channel(claimed, outcome) or await self._move_to_asker(running, claimed)
                except Retryable as error:
                    result.outcome = _redacted(running, error)
            lease_until = await self._record(result)

    async def _move_to_asker(self, running: RunningAdapter, claimed: ClaimedRow) -> Move | None:
        """Raises `Retryable` if the provider cannot say now whether there is a private chat with the asker."""
        asker = await self._store.read(asker_of, claimed)
        if asker is None:
            return None
        try:
            async with asyncio.timeout(_DIRECT_CHANNEL_TIMEOUT_S):
                direct = await running.adapter.direct_channel(asker, claimed.channel.route or {})
        except Permanent:
            return None
        except Exception as error:
            raise Retryable(running.describe(error), after_s=getattr(error, "after_s", None)) from None
        return Move(direct=direct) if direct else None

    async def _plan(self, running: RunningAdapter, claimed: ClaimedRow) -> list[Send]:
        row = claimed.row
        if running.load_error:
            raise CredentialsRefused(running.load_error)
        file = None
        if row.details and "file_id" in row.details:
            stored_in = row.details[MOVED]["channel_id"] if MOVED in row.details else row.channel_id
            file = await self._store.read(read_file, stored_in, row.details["file_id"])
        subject = await self._store.read(subject_of, row) if running.adapter.capabilities.subjects else ""
        try:
            if len(row.text) > _LONG_TEXT:
                sends = await asyncio.to_thread(plan_sends, claimed, running.adapter, file)
            else:
                sends = plan_sends(claimed, running.adapter, file)
            return [replace(send, subject=subject) for send in sends] if subject else sends
        except ProviderError:
            raise
        except Exception as error:
            raise Permanent(
                msg("The text cannot be prepared for this provider: {cause}", cause=running.describe(error))
            ) from None

    async def _call(
        self, running: RunningAdapter, claimed: ClaimedRow, send: Send, part: int, in_doubt: bool, lease_until: int
    ) -> Sent:
        adapter, now = running.adapter, self._store.now
        capabilities = adapter.capabilities
        # A deletion adds no message, so the reply that follows a waiting notice need not wait for another slot.
        interval_s = 0 if send.operation == "delete" else capabilities.send_interval_s
        await self._pace(claimed.channel.id, millis(interval_s), lease_until)
        try:
            # The timeout is shorter than the lease, so that the call ends before another instance may claim the row.
            async with asyncio.timeout((lease_until - now()) * 0.9 / SECOND):
                if adopted := await self._drafts.make_way(running, claimed, send, part):
                    return adopted
                if in_doubt and send.target_entry_id is None:
                    send = replace(send, in_doubt=True)
                    age_s = (now() - claimed.row.created_at) / SECOND
                    if capabilities.recovery == "read_back":
                        try:
                            if found := await adapter.find_sent(send):
                                return found
                        except Permanent:
                            send = labelled(send)
                    elif capabilities.recovery == "label" or age_s > capabilities.idempotency_window_s:
                        send = labelled(send)
                if now() >= lease_until:
                    raise Retryable(LEASE_RAN_OUT)
                return await adapter.send(send)
        except ProviderError as error:
            if asked_wait(error):
                # The whole channel waits, because providers extend a rate limit that is ignored.
                self._next_send_at[claimed.channel.id] = now() + asked_wait(error)
                self._drafts.note_rate_limit(claimed, asked_wait(error))
            raise
        except TimeoutError:
            raise UnknownOutcome(msg("The provider did not answer in time")) from None
        except Exception as error:
            raise UnknownOutcome(msg("The adapter failed: {cause}", cause=running.describe(error))) from None

    async def _pace(self, channel_id: str, interval: int, lease_until: int) -> None:
        if (limited_until := self._drafts.limited_until(channel_id)) > self._next_send_at.get(channel_id, 0):
            self._next_send_at[channel_id] = limited_until
        if not interval and channel_id not in self._next_send_at:
            return
        now = self._store.now()
        if len(self._next_send_at) > _MAX_PACED_CHANNELS:
            self._next_send_at = {key: at for key, at in self._next_send_at.items() if at > now}
        wait = max(self._next_send_at.get(channel_id, 0) - now, 0)
        if wait > (lease_until - now) / 4:
            raise Retryable(msg("The channel is busy"), after_s=wait / SECOND)
        self._next_send_at[channel_id] = now + wait + interval
        await asyncio.sleep(wait / SECOND)

    async def _record(self, result: Result) -> int | None:
        """Stores a result, retrying through a database outage so that a known outcome does not become unknown."""
        while True:
            try:
                return await self._store.write_batched(result.claimed.binding.workspace_id, record_results, result)
            except Unavailable:
                await asyncio.sleep(_RETRY_RECORDING_S)


def _redacted(running: RunningAdapter, error: ProviderError) -> ProviderError:
    error.args = (running.describe(error),)
    return detached(error)
