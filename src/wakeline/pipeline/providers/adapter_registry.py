"""The registry of running adapters: finds the one for a binding or a door, and submits its facts."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlalchemy import select

from wakeline.errors import BadRequest, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.inbound.facts import IncomingFact, checked
from wakeline.pipeline.inbound.filtering import run_filters
from wakeline.pipeline.inbound.ingress import submit
from wakeline.pipeline.inbound.receipts import record_refusal
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.pipeline.providers.typing_indicators import TypingIndicators
from wakeline.store.commits import Commit
from wakeline.store.schema.bindings import configs
from wakeline.store.store import Store
from wakeline.store.transaction import Reader
from wakeline.wire.facts import Fact, Outcome
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.bindings.views import BindingViews
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import oldest_workspace_id

if TYPE_CHECKING:
    from wakeline.pipeline.providers.clients import Egress

# Doors are public, so only this many refusals a second are recorded for each.
_REFUSALS_PER_SECOND = 5


class WorkspaceAdapters(Struct, frozen=True):
    routing: Routing
    by_config: dict[str, RunningAdapter]


class AdapterRegistry:
    def __init__(self, store: Store, vault: Vault, public_url: str) -> None:
        self.store = store
        self.vault = vault
        self.public_url = public_url
        # Only the operator's workspace may reach every private network, so its connection pool is not shared.
        self._egresses: dict[bool, Egress] = {}
        self._operators_workspace_id: str | None = None
        self._typing_indicators = TypingIndicators()
        self._workspaces: dict[str, asyncio.Task[WorkspaceAdapters]] = {}
        self._running: dict[str, RunningAdapter] = {}
        self._refusals: dict[str, tuple[int, int]] = {}
        store.listen(self._forget_on_change)

    def egress_for(self, workspace_id: str) -> "Egress":
        """Until a workspace has been loaded, all get the restricted one. The first call loads aiohttp."""
        is_operators = workspace_id == self._operators_workspace_id
        if is_operators not in self._egresses:
            from wakeline.pipeline.providers.addresses import EVERY_NETWORK
            from wakeline.pipeline.providers.clients import Egress

            networks = EVERY_NETWORK if is_operators else self.store.settings.private_networks
            self._egresses[is_operators] = Egress(networks)
        return self._egresses[is_operators]

    async def of_workspace(self, workspace_id: str) -> WorkspaceAdapters:
        loading = self._workspaces.get(workspace_id)
        if loading is None or (loading.done() and loading.exception()):
            loading = self._workspaces[workspace_id] = asyncio.create_task(self._load(workspace_id))
        return loading.result() if loading.done() else await asyncio.shield(loading)

    async def binding(self, workspace_id: str, agent_uid: str, name: str) -> tuple[Binding, RunningAdapter]:
        workspace = await self.of_workspace(workspace_id)
        try:
            binding = workspace.routing.named(agent_uid, name)
        except NotFound:
            workspace = await self._reload(workspace_id)
            binding = workspace.routing.named(agent_uid, name)
        return binding, workspace.by_config[binding.config_id]

    async def find(self, config_id: str) -> RunningAdapter | None:
        if known := self._running.get(config_id):
            return (await self.of_workspace(known.workspace_id)).by_config.get(config_id)
        owner = select(configs.c.workspace_id).where(configs.c.id == config_id)
        workspace_id = await self.store.read(lambda reader: reader.scalar(owner))
        return (await self._reload(workspace_id)).by_config.get(config_id) if workspace_id else None

    async def binding_views(self, workspace_id: str) -> BindingViews:
        by_config = (await self.of_workspace(workspace_id)).by_config.values()
        return BindingViews(self.vault, self.public_url, {running.id: running.load_error for running in by_config})

    async def ingest(self, running: RunningAdapter, facts: Sequence[Fact]) -> list[Outcome]:
        bindings = (await self.of_workspace(running.workspace_id)).routing.by_config.get(running.id, [])
        # All facts are filtered before any is written, so that a slow filter cannot reorder them.
        batch = [await _filtered(running, fact, bindings) for fact in facts]
        waiting = [self._write(running, incoming) for incoming in batch]
        outcomes = [await waiting[0]] if len(waiting) == 1 else await asyncio.gather(*waiting)
        for fact, outcome in zip(facts, outcomes, strict=True):
            if outcome.status == "accepted" and outcome.reason is None:
                self._typing_indicators.show(running, fact)
        return outcomes

    async def note_refusal(self, running: RunningAdapter, reason: str) -> None:
        second = self.store.now() // 1000
        since, count = self._refusals.get(running.id, (0, 0))
        count = count + 1 if since == second else 1
        self._refusals[running.id] = second, count
        if count <= _REFUSALS_PER_SECOND:
            await self.store.write(running.workspace_id, record_refusal, running.id, reason)

    async def close(self) -> None:
        await self._typing_indicators.close()
        for egress in list(self._egresses.values()):
            await egress.http.close()

    def _write(self, running: RunningAdapter, incoming: IncomingFact | BadRequest) -> Awaitable[Outcome]:
        if isinstance(incoming, BadRequest):
            # An invalid fact is dropped: a redelivery would be invalid too, and would block the facts behind it.
            return self._drop(running, msg("The adapter made an invalid fact: {cause}", cause=incoming.message))
        return submit(self.store, running.workspace_id, incoming)

    async def _drop(self, running: RunningAdapter, reason: str) -> Outcome:
        await self.note_refusal(running, reason)
        return Outcome("ignored", reason=reason)

    async def _reload(self, workspace_id: str) -> WorkspaceAdapters:
        """Bypasses the cache after a miss, since another instance may have just added the binding or config."""
        self._workspaces.pop(workspace_id, None)
        return await self.of_workspace(workspace_id)

    async def _load(self, workspace_id: str) -> WorkspaceAdapters:
        if self._operators_workspace_id is None:
            self._operators_workspace_id = await self.store.read(oldest_workspace_id)
        routing, rows = await self.store.read(_read_workspace, workspace_id)
        by_config = {}
        for row in rows:
            running = self._running.get(row.id)
            if running is None or running.revision < row.revision:
                running = self._running[row.id] = RunningAdapter(self, row)
            if running.revision == row.revision:
                running.refused = row.refused
            by_config[row.id] = running
        return WorkspaceAdapters(routing, by_config)

    def _forget_on_change(self, commit: Commit) -> None:
        if commit.config_changed:
            self._workspaces.pop(commit.workspace_id, None)


async def _filtered(running: RunningAdapter, fact: Fact, bindings: list[Binding]) -> IncomingFact | BadRequest:
    try:
        fact = checked(fact)
    except BadRequest as error:
        return error
    return IncomingFact(fact, running.id, filter_results=await run_filters(fact, bindings))


def _read_workspace(reader: Reader, workspace_id: str) -> tuple[Routing, list[Any]]:
    return Routing(reader, workspace_id), reader.all(select(configs).where(configs.c.workspace_id == workspace_id))
