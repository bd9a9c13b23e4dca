"""Stores the configs of provider accounts. They are encrypted at rest, and their secrets are never shown."""

from typing import Any, TypedDict

from msgspec import Struct
from pydantic import SecretStr, ValidationError
from sqlalchemy import ColumnElement, delete, select, update

from wakeline.adapters.api import AdapterConfig
from wakeline.errors import BadRequest, NotFound, Refusal, describe_problems
from wakeline.i18n import keep_translatable, msg
from wakeline.store.schema.bindings import adapter_state, bindings, configs
from wakeline.store.schema.identity import linked_accounts
from wakeline.store.transaction import Reader, Tx
from wakeline.wire import json
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.adapter_secrets import drop_secrets
from wakeline.workspace.bindings.deferred import drop_deferred_events, retry_deferred_events
from wakeline.workspace.bindings.plugins import adapter_class
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.secret_addresses import changed_addresses, require_secrets_again
from wakeline.workspace.bindings.url_secrets import masked, unmasked, url_secrets, without
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.notifications.admins import notify_admins

OUTBOX_JOB = "outbox"


class BindingHealth(TypedDict):
    state: str
    detail: str | None
    since: str


def parse_config(adapter_id: str, values: dict[str, Any]) -> AdapterConfig:
    model = adapter_class(adapter_id).config_model
    try:
        return model.model_validate(json.storable(values))
    except ValidationError as error:
        # A validator's message may quote a URL that it could not parse, so secrets in URLs are removed from it.
        texts = {name: value for name in model.model_fields if isinstance(value := values.get(name), str)}
        problems = describe_problems(error.errors(), prefix="config")
        problems = keep_translatable(problems, without(url_secrets(texts), problems))
        if values.keys() - model.model_fields.keys():
            problems = msg("{cause}. The fields are {names}", cause=problems, names=", ".join(model.model_fields))
        raise BadRequest(problems) from None
    except RecursionError:
        raise BadRequest("`config` is nested too deeply") from None


def stored_values(vault: Vault, config: Any) -> dict[str, Any]:
    values: dict[str, Any] = json.parse(vault.unseal(config.sealed))
    return values


def patched_values(vault: Vault, config: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """Returns the stored values of `config`, if any, with `changes` applied. A value of None removes its field."""
    stored, changes = stored_values(vault, config) if config else {}, with_hidden_parts(vault, config, changes)
    if config:
        require_secrets_again(adapter_class(config.adapter).config_model, stored, changes)
    merged = stored | changes
    return {name: value for name, value in merged.items() if value is not None}


def with_hidden_parts(vault: Vault, config: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Returns `values` with the masked parts of its URLs restored from the stored `config`."""
    try:
        restored: dict[str, Any] = unmasked(values, readable_values(vault, config))
    except RecursionError:
        raise BadRequest("`config` is nested too deeply") from None
    return restored


def readable_values(vault: Vault, config: Any) -> dict[str, Any]:
    try:
        return stored_values(vault, config) if config else {}
    except Refusal:
        return {}  # A config that cannot be decrypted can still be replaced.


def moves_address(vault: Vault, config: Any, values: dict[str, Any]) -> bool:
    """Whether `values` name another address than the stored `config`. Its learned secrets must not go there."""
    return bool(changed_addresses(adapter_class(config.adapter).config_model, readable_values(vault, config), values))


def secrets_of(config: AdapterConfig) -> dict[str, str]:
    return {name: value.get_secret_value() for name, value in config if isinstance(value, SecretStr)}


def public_values(config: AdapterConfig) -> dict[str, Any]:
    shown: dict[str, Any] = masked(config.model_dump(mode="json", exclude=set(secrets_of(config))))
    return shown


def holds_secret(name: str, value: Any, shown: dict[str, Any]) -> bool:
    """Whether a field is a secret, or a URL with one in it. `shown` are the config's `public_values`."""
    return name not in shown or masked(value) != value


def get_config(reader: Reader, workspace_id: str, config_id: str) -> Any:
    found = reader.one(select(configs).where(configs.c.id == config_id, configs.c.workspace_id == workspace_id))
    if found is None:
        raise NotFound("No config has that `config_ref`; `wakeline binding list` shows them")
    return found


class ConfigTarget(Struct, frozen=True):
    """Where a binding's account values are saved: in the `existing` config, or else in a new one."""

    adapter_id: str
    binding_id: str
    existing: Any


def save_config(tx: Tx, vault: Vault, slot: ConfigTarget, values: dict[str, Any]) -> str:
    """Saves a config and returns its id. This clears a pause, so the outbox and the provider connection try again."""
    adapter_id, existing = slot.adapter_id, slot.existing
    config = parse_config(adapter_id, values)
    config_id: str = existing.id if existing and _is_same_account(vault, existing, config) else tx.new_id()
    row = {
        "id": config_id,
        "workspace_id": tx.workspace_id,
        "adapter": adapter_id,
        "sealed": vault.seal(json.encode(values)),
        "made_by": existing.made_by if existing else slot.binding_id,
        "revision": existing.revision + 1 if existing else 0,
        "refused": None,
        "health": None,
    }
    tx.upsert(configs, [row])
    if existing and moves_address(vault, existing, values):
        drop_secrets(tx, existing.id)
    if existing and existing.id != config_id:
        tx.run(update(bindings).where(_using(tx, existing.id)).values(config_id=config_id))
    tx.wake_job(OUTBOX_JOB)
    retry_deferred_events(tx, config_id)
    return config_id


def _is_same_account(vault: Vault, stored: Any, config: AdapterConfig) -> bool:
    """Whether both configs name one account.

    Another account needs a new config id, or its messages could be taken for edits of the old account's.
    """
    try:
        return parse_config(stored.adapter, stored_values(vault, stored)).id_scope() == config.id_scope()
    except Refusal:
        return True


def _using(tx: Tx, config_id: str) -> ColumnElement[bool]:
    return (bindings.c.workspace_id == tx.workspace_id) & (bindings.c.config_id == config_id)


def _users_of(tx: Tx, config_id: str) -> list[Any]:
    """At most two of the bindings that use the config."""
    return tx.all(select(bindings.c.id).where(_using(tx, config_id)).limit(2))


def is_borrowed(tx: Tx, config: Any, binding_id: str) -> bool:
    """Whether another binding made this binding's config, and the config is still shared."""
    return config.made_by != binding_id and len(_users_of(tx, config.id)) > 1


def drop_if_unused(tx: Tx, config_id: str) -> None:
    if not _users_of(tx, config_id):
        tx.run(delete(configs).where(configs.c.id == config_id))
        tx.run(delete(adapter_state).where(adapter_state.c.config_id == config_id))
        here = linked_accounts.c.workspace_id == tx.workspace_id
        tx.run(delete(linked_accounts).where(here, linked_accounts.c.namespace == config_id))
        drop_deferred_events(tx, config_id)
        drop_secrets(tx, config_id)


def mark_refused(tx: Tx, config_id: str, revision: int, reason: str) -> None:
    """Pauses an account whose credentials were refused, unless its config has been saved again since."""
    this_revision = (configs.c.id == config_id) & (configs.c.revision == revision)
    if not tx.run(update(configs).where(this_revision, configs.c.refused.is_(None)).values(refused=reason)):
        return
    tx.config_changed()
    tx.touch("bindings")
    for binding in tx.all(select(bindings).where(_using(tx, config_id))):
        message = msg(
            "The provider refused the credentials ({cause}). Replies wait until the config is saved again.",
            cause=reason,
        )
        notify_admins(
            tx, "binding_unavailable", entity_type="binding", entity_id=binding.id, title=binding.name, message=message
        )


def resume_account(tx: Tx, config_id: str) -> None:
    """Ends a pause without changing the config, since the problem may have been fixed at the provider."""
    paused = (configs.c.id == config_id) & configs.c.refused.is_not(None)
    if tx.run(update(configs).where(paused).values(refused=None, revision=configs.c.revision + 1)):
        for binding in routing_of(tx).by_config.get(config_id, ()):
            record(tx, "binding.resumed", binding.id, binding.full_name)
        tx.config_changed()
        tx.touch("bindings")
        tx.wake_job(OUTBOX_JOB)
        retry_deferred_events(tx, config_id)


def set_health(tx: Tx, config_id: str, health: BindingHealth) -> None:
    tx.update(configs, [{"id": config_id, "health": health}])
    tx.touch("bindings")


def load_state(reader: Reader, config_id: str, name: str) -> Any:
    its = (adapter_state.c.config_id == config_id) & (adapter_state.c.name == name)
    boxed = reader.scalar(select(adapter_state.c.value).where(its))
    return boxed[0] if boxed else None


def save_state(tx: Tx, config_id: str, name: str, value: Any) -> None:
    tx.upsert(adapter_state, [{"config_id": config_id, "name": name, "value": [value]}])
