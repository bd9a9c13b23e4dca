"""Makes a workspace's bindings what a configuration says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.pipeline.inbound.binding_removal import delete_bindings_now
from wakeline.pipeline.inbound.chat import WEB
from wakeline.server.ops.configuration.changes import AppliedChange, FieldChange, change, differences, located
from wakeline.server.ops.configuration.document import BindingDocument, Configuration
from wakeline.server.ops.configuration.export import reference_to
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.plugins import adapter_class, find_provider, webhook_urls
from wakeline.workspace.bindings.routing import Binding, read_binding, routing_of
from wakeline.workspace.bindings.rules import BindingChange, Rules
from wakeline.workspace.bindings.updates import ACCUMULATED, put_binding
from wakeline.workspace.identity.vault import Vault


def _path(agent_uid: str, name: str) -> str:
    return f"agents.{agent_uid}.bindings.{name}"


@dataclass
class Bindings:
    tx: Tx
    vault: Vault
    public_url: str | None
    """None in a dry run, whose doors will never exist."""
    prune: bool

    def apply(self, wanted: Configuration) -> Iterator[AppliedChange]:
        listed = [(uid, name, it) for uid, agent in wanted.agents.items() for name, it in agent.bindings.items()]
        targets = []
        # A change to an account reaches all who share it, so those are compared with the document afterwards.
        listed.sort(key=lambda it: (it[2].same_account_as is not None, self._borrows_account(it[0], it[1])))
        for uid, name, document in listed:
            with located(_path(uid, name)):
                before = read_binding(self.tx, uid, name)
                rules = self._rules(document, before)
                fields = differences((before.rules if before else Rules()).model_dump(), rules.model_dump())
                account, account_fields = self._account(document, before)
                if before and not (fields or account_fields):
                    continue
                # The binding that it delivers through may come later in the document.
                first = rules.model_dump() | {"deliver_to": None} | account
                put_binding(self.tx, self.vault, uid, document.adapter, name, BindingChange(**first))
            targets += [(uid, name, document.adapter, rules)] if rules.deliver_to else []
            made = change("change" if before else "add", _path(uid, name), [*fields, *account_fields])
            after = read_binding(self.tx, uid, name)
            if after and self.public_url and not (before and before.config_id == after.config_id):
                made["webhook_urls"] = webhook_urls(self.public_url, after.adapter, after.config_id)
            yield made
        for uid, name, adapter, rules in targets:
            with located(_path(uid, name)):
                put_binding(self.tx, self.vault, uid, adapter, name, BindingChange(**rules.model_dump()))

    def delete_others(self, wanted: Configuration) -> Iterator[AppliedChange]:
        """A web chat is left, since the console would only make it again."""
        of_listed_agents = (it for it in routing_of(self.tx).by_id.values() if it.agent_uid in wanted.agents)
        others = [it for it in of_listed_agents if it.name not in (WEB, *wanted.agents[it.agent_uid].bindings)]
        delete_bindings_now(self.tx, others)
        return (change("delete", _path(it.agent_uid, it.name)) for it in others)

    def _borrows_account(self, agent_uid: str, name: str) -> bool:
        if not (binding := read_binding(self.tx, agent_uid, name)):
            return False
        config = configs.get_config(self.tx, self.tx.workspace_id, binding.config_id)
        return configs.is_borrowed(self.tx, config, binding.id)

    def _rules(self, document: BindingDocument, before: Binding | None) -> Rules:
        kept = before.rules.model_dump(include=ACCUMULATED) if before and not self.prune else {}
        given = document.model_dump(include=document.model_fields_set & Rules.model_fields.keys())
        return Rules.model_validate(kept | given).without_empty_budgets()

    def _account(self, document: BindingDocument, before: Binding | None) -> tuple[dict[str, Any], list[FieldChange]]:
        """The `config` or `config_ref` to save, and how it differs from the stored account."""
        adapter_id, preset = find_provider(document.adapter)
        adapter_class(adapter_id)
        if before and before.adapter != adapter_id:
            raise BadRequest(msg("`adapter` was {adapter}. Give the new binding another name", adapter=before.adapter))
        if document.same_account_as:
            return self._shared_account(document, before)
        if before and document.config is None and not document.kept_secrets:
            return {}, []
        stored = configs.get_config(self.tx, self.tx.workspace_id, before.config_id) if before else None
        old = configs.readable_values(self.vault, stored)
        if missing := next((name for name in document.kept_secrets if name not in old), None):
            raise BadRequest(msg("`config.{name}` has no value, and none is stored", name=missing[:80]))
        dropped = dict.fromkeys(old.keys() - set(document.kept_secrets))
        given = dropped | (document.config or {}) | (dict(preset.sets) if preset else {})
        new = configs.patched_values(self.vault, stored, given)
        fields = _config_differences(adapter_id, old, new)
        return {"config": new} if fields or not before else {}, fields

    def _shared_account(
        self, document: BindingDocument, before: Binding | None
    ) -> tuple[dict[str, Any], list[FieldChange]]:
        if document.config is not None or document.kept_secrets:
            raise BadRequest("`same_account_as` takes the place of `config`, so give only one of them")
        agent_uid, _, name = (document.same_account_as or "").partition("/")
        if not (owner := read_binding(self.tx, agent_uid.strip(), name.strip())):
            raise BadRequest("`same_account_as` must name a binding with a config of its own, as AGENT/BINDING")
        if before and before.config_id == owner.config_id:
            return {}, []
        return {"config_ref": owner.config_id}, differences({}, {"same_account_as": reference_to(owner)})


def _config_differences(adapter_id: str, old: dict[str, Any], new: dict[str, Any]) -> list[FieldChange]:
    """Compares the values as the adapter reads them, so that a default or another spelling is no change."""
    parsed = configs.parse_config(adapter_id, new)
    try:
        earlier = configs.parse_config(adapter_id, old) if old else None
    except BadRequest:
        earlier = None
    sides, secrets = [], set()
    for config in (earlier, parsed):
        shown = configs.public_values(config) if config else {}
        values = {name: it.get_secret_value() if isinstance(it, SecretStr) else it for name, it in config or ()}
        plain = config.model_dump(mode="json") if config else {}
        hidden = {name for name in values if values[name] and configs.holds_secret(name, plain[name], shown)}
        named = [name for name in values if earlier or name in new]
        sides.append({f"config.{name}": values[name] if name in hidden else plain[name] for name in named})
        secrets |= {f"config.{name}" for name in hidden}
    return differences(sides[0], sides[1], secrets)
