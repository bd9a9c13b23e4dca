"""Creates and updates bindings."""

from typing import Any

from msgspec import Struct
from sqlalchemy import select

from wakeline.errors import BadRequest, Conflict
from wakeline.i18n import msg
from wakeline.store.schema.bindings import bindings
from wakeline.store.transaction import Tx
from wakeline.wire.budget import changed_budget
from wakeline.workspace.audit.recording import NOT_SHOWN, changes, record
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.plugins import adapter_class, find_provider
from wakeline.workspace.bindings.routing import Binding, read_binding, routing_of
from wakeline.workspace.bindings.rules import BindingChange, Rules
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.names import fold, handle
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.identity.workspaces import budgets_changed

_BUDGETS = ("budget", "sender_budget", "sender_budgets")
# These rules are built up by pairing and in the console, so a PUT that omits them keeps them.
ACCUMULATED = {"approvers", "standing_orders", *_BUDGETS}
# The audit log names these rules without their values, which are long or are free text.
_NOT_AUDITED = ("filters", "standing_orders", "sender_budgets")


class _Slot(Struct, frozen=True):
    """Where a binding is saved, and what is there now."""

    id: str
    agent_id: str
    agent_uid: str
    name: str
    before: Binding | None


def put_binding(tx: Tx, vault: Vault, agent_uid: str, adapter_id: str, name: str, change: BindingChange) -> str:
    """Creates or replaces a binding. A replaced binding keeps its webhook URLs, sessions and approved senders."""
    (adapter_id, preset), name = find_provider(fold(adapter_id)), handle("binding_name", name)
    adapter_class(adapter_id)
    agent = get_agent(tx, tx.workspace_id, agent_uid)
    existing = read_binding(tx, agent.uid, name)
    if existing and existing.adapter != adapter_id:
        raise Conflict(
            msg(
                "The agent's binding {name} uses the adapter {adapter}; delete it or pick another name",
                name=name,
                adapter=existing.adapter,
            )
        )
    rules = (existing.rules.model_dump(include=ACCUMULATED) if existing else {}) | _named_rules(change)
    current = configs.get_config(tx, tx.workspace_id, existing.config_id) if existing else None
    values = {} if change.config is None and not existing and not change.config_ref else change.config
    values = values and configs.with_hidden_parts(vault, current, values)
    if preset and values is not None:
        values = {**values, **preset.sets}
    slot = _Slot(existing.id if existing else tx.new_id(), agent.id, agent.uid, name, existing)
    # A binding that shares another's config gets a new one, rather than overwrite the shared credentials.
    borrows = current and configs.is_borrowed(tx, current, slot.id)
    target = configs.ConfigTarget(adapter_id, slot.id, None if borrows and values is not None else current)
    return _save(tx, slot, rules, _choose_config(tx, vault, target, change.config_ref, values), current)


def patch_binding(tx: Tx, vault: Vault, agent_uid: str, name: str, change: BindingChange) -> str:
    """Changes only the named fields, also within `config`, where null removes a field."""
    binding = routing_of(tx).named(agent_uid, name)
    current = configs.get_config(tx, tx.workspace_id, binding.config_id)
    values = None if change.config is None else configs.patched_values(vault, current, change.config)
    config_id = _choose_config(
        tx, vault, configs.ConfigTarget(binding.adapter, binding.id, current), change.config_ref, values
    )
    slot = _Slot(binding.id, binding.agent_id, binding.agent_uid, binding.name, binding)
    stored, named = binding.rules.model_dump(), _named_rules(change)
    for budget in named.keys() & {"budget", "sender_budget"}:
        named[budget] = changed_budget(stored[budget], named[budget])
    return _save(tx, slot, stored | named, config_id, current)


def _named_rules(change: BindingChange) -> dict[str, Any]:
    return change.model_dump(include=change.model_fields_set & Rules.model_fields.keys())


def _choose_config(
    tx: Tx, vault: Vault, slot: configs.ConfigTarget, config_ref: str | None, values: dict[str, Any] | None
) -> str:
    if config_ref and values is not None:
        raise BadRequest("Give `config` or `config_ref`, not both")
    if values is not None:
        return configs.save_config(tx, vault, slot, values)
    chosen = configs.get_config(tx, tx.workspace_id, config_ref) if config_ref else slot.existing
    if chosen.adapter != slot.adapter_id:
        raise BadRequest(
            msg(
                "`config_ref` names a {adapter} config, not a {adapter_id} one",
                adapter=chosen.adapter,
                adapter_id=slot.adapter_id,
            )
        )
    return str(chosen.id)


def _check_target(tx: Tx, slot: _Slot, target: str) -> None:
    """Checks that the `deliver_to` binding exists.

    An unchanged target is exempt, so other rules can still be edited.
    """
    stored = slot.before
    kept = stored and stored.rules.deliver_to and stored.rules.deliver_to.binding == target
    if not (kept or target == slot.name or read_binding(tx, slot.agent_uid, target)):
        raise BadRequest(
            msg("`deliver_to.binding`: this agent has no binding named {target}; add that one first", target=target)
        )


def _record(tx: Tx, before: Binding | None, after: Binding, previous_config: Any) -> None:
    details = changes((before.rules if before else Rules()).model_dump(), after.rules.model_dump(), _NOT_AUDITED)
    if before is None:
        record(tx, "binding.added", after.id, after.full_name, adapter=after.adapter, **details)
        return
    if configs.get_config(tx, tx.workspace_id, after.config_id).sealed != previous_config.sealed:
        details["config"] = NOT_SHOWN
    record(tx, "binding.changed", after.id, after.full_name, **details)


def _save(tx: Tx, slot: _Slot, given_rules: dict[str, Any], config_id: str, previous_config: Any) -> str:
    rules = Rules.model_validate(given_rules).without_empty_budgets()
    before = slot.before
    if rules.deliver_to:
        _check_target(tx, slot, rules.deliver_to.binding)
    created_at = tx.scalar(select(bindings.c.created_at).where(bindings.c.id == slot.id)) or tx.now
    stored = {"config_id": config_id, "rules": rules.model_dump(), "filter_error": None, "created_at": created_at}
    place = {"id": slot.id, "workspace_id": tx.workspace_id, "agent_id": slot.agent_id, "name": slot.name}
    tx.upsert(bindings, [place | stored])
    if previous_config and previous_config.id != config_id:
        configs.drop_if_unused(tx, previous_config.id)
    if before and any(getattr(before.rules, name) != getattr(rules, name) for name in _BUDGETS):
        budgets_changed(tx)
    tx.config_changed()
    after = read_binding(tx, slot.agent_uid, slot.name)
    assert after is not None
    _record(tx, before, after, previous_config)
    tx.touch("bindings")
    tx.wake_job(configs.OUTBOX_JOB)
    return slot.id
