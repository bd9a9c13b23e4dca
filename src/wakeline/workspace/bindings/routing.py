"""A workspace's bindings, parsed and indexed for look-up. They are reloaded when a config changes."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import select

from wakeline.adapters.api import Capabilities
from wakeline.common.ids import derived_id
from wakeline.errors import NotFound, Refusal
from wakeline.store.schema.bindings import bindings, configs, senders
from wakeline.store.schema.identity import agents
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.filters import Filter
from wakeline.workspace.bindings.plugins import adapter_class
from wakeline.workspace.bindings.rules import Rules
from wakeline.workspace.identity.names import fold

SenderTrust = Literal["trusted", "untrusted", "blocked"]

mirror_channel_id = lru_cache(maxsize=8192)(derived_id)
"""Takes the workspace's id, the adapter's id, the namespace and the channel's native id."""


def channel_namespace(capabilities: Capabilities | None, config_id: str) -> str:
    return "" if capabilities and capabilities.global_ids else config_id


@dataclass(kw_only=True, slots=True)
class Binding:
    id: str
    workspace_id: str
    name: str
    agent_id: str
    agent_uid: str
    agent_name: str
    adapter: str
    capabilities: Capabilities | None
    """None if the adapter cannot load."""
    config_id: str
    rules: Rules
    filter: Filter | None
    for_filters: dict[str, Any]
    pairing_digest: str | None
    pairing_until: int | None
    senders: dict[str, str] = field(default_factory=dict)
    """The status of each sender whom an admin has approved or blocked, by native id."""

    @property
    def full_name(self) -> str:
        return f"{self.agent_uid}/{self.name}"

    @property
    def namespace(self) -> str:
        return channel_namespace(self.capabilities, self.config_id)

    def channel_id(self, native_id: str) -> str:
        return mirror_channel_id(self.workspace_id, self.adapter, self.namespace, native_id)

    def can(self, operation: str) -> bool:
        return self.capabilities is not None and operation in self.capabilities.outbound

    def standing(self, sender_id: str, vouched: bool) -> SenderTrust:
        verdict = self.senders.get(sender_id)
        if verdict == "blocked":
            return "blocked"
        policy = self.rules.sender_policy
        return "trusted" if verdict or policy == "anyone" or (vouched and policy == "trusted") else "untrusted"


class Routing:
    def __init__(self, reader: Reader, workspace_id: str) -> None:
        rows = reader.all(
            select(bindings, agents.c.uid, agents.c.name.label("agent_name"), configs.c.adapter)
            .join(agents, agents.c.id == bindings.c.agent_id)
            .join(configs, configs.c.id == bindings.c.config_id)
            .where(bindings.c.workspace_id == workspace_id)
            .order_by(bindings.c.id)
        )
        self.by_id = {row.id: _binding(row) for row in rows}
        self.by_config: dict[str, list[Binding]] = {}
        """Each config's bindings, oldest first."""
        self._by_uid: dict[tuple[str, str], Binding] = {}
        self._by_agent: dict[tuple[str, str], Binding] = {}
        for binding in self.by_id.values():
            self.by_config.setdefault(binding.config_id, []).append(binding)
            self._by_uid[binding.agent_uid, binding.name] = self._by_agent[binding.agent_id, binding.name] = binding
        judged = senders.c.status.in_(["approved", "blocked"])
        verdicts = select(*senders.c["binding_id", "native_id", "status"])
        for sender in reader.all(verdicts.where(senders.c.workspace_id == workspace_id, judged)):
            # A deleted binding's senders are removed in slices, so some may still be stored.
            if sender.binding_id in self.by_id:
                self.by_id[sender.binding_id].senders[sender.native_id] = sender.status

    def of_agent(self, agent_id: str, name: str) -> Binding | None:
        return self._by_agent.get((agent_id, name))

    def named(self, agent_uid: str, name: str) -> Binding:
        binding = self._by_uid.get((agent_uid, name)) or self._by_uid.get((fold(agent_uid), fold(name)))
        if binding is None:
            raise NotFound("Binding not found; `wakeline binding list` shows each agent's bindings")
        return binding


def routing_of(tx: Tx) -> Routing:
    return tx.cached(_load)


def _load(tx: Tx) -> Routing:
    return Routing(tx, tx.workspace_id)


def _binding(row: Any) -> Binding:
    rules = Rules.model_validate(row.rules)
    try:
        capabilities = adapter_class(row.adapter).capabilities
    except Refusal:
        capabilities = None
    rule = {"name": row.name, "agent_uid": row.uid, "adapter": row.adapter, **rules.model_dump()}
    return Binding(
        id=row.id,
        workspace_id=row.workspace_id,
        name=row.name,
        agent_id=row.agent_id,
        agent_uid=row.uid,
        agent_name=row.agent_name,
        adapter=row.adapter,
        capabilities=capabilities,
        config_id=row.config_id,
        rules=rules,
        filter=Filter(rules.filters.cel, rule, row.id) if rules.filters and rules.filters.cel else None,
        for_filters=rule,
        pairing_digest=row.pairing_digest,
        pairing_until=row.pairing_until,
    )
