"""The registry of running adapters: finds the one for a binding or a door, and submits its facts."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
from sqlalchemy import select

from wakeline.errors import BadRequest, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.inbound.facts import IncomingFact, checked
from wakeline.pipeline.inbound.filtering import run_filters
from wakeline.pipeline.inbound.ingress import submit
from wakeline.pipeline.inbound.receipts import record_refusal
from wakeline.pipeline.providers.addresses import EVERY_NETWORK
from wakeline.pipeline.providers.clients import open_client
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

# Doors are public, so only this many refusals a second are recorded for each.
_REFUSALS_PER_SECOND = 5


@dataclass(frozen=True)
class Directory:
    routing: Routing
    accounts: dict[str, RunningAdapter]


class Gateway:
    def __init__(self, store: Store, vault: Vault, public_url: str) -> None:
        self.store = store
        self.vault = vault
        self.public_url = public_url
        # Only the operator's workspace may reach every private network, so its connection pool is not shared.
        self._operators_http = open_client(EVERY_NETWORK)
        self._others_http = open_client(store.settings.private_networks)
        self._operators_workspace_id: str | None = None
        self._typing_indicators = TypingIndicators()
        self._directories: dict[str, asyncio.Task[Directory]] = {}
        self._accounts: dict[str, RunningAdapter] = {}
        self._refusals: dict[str, tuple[int, int]] = {}
        store.listen(self._forget_on_change)

    def http_for(self, workspace_id: str) -> aiohttp.ClientSession:
        """Returns the workspace's HTTP client. Until a workspace has been loaded, all get the restricted client."""
        return self._operators_http if workspace_id == self._operators_workspace_id else self._others_http

    async def directory(self, workspace_id: str) -> Directory:
        loading = self._directories.get(workspace_id)
        if loading is None or (loading.done() and loading.exception()):
            loading = self._directories[workspace_id] = asyncio.create_task(self._load(workspace_id))
        return loading.result() if loading.done() else await asyncio.shield(loading)

    async def binding(self, workspace_id: str, agent_uid: str, name: str) -> tuple[Binding, RunningAdapter]:
        directory = await self.directory(workspace_id)
        try:
            binding = directory.routing.named(agent_uid, name)
        except NotFound:
            directory = await self._reload(workspace_id)
            binding = directory.routing.named(agent_uid, name)
        return binding, directory.accounts[binding.config_id]

    async def account(self, config_id: str) -> RunningAdapter | None:
        if known := self._accounts.get(config_id):
            return (await self.directory(known.workspace_id)).accounts.get(config_id)
        owner = select(configs.c.workspace_id).where(configs.c.id == config_id)
        workspace_id = await self.store.read(lambda reader: reader.scalar(owner))
        return (await self._reload(workspace_id)).accounts.get(config_id) if workspace_id else None

    async def binding_views(self, workspace_id: str) -> BindingViews:
        accounts = (await self.directory(workspace_id)).accounts.values()
        return BindingViews(self.vault, self.public_url, {account.id: account.load_error for account in accounts})

    async def ingest(self, account: RunningAdapter, facts: Sequence[Fact]) -> list[Outcome]:
        bindings = (await self.directory(account.workspace_id)).routing.by_config.get(account.id, [])
        # All facts are filtered before any is written, so that a slow filter cannot reorder them.
        batch = [await _screened_offer(account, fact, bindings) for fact in facts]
        waiting = [self._write(account, incoming) for incoming in batch]
        outcomes = [await waiting[0]] if len(waiting) == 1 else await asyncio.gather(*waiting)
        for fact, outcome in zip(facts, outcomes, strict=True):
            if outcome.status == "accepted" and outcome.reason is None:
                self._typing_indicators.show(account, fact)
        return outcomes

    async def note_refusal(self, account: RunningAdapter, reason: str) -> None:
        second = self.store.now() // 1000
        since, count = self._refusals.get(account.id, (0, 0))
        count = count + 1 if since == second else 1
        self._refusals[account.id] = second, count
        if count <= _REFUSALS_PER_SECOND:
            await self.store.write(account.workspace_id, record_refusal, account.id, reason)

    async def close(self) -> None:
        await self._typing_indicators.close()
        await self._operators_http.close()
        await self._others_http.close()

    def _write(self, account: RunningAdapter, incoming: IncomingFact | BadRequest) -> Awaitable[Outcome]:
        if isinstance(incoming, BadRequest):
            # An invalid fact is dropped: a redelivery would be invalid too, and would block the facts behind it.
            return self._drop(account, msg("The adapter made an invalid fact: {cause}", cause=incoming.message))
        return submit(self.store, account.workspace_id, incoming)

    async def _drop(self, account: RunningAdapter, reason: str) -> Outcome:
        await self.note_refusal(account, reason)
        return Outcome("ignored", reason=reason)

    async def _reload(self, workspace_id: str) -> Directory:
        """Bypasses the cache after a miss, since another instance may have just added the binding or config."""
        self._directories.pop(workspace_id, None)
        return await self.directory(workspace_id)

    async def _load(self, workspace_id: str) -> Directory:
        if self._operators_workspace_id is None:
            self._operators_workspace_id = await self.store.read(oldest_workspace_id)
        routing, rows = await self.store.read(_read_directory, workspace_id)
        accounts = {}
        for row in rows:
            account = self._accounts.get(row.id)
            if account is None or account.revision < row.revision:
                account = self._accounts[row.id] = RunningAdapter(self, row)
            if account.revision == row.revision:
                account.refused = row.refused
            accounts[row.id] = account
        return Directory(routing, accounts)

    def _forget_on_change(self, commit: Commit) -> None:
        if commit.config_changed:
            self._directories.pop(commit.workspace_id, None)


async def _screened_offer(account: RunningAdapter, fact: Fact, bindings: list[Binding]) -> IncomingFact | BadRequest:
    try:
        fact = checked(fact)
    except BadRequest as error:
        return error
    return IncomingFact(fact, account.id, filter_results=await run_filters(fact, bindings))


def _read_directory(reader: Reader, workspace_id: str) -> tuple[Routing, list[Any]]:
    return Routing(reader, workspace_id), reader.all(select(configs).where(configs.c.workspace_id == workspace_id))
