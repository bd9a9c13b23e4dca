"""Uses leases to run each provider connection on one instance, and to move it if that instance stops."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import or_, select, update

from wakeline.common.clock import SECOND, millis
from wakeline.errors import Unavailable
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.pipeline.providers.connections import ProviderConnection, needs_lease
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.store.commits import CONFIG_CHANGED, Commit
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import configs
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.configs import OUTBOX_JOB

_WORKSPACES = select(configs.c.workspace_id).distinct()


@dataclass
class _LeasedConnection:
    running: RunningAdapter
    task: asyncio.Task[None]
    expiry: asyncio.TimerHandle | None = None


class ConnectionLeases:
    name = CONFIG_CHANGED

    def __init__(self, registry: AdapterRegistry) -> None:
        self._registry = registry
        self._store = registry.store
        self._instance = secrets.token_hex(8)
        self._held: dict[str, _LeasedConnection] = {}

    async def run_once(self, now: int) -> int:
        lease = millis(self._store.settings.link_lease_s)
        wanted: dict[str, RunningAdapter] = {}
        unanswered = set(self._store.stuck_workspaces())
        for row in await self._store.read(lambda reader: reader.all(_WORKSPACES)):
            acquired = None if row.workspace_id in unanswered else await self._acquire(row.workspace_id, now + lease)
            if acquired is None:
                unanswered.add(row.workspace_id)
            wanted |= acquired or {}
        for config_id, held in list(self._held.items()):
            # A connection whose lease could not be renewed runs until that lease ends.
            replaced = held.running.workspace_id not in unanswered and wanted.get(config_id) is not held.running
            if replaced or held.task.done():
                await self._stop(config_id)
        for config_id, running in wanted.items():
            if config_id not in self._held:
                self._held[config_id] = _LeasedConnection(running, asyncio.create_task(self._run(running)))
            self._end_unless_renewed(self._held[config_id], now + lease)
        return now + lease // 4

    async def close(self) -> None:
        workspace_ids = {held.running.workspace_id for held in self._held.values()}
        for config_id in list(self._held):
            await self._stop(config_id)
        if self._store.database.shared:
            with suppress(Unavailable):
                for workspace_id in workspace_ids:
                    await self._store.write(workspace_id, _take_leases, self._instance, [], 0)

    async def _run(self, running: RunningAdapter) -> None:
        running.connected_here = True
        try:
            # Replies may have been waiting for an instance to hold this connection.
            self._store.announce(Commit(running.workspace_id, jobs_due={OUTBOX_JOB: 0}, remote=True))
            await ProviderConnection(self._store, running).run()
        finally:
            running.connected_here = False

    async def _acquire(self, workspace_id: str, until: int) -> dict[str, RunningAdapter] | None:
        """Takes or renews the workspace's leases, and returns the adapters to run here.

        None if the workspace is stuck.
        """
        workspace = await self._registry.of_workspace(workspace_id)
        wanted = {
            running.id: running
            for running in workspace.by_config.values()
            if needs_lease(running) and any(it.rules.enabled for it in workspace.routing.by_config.get(running.id, ()))
        }
        if not (wanted and self._store.database.shared):
            return wanted
        holding = self._store.write(workspace_id, _take_leases, self._instance, list(wanted), until)
        await self._store.wait_unless_stuck({holding: workspace_id})
        return {config_id: wanted[config_id] for config_id in holding.result()} if holding.done() else None

    def _end_unless_renewed(self, held: _LeasedConnection, until: int) -> None:
        if held.expiry:
            held.expiry.cancel()
        if self._store.database.shared:
            held.expiry = asyncio.get_running_loop().call_later((until - self._store.now()) / SECOND, held.task.cancel)

    async def _stop(self, config_id: str) -> None:
        held = self._held[config_id]
        if held.expiry:
            held.expiry.cancel()
        held.task.cancel()
        await asyncio.gather(held.task, return_exceptions=True)
        del self._held[config_id]


def _take_leases(tx: Tx, instance: str, config_ids: list[str], until: int) -> list[str]:
    """Releases this instance's leases, then takes those of `config_ids` that are free and returns them."""
    here, mine = configs.c.workspace_id == tx.workspace_id, configs.c.holder == instance
    tx.run(update(configs).where(here, mine).values(holder=None, held_until=None))
    free = or_(configs.c.held_until.is_(None), configs.c.held_until <= tx.now)
    taken = [
        row.id for row in tx.all(select(configs.c.id).where(here, free, among(configs.c.id, "ids")), ids=config_ids)
    ]
    tx.update(configs, [{"id": config_id, "holder": instance, "held_until": until} for config_id in taken])
    return taken
