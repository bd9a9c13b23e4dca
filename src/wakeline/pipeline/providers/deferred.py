"""The job that finishes what could not be done when a provider's event arrived: see `DeferredKind`."""

import asyncio
from typing import Any

from sqlalchemy import delete, exists, select

from wakeline.adapters.api import CredentialsRefused, Permanent, Retryable, WindowClosed
from wakeline.common.backoff import backoff
from wakeline.common.clock import DAY, MINUTE, SECOND
from wakeline.common.logs import log
from wakeline.errors import BadRequest, TooLarge, Unavailable
from wakeline.i18n import msg
from wakeline.pipeline.inbound.receipts import record_refusal
from wakeline.pipeline.outbox.late_failures import record_late_failure
from wakeline.pipeline.outbox.results import asked_wait
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.claimed_work import AT_ONCE, CLAIM, TIMEOUT_S, WHILE_BUSY, ClaimedWork
from wakeline.pipeline.providers.downloads import keep_copy
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import configs, deferred_events
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.configs import mark_refused
from wakeline.workspace.bindings.deferred import DEFERRED_JOB

# A download may take longer than this. A second one then starts, and the copy is still stored once.
_FILE_CLAIM = 2 * MINUTE
# After this many tries an event leaves its queue, so that one which always fails does not block its channel.
_TRIES_IN_ORDER = 8
_GIVE_UP_AFTER = 7 * DAY

_event, _earlier = deferred_events.c, deferred_events.alias("earlier").c
_FIRST_OF_EACH_QUEUE: Prepared[Any] = Prepared(
    select(_event.id, _event.workspace_id, _event.due_at)
    .where(~exists().where(_earlier.queue == _event.queue, _earlier.id < _event.id))
    .where(~among(_event.workspace_id, "stuck"))
    .order_by(_event.due_at)
    .limit(AT_ONCE)
)


class DeferredEvents(ClaimedWork[Any]):
    name = DEFERRED_JOB

    def __init__(self, registry: AdapterRegistry) -> None:
        super().__init__(registry.store, _FIRST_OF_EACH_QUEUE, _claim)
        self._registry = registry

    async def handle(self, event: Any) -> None:
        try:
            running = await self._registry.find(event.config_id)
            if running and (error := await self._try(running, event)):
                cause = running.describe(error)
                log.warning("a deferred event failed", config=running.id, adapter=running.adapter_id, cause=cause)
                await self.store.write(event.workspace_id, _record_failure, event, running.revision, error, cause)
            else:
                await self.store.write(event.workspace_id, _remove, event)
        except Unavailable:
            pass  # The claim runs out, and the job tries again.

    async def _try(self, running: RunningAdapter, event: Any) -> Exception | None:
        payload = event.payload
        try:
            if event.kind == "file":
                await keep_copy(self.store, running, payload["address"], payload["ref"])
            elif event.kind == "failure":
                failure = (WindowClosed if payload["window_closed"] else Permanent)(payload["cause"])
                done = await self.store.write(event.workspace_id, record_late_failure, payload["address"], failure)
                if not done and event.tries < _TRIES_IN_ORDER:
                    raise Retryable(msg("The message that failed is not stored as sent"))
            else:
                async with asyncio.timeout(TIMEOUT_S):
                    facts = await running.adapter.resolve(payload)
                await running.ingest(facts)
        except Exception as error:
            return error
        return None


def _claim(tx: Tx, ids: list[str]) -> list[Any]:
    events = tx.all(select(deferred_events).where(among(_event.id, "ids"), _event.due_at <= tx.now), ids=ids)
    tx.update(deferred_events, [{"id": it.id, "due_at": tx.now + _claim_length(it.kind)} for it in events])
    return events


def _claim_length(kind: str) -> int:
    return _FILE_CLAIM if kind == "file" else CLAIM


def _remove(tx: Tx, event: Any) -> None:
    tx.run(delete(deferred_events).where(_event.id == event.id))
    tx.wake_job(DEFERRED_JOB)


def _record_failure(tx: Tx, event: Any, revision: int, error: Exception, cause: str) -> None:
    if isinstance(error, Permanent | BadRequest | TooLarge) or tx.now - event.created_at > _GIVE_UP_AFTER:
        record_refusal(tx, event.config_id, msg("A stored event could not be read: {cause}", cause=cause))
        _remove(tx, event)
        return
    queue, tries = event.queue, event.tries + 1
    if isinstance(error, CredentialsRefused):
        mark_refused(tx, event.config_id, revision, cause)
    elif tries >= _TRIES_IN_ORDER:
        queue = event.id
    asked = asked_wait(error) if isinstance(error, Retryable) else 0
    wait = max(asked, round(backoff(tries, first=SECOND, longest=5 * MINUTE)))
    if tx.scalar(select(configs.c.revision).where(configs.c.id == event.config_id)) != revision:
        wait = WHILE_BUSY  # The config was saved during this try, and may work now.
    tx.update(deferred_events, [{"id": event.id, "queue": queue, "tries": tries, "due_at": tx.now + wait}])
    tx.wake_job(DEFERRED_JOB)
