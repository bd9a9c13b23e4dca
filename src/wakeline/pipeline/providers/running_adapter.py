"""The adapter instance for one provider account."""

import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote

from wakeline.adapters.api import Adapter, Deferred, EntryRef, File, Permanent, ProviderError, WindowClosed
from wakeline.errors import Conflict, Refusal
from wakeline.i18n import keep_translatable, message_of, msg
from wakeline.pipeline.inbound.receipts import record_expression_error
from wakeline.pipeline.outbox.files import read_workspace_file
from wakeline.pipeline.triggers.watches import hinted_at, make_due
from wakeline.pipeline.turns.draft_stops import stop_drafting_turns
from wakeline.store.store import Store
from wakeline.wire import json
from wakeline.wire.facts import Fact, Outcome
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.adapter_secrets import read_sealed, save_sealed
from wakeline.workspace.bindings.deferred import defer_events
from wakeline.workspace.bindings.plugins import adapter_class, webhook_urls
from wakeline.workspace.bindings.routing import channel_namespace, mirror_channel_id
from wakeline.workspace.bindings.url_secrets import masked_text, url_secrets, without
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.mirror.records import entry_address

if TYPE_CHECKING:
    import aiohttp

    from wakeline.pipeline.providers.clients import Egress

_MAX_ERROR_LENGTH = 500


class AdapterHost(Protocol):
    """What a running adapter needs from the `AdapterRegistry` that runs it."""

    store: Store
    vault: Vault
    public_url: str

    def egress_for(self, workspace_id: str) -> "Egress": ...

    async def ingest(self, adapter: "RunningAdapter", facts: Sequence[Fact], /) -> list[Outcome]: ...


class RunningAdapter:
    """Builds the adapter from a stored config, and serves as that adapter's `Context`."""

    def __init__(self, registry: AdapterHost, config: Any) -> None:
        self.id: str = config.id
        self.workspace_id: str = config.workspace_id
        self.adapter_id: str = config.adapter
        self.revision: int = config.revision
        self.refused: str | None = config.refused
        self.load_error: str | None = None
        self.connected_here = False
        """Whether this instance holds the lease on the account's connection."""
        self._registry = registry
        self._secrets: list[str] = []
        try:
            values = configs.parse_config(self.adapter_id, configs.stored_values(registry.vault, config))
            secrets = [secret for secret in configs.secrets_of(values).values() if secret]
            self._secrets = [spelling for secret in secrets for spelling in (secret, quote(secret, safe=""))]
            self._secrets += url_secrets(values.model_dump(mode="json"))
            self._adapter = adapter_class(self.adapter_id)(values, self)
        except Exception as error:
            self.load_error = self.describe(error)

    @property
    def adapter(self) -> Adapter[Any]:
        if self.load_error:
            raise Conflict(msg("The binding is unavailable: {cause}", cause=self.load_error))
        return self._adapter

    @property
    def may_send(self) -> bool:
        return self.connected_here or bool(self.load_error) or not self._adapter.capabilities.sends_on_connection

    def describe(self, error: BaseException) -> str:
        """Returns the error's message with this account's secrets removed."""
        worded = isinstance(error, ProviderError | Refusal)
        text = message_of(error) if worded else masked_text(f"{type(error).__name__}: {error}")
        return keep_translatable(text, self.without_secrets(text)[:_MAX_ERROR_LENGTH])

    def without_secrets(self, text: str) -> str:
        return without(self._secrets, text)

    @property
    def http(self) -> "aiohttp.ClientSession":
        return self._registry.egress_for(self.workspace_id).http

    async def connect(self, host: str, port: int) -> socket.socket:
        return await self._registry.egress_for(self.workspace_id).connect(host, port)

    def webhook_url(self, kind: str) -> str:
        return webhook_urls(self._registry.public_url, self.adapter_id, self.id)[kind]

    async def ingest(self, facts: Sequence[Fact]) -> list[Outcome]:
        return await self._registry.ingest(self, facts)

    async def defer(self, events: Sequence[Deferred]) -> None:
        await self._registry.store.write(self.workspace_id, defer_events, self.id, events)

    async def recheck_pull_requests(self, repository: str, refs: Sequence[str]) -> bool:
        store = self._registry.store
        if ids := await store.read(hinted_at, self.id, repository, refs):
            await store.write(self.workspace_id, make_due, ids)
        return bool(ids)

    async def report_expression_error(self, error: str) -> None:
        await self._registry.store.write(self.workspace_id, record_expression_error, self.id, error)

    async def stop_draft(self, channel_id: str, thread_id: str | None = None) -> None:
        await self._registry.store.write(self.workspace_id, stop_drafting_turns, self.id, channel_id, thread_id)

    async def file(self, file_id: str) -> File | None:
        return await self._registry.store.read(read_workspace_file, self.workspace_id, file_id)

    async def load(self, key: str) -> Any:
        return await self._registry.store.read(configs.load_state, self.id, key)

    async def save(self, key: str, value: Any) -> None:
        await self._registry.store.write(self.workspace_id, configs.save_state, self.id, key, value)

    async def load_secret(self, key: str, *, of: EntryRef | None = None) -> Any:
        sealed = await self._registry.store.read(read_sealed, self.id, key, self._address(of) if of else None)
        return json.parse(self._registry.vault.unseal(sealed)) if sealed else None

    async def save_secret(self, key: str, value: Any, *, of: EntryRef | None = None) -> None:
        sealed = None if value is None else self._registry.vault.seal(json.encode(value))
        address = self._address(of) if of else None
        await self._registry.store.write(self.workspace_id, save_sealed, self.id, key, address, sealed)

    async def report_failure(self, sent: EntryRef, error: Permanent) -> None:
        address = self._address(sent)
        report = {"address": address, "cause": self.describe(error), "window_closed": isinstance(error, WindowClosed)}
        await self._registry.store.write(
            self.workspace_id, defer_events, self.id, [Deferred(address, report)], "failure"
        )

    def _address(self, entry: EntryRef) -> str:
        namespace = channel_namespace(self.adapter.capabilities, self.id)
        channel_id = mirror_channel_id(self.workspace_id, self.adapter_id, namespace, entry.channel_id)
        return entry_address(channel_id, entry.entry_id)
