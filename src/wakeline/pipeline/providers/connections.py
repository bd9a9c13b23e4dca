"""Runs an adapter's `listen` and `maintain` loops, with a watchdog, backoff and health reports."""

import asyncio
from contextlib import suppress

from wakeline.adapters.api import Adapter, CredentialsRefused, Retryable
from wakeline.common.backoff import backoff
from wakeline.common.clock import iso
from wakeline.common.logs import log
from wakeline.errors import Unavailable
from wakeline.i18n import msg
from wakeline.pipeline.providers.failures import detached
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.store import Store
from wakeline.workspace.bindings.configs import BindingHealth, mark_refused, set_health

_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 120
# A connection that ends sooner than this counts as a failure, even if it closed cleanly.
_STABLE_AFTER_S = 30


def needs_lease(running: RunningAdapter) -> bool:
    # Whether the adapter has a `listen` or `maintain` loop to run. A paused account still listens, because the refused
    # credential may be needed only for sending.
    if running.load_error:
        return False
    return running.adapter.listens or type(running.adapter).maintain is not Adapter.maintain


async def _wait_until_cancelled() -> None:
    """Blocks until a config change cancels the task. A task that returned would only be started again."""
    await asyncio.Event().wait()


class ProviderConnection:
    def __init__(self, store: Store, running: RunningAdapter) -> None:
        self._store = store
        self._running = running
        self._watchdog: asyncio.Timeout | None = None
        self._heard = asyncio.Event()
        self._problems: dict[str, str | None] = {}
        self._reported: tuple[str, str | None] | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._maintain())
            if self._running.adapter.listens:
                group.create_task(self._listen())
                group.create_task(self._report_connections())
            await _wait_until_cancelled()

    def alive(self) -> None:
        if self._watchdog and not self._watchdog.expired():
            self._watchdog.reschedule(asyncio.get_running_loop().time() + self._running.adapter.silence_limit_s)
        if self._problems.get("connection", "") is not None:
            self._heard.set()

    async def _listen(self) -> None:
        adapter, clock, failures = self._running.adapter, asyncio.get_running_loop().time, 0
        while True:
            started, error = clock(), None
            try:
                async with asyncio.timeout(adapter.silence_limit_s) as self._watchdog:
                    await adapter.listen(self)
            except TimeoutError:
                error = Retryable(
                    msg(
                        "The provider was silent for {silence_limit_s} s",
                        silence_limit_s=f"{adapter.silence_limit_s:g}",
                    )
                )
            except Exception as raised:
                error = detached(raised)  # type: ignore[assignment]
            self._watchdog = None
            self._heard.clear()
            failures = 0 if clock() - started > _STABLE_AFTER_S else failures + 1
            await self._recover("connection", error, failures)

    async def _maintain(self) -> None:
        failures = 0
        while True:
            try:
                again_in_s = await self._running.adapter.maintain()
            except Exception as error:
                failures += 1
                await self._recover("upkeep", detached(error), failures)
                continue
            failures = 0
            if self._problems.get("upkeep"):
                await self._report("upkeep", None)
            if again_in_s is None:
                return
            await asyncio.sleep(max(again_in_s, _FIRST_BACKOFF_S))

    async def _report_connections(self) -> None:
        while await self._heard.wait():
            self._heard.clear()
            await self._report("connection", None)

    async def _recover(self, part: str, error: Exception | None, failures: int) -> None:
        running = self._running
        if error:
            cause = running.describe(error)
            log.warning(f"a provider's {part} failed", config=running.id, adapter=running.adapter_id, cause=cause)
            await self._report(part, cause)
            if isinstance(error, CredentialsRefused):
                with suppress(Unavailable):
                    await self._store.write(running.workspace_id, mark_refused, running.id, running.revision, cause)
                    await _wait_until_cancelled()
        backoff_s = backoff(failures, first=_FIRST_BACKOFF_S, longest=_LONGEST_BACKOFF_S)
        asked_s = error.after_s or 0 if isinstance(error, Retryable) else 0
        await asyncio.sleep(max(backoff_s, asked_s))

    async def _report(self, part: str, problem: str | None) -> None:
        self._problems[part] = problem
        detail = "; ".join(filter(None, self._problems.values())) or None
        state = "degraded" if detail else "connected" if self._running.adapter.listens else "ok"
        if (state, detail) != self._reported:
            health = BindingHealth(state=state, detail=detail, since=iso(self._store.now()))
            try:
                await self._store.write(self._running.workspace_id, set_health, self._running.id, health)
            except Unavailable:
                del self._problems[part]
            else:
                self._reported = state, detail
