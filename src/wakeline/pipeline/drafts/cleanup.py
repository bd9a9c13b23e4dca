"""The job that clears drafts which no reply has taken over, also after a crash."""

import asyncio
from dataclasses import replace

from sqlalchemy import select

from wakeline.adapters.api import Permanent, ProviderError
from wakeline.common.backoff import backoff
from wakeline.common.clock import DAY, MINUTE, SECOND, millis
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.pipeline.drafts.pacing import DraftPacer
from wakeline.pipeline.outbox.drafts import (
    CALL_TIMEOUT_S,
    DRAFT_JOB,
    RECHECK,
    DraftRow,
    drafts_by_id,
    forget,
    release_all,
)
from wakeline.pipeline.outbox.records import rows_by_id
from wakeline.pipeline.outbox.results import asked_wait
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.turns.draft_targets import writing_admissions
from wakeline.store.schema.drafts import drafts
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.mirror.channels import channels_by_id

_AT_ONCE = 32
_WHILE_BUSY = SECOND // 10
_GIVE_UP_AFTER = 2 * DAY
_SOONEST = Prepared(
    select(drafts.c.id, drafts.c.workspace_id, drafts.c.due_at).order_by(drafts.c.due_at).limit(_AT_ONCE)
)
_WORKSPACES = select(drafts.c.workspace_id).distinct()


class DraftCleanup:
    name = DRAFT_JOB

    def __init__(self, registry: AdapterRegistry, pacer: DraftPacer) -> None:
        self._registry = registry
        self._store = registry.store
        self._pacer = pacer
        self._clearing: set[asyncio.Task[None]] = set()
        self._started_at = self._store.now()
        self._may_have_orphans = not self._store.database.shared

    async def run_once(self, now: int) -> int | None:
        store = self._store
        if self._may_have_orphans:
            for found in await store.read(lambda reader: reader.all(_WORKSPACES)):
                await store.write(found.workspace_id, release_all, self._started_at)
            self._may_have_orphans = False
        if len(self._clearing) >= _AT_ONCE:
            return now + _WHILE_BUSY
        rows = await store.read(lambda reader: reader.all(_SOONEST))
        due = [row for row in rows if row.due_at <= now]
        free = {row.workspace_id for row in due}.difference(store.stuck_workspaces())
        for workspace_id in free:
            ids = [row.id for row in due if row.workspace_id == workspace_id]
            for row in await store.write(workspace_id, _claim_abandoned, ids):
                task = asyncio.create_task(self._clear_or_postpone(row))
                self._clearing.add(task)
                task.add_done_callback(self._clearing.discard)
        return now if free else max(rows[0].due_at, now + _WHILE_BUSY) if rows else None

    async def close(self) -> None:
        for task in self._clearing:
            task.cancel()
        await asyncio.gather(*self._clearing, return_exceptions=True)

    async def _clear_or_postpone(self, row: DraftRow) -> None:
        try:
            if wait := await self._clear(row):
                await self._store.write(row.workspace_id, _postpone, row, wait)
            else:
                await self._store.write(row.workspace_id, forget, [row.id])
        except Unavailable:
            pass  # The claim runs out, and the job tries again.

    async def _clear(self, row: DraftRow) -> int:
        """Returns how long to wait before another try, or 0 if none is needed."""
        workspace, now = await self._registry.of_workspace(row.workspace_id), self._store.now()
        binding = workspace.routing.by_id.get(row.binding_id)
        channel = (await self._store.read(channels_by_id, [row.channel_id])).get(row.channel_id)
        if binding is None or channel is None or now - row.created_at > _GIVE_UP_AFTER:
            return 0
        if (limited := self._pacer.limited_until(channel.id) - now) > 0:
            return limited
        running, draft = workspace.by_config[binding.config_id], row.for_adapter(channel, now)
        try:
            async with asyncio.timeout(CALL_TIMEOUT_S):
                if draft.handle is None and (drafter := running.adapter.drafter(draft)):
                    row.handle = await drafter.find(draft)
                    draft = replace(draft, handle=row.handle)
                if draft.handle is not None and (drafter := running.adapter.drafter(draft)):
                    await drafter.clear(draft)
        except Exception as error:
            log.info("a draft could not be cleared", draft=row.id, cause=running.describe(error))
            if not isinstance(error, Permanent):
                asked = asked_wait(error) if isinstance(error, ProviderError) else 0
                return max(asked, round(backoff(row.tries, first=SECOND, longest=10 * MINUTE)))
        return 0


def _claim_abandoned(tx: Tx, ids: list[str]) -> list[DraftRow]:
    """Returns the due drafts that are to be cleared now, and puts off the others."""
    rows = [row for row in drafts_by_id(tx, ids).values() if row.due_at <= tx.now]
    writing = writing_admissions(tx, [row.turn_id for row in rows if row.turn_id])
    replies = rows_by_id(tx, [row.outbox_id for row in rows if row.outbox_id])
    abandoned = []
    for row in rows:
        reply = replies.get(row.outbox_id or "")
        first_call_ends_at = row.created_at + millis(CALL_TIMEOUT_S) + SECOND
        row.due_at = tx.now + RECHECK
        if (row.turn_id and row.admission_id in writing) or (reply and reply.finished_at is None):
            continue
        row.turn_id, row.outbox_id, row.adoptable = None, None, False
        if row.held and row.handle is None and tx.now < first_call_ends_at:
            row.due_at = first_call_ends_at
        else:
            row.tries += 1
            abandoned.append(row)
    tx.update(drafts, rows)
    return abandoned


def _postpone(tx: Tx, row: DraftRow, wait: int) -> None:
    found = {"handle_json": row.handle_json} if row.handle is not None else {}
    tx.update(drafts, [{"id": row.id, "due_at": tx.now + wait, **found}])
    tx.wake_job(DRAFT_JOB, tx.now + wait)
