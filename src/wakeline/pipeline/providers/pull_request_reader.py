"""The job that reads watched pull requests.

A provider's events only say "look now". No event tells of a conflict, and a missed one then costs only time.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import select

from wakeline.adapters.api import CredentialsRefused, Permanent, Retryable
from wakeline.errors import Unavailable
from wakeline.pipeline.outbox.results import asked_wait
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.claimed_work import AT_ONCE, CLAIM, TIMEOUT_S, ClaimedWork
from wakeline.pipeline.providers.pull_request_reports import Reports
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.triggers.watches import claim_watches, finish_read, record_failure, record_state
from wakeline.store.dialects import among
from wakeline.store.schema.pull_requests import pull_requests
from wakeline.store.statements import Prepared
from wakeline.workspace.sessions.watches import WATCH_JOB, Watch

_SOONEST: Prepared[Any] = Prepared(
    select(*pull_requests.c["id", "workspace_id", "due_at"])
    .where(pull_requests.c.due_at.is_not(None), ~among(pull_requests.c.workspace_id, "stuck"))
    .order_by(pull_requests.c.due_at)
    .limit(AT_ONCE)
)


class PullRequestReader(ClaimedWork[Watch]):
    name = WATCH_JOB

    def __init__(self, registry: AdapterRegistry) -> None:
        super().__init__(registry.store, _SOONEST, partial(claim_watches, lease=CLAIM))
        self._registry = registry

    async def handle(self, watch: Watch) -> None:
        with suppress(Unavailable):  # The claim runs out, and the job tries again.
            workspace = await self._registry.of_workspace(watch.workspace_id)
            binding = workspace.routing.by_id.get(watch.binding_id)
            if binding is None:
                return
            running = workspace.by_config[binding.config_id]
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    await self._read(running, watch)
            except Exception as error:
                wait = asked_wait(error) if isinstance(error, Retryable) else 0
                cause, is_lasting = running.describe(error), isinstance(error, Permanent | CredentialsRefused)
                await self.store.write(watch.workspace_id, record_failure, watch, cause, wait, is_lasting)

    async def _read(self, running: RunningAdapter, claimed: Watch) -> None:
        host = running.adapter.pull_requests()
        pull = await host.read(claimed.seen["id"])
        watch = await self.store.write(claimed.workspace_id, record_state, claimed, pull)
        if watch is None:
            return
        reports = Reports(running, host, watch, pull)
        # A conflict is reported even if the checks cannot be read.
        if facts := reports.of_state():
            await running.ingest(facts)
        if checks := await reports.of_checks():
            await running.ingest(checks)
        keys = [fact.source_event_id for fact in (*facts, *checks)]
        await self.store.write(watch.workspace_id, finish_read, watch, keys, pull.conflicts is not None)
