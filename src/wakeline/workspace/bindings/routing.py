"""A workspace's bindings, parsed and indexed for look-up. They are reloaded when a config changes."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import bindparam, select

from wakeline.adapters.api import Capabilities
from wakeline.common.ids import derived_id
from wakeline.errors import NotFound, Refusal
from wakeline.store.schema.bindings import bindings, configs, senders
from wakeline.store.schema.identity import agents
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.filters import Filter
from wakeline.workspace.bindings.plugins import adapter_class
from wakeline.workspace.bindings.rules import Rules
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.people import DirectChat, Person, has_people, read_people

SenderTrust = Literal["trusted", "untrusted", "blocked"]

mirror_channel_id = lru_cache(maxsize=8192)(derived_id)
"""Takes the workspace's id, the adapter's id, the namespace and the channel's native id."""

_ROWS = (
    select(bindings, agents.c.uid, agents.c.name.label("agent_name"), configs.c.adapter)
    .join(agents, agents.c.id == bindings.c.agent_id)
    .join(configs, configs.c.id == bindings.c.config_id)
)
_OF_AGENT = Prepared(_ROWS.where(bindings.c.agent_id == bindparam("agent")))
_NAMED = Prepared(
    _ROWS.where(
        agents.c.workspace_id == bindparam("workspace"),
        agents.c.uid == bindparam("agent_uid"),
        bindings.c.name == bindparam("binding_name"),
    )
)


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
    """The status of each sender whom an admin has approved or blocked, here or as a person, by native id."""
    people: dict[str, Person] = field(default_factory=dict)
    """The senders who are known to be users, by native id."""
    links: dict[str, Any] = field(default_factory=dict)
    """Their rows of `linked_accounts`, by native id. The web chat needs none."""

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
        # A linked account is trusted as its user is in the web chat.
        policy, vouched = self.rules.sender_policy, vouched or sender_id in self.people
        return "trusted" if verdict or policy == "anyone" or (vouched and policy == "trusted") else "untrusted"

    def lets_approve(self, sender_id: str) -> bool:
        if person := self.people.get(sender_id):
            return person.may_approve(self.agent_id)
        return sender_id in self.rules.approvers and self.senders.get(sender_id) != "blocked"

    def zone_of(self, sender_id: str, reported: str | None) -> str | None:
        return self.people[sender_id].zone(reported) if sender_id in self.people else reported

    def can_write_to(self, link: Any) -> bool:
        """Whether it may send direct messages to this linked account."""
        known = self.links.get(link.native_id)
        is_ours = known is not None and known.id == link.id and self.senders.get(link.native_id) != "blocked"
        return is_ours and self.rules.enabled and self.can("post")


class Routing:
    def __init__(self, reader: Reader, workspace_id: str) -> None:
        rows = reader.all(
            _ROWS.add_columns(has_people(workspace_id).label("has_people"))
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
        self.people = read_people(reader, workspace_id) if not rows or rows[0].has_people else {}
        """By user id. Users without a link, a time zone or a budget are left out."""
        for person in self.people.values():
            self._add_person(person)

    def _add_person(self, person: Person) -> None:
        """What an admin has said of one account, at one of an agent's bindings, holds for all at all of them."""
        accounts = self._accounts(person)
        for binding, sender_id, _ in accounts:
            if (verdict := binding.senders.get(sender_id)) and person.verdict(binding.agent_id) != "blocked":
                person.verdicts[binding.agent_id] = verdict
            if sender_id in binding.rules.approvers:
                person.approver_of.add(binding.agent_id)
        for binding, sender_id, link in accounts:
            binding.people[sender_id] = person
            if link:
                binding.links[sender_id] = link
            if verdict := person.verdict(binding.agent_id):
                binding.senders[sender_id] = verdict
        person.chat = next((self.direct_chat(link) for link in person.links if link.notify), None)

    def _accounts(self, person: Person) -> list[tuple[Binding, str, Any]]:
        # In the web chat the sender's id is a user id.
        found: list[tuple[Binding, str, Any]] = [
            (it, person.id, None) for it in self.by_id.values() if it.adapter == "web"
        ]
        return found + [
            (it, link.native_id, link)
            for link in person.links
            for it in self.by_id.values()
            if it.adapter == link.adapter and it.namespace == link.namespace
        ]

    def accounts_of(self, user_id: str) -> list[tuple[Binding, str]]:
        """Each binding that knows the person, with their sender id there."""
        person = self.people.get(user_id)
        return [(binding, sender_id) for binding, sender_id, _ in self._accounts(person)] if person else []

    def same_person(self, binding: Binding, sender_id: str) -> list[tuple[Binding, str]]:
        """The sender and, if they are linked, their other accounts at the same agent's bindings."""
        person = binding.people.get(sender_id)
        if person is None:
            return [(binding, sender_id)]
        return [it for it in self.accounts_of(person.id) if it[0].agent_id == binding.agent_id]

    def direct_chat(self, link: Any) -> DirectChat | None:
        binding = self.by_id.get(link.binding_id)
        usable = binding and link.channel_id and binding.can_write_to(link)
        return DirectChat(link.binding_id, link.channel_id) if usable else None

    def chat_of(self, user_id: str) -> DirectChat | None:
        return self.people[user_id].chat if user_id in self.people else None

    def of_agent(self, agent_id: str, name: str) -> Binding | None:
        return self._by_agent.get((agent_id, name))

    def named(self, agent_uid: str, name: str) -> Binding:
        binding = self._by_uid.get((agent_uid, name)) or self._by_uid.get((fold(agent_uid), fold(name)))
        if binding is None:
            raise NotFound("Binding not found; `wakeline binding list` shows each agent's bindings")
        return binding


def routing_of(tx: Tx) -> Routing:
    return tx.cached(_load)


def read_binding(tx: Tx, agent_uid: str, name: str) -> Binding | None:
    """One binding, without its senders. Between changes, `routing_of` would read all of them again each time."""
    row = tx.one(_NAMED, workspace=tx.workspace_id, agent_uid=agent_uid, binding_name=name)
    return _binding(row) if row else None


def read_bindings_of(tx: Tx, agent_id: str) -> list[Binding]:
    """Like `read_binding`, for all of one agent's."""
    return [_binding(row) for row in tx.all(_OF_AGENT, agent=agent_id)]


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
