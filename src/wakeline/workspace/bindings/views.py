"""Shows bindings to admins, always without secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso
from wakeline.common.states import State
from wakeline.errors import NotFound, Refusal
from wakeline.i18n import msg
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.bindings import bindings, configs
from wakeline.store.schema.identity import agents
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.configs import BindingHealth, parse_config, public_values, secrets_of, stored_values
from wakeline.workspace.bindings.plugins import webhook_urls
from wakeline.workspace.bindings.rules import Rules
from wakeline.workspace.bindings.states import Carriers, binding_state
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.vault import Vault

_JOINED = (
    select(bindings, agents.c.uid, configs.c.adapter, configs.c.sealed, configs.c.refused, configs.c.health)
    .join(agents, agents.c.id == bindings.c.agent_id)
    .join(configs, configs.c.id == bindings.c.config_id)
)


class BindingView(TypedDict):
    """A binding. Its rules appear beside these fields."""

    uuid: str
    agent_uid: str
    name: str
    adapter: str
    state: State
    config_ref: str
    instance_id: str
    webhook_urls: dict[str, str]
    config: dict[str, Any]
    secrets_set: list[str]
    unavailable_reason: str | None
    filter_error: str | None
    health: BindingHealth | None
    created_at: str


@dataclass(frozen=True)
class BindingViews:
    vault: Vault
    public_url: str
    load_errors: Mapping[str, str | None] = field(default_factory=dict)
    """Why each adapter failed to start, by config id."""

    def page(self, reader: Reader, workspace_id: str, agent_uid: str | None, paging: Paging) -> Page[BindingView]:
        query = _JOINED.where(bindings.c.workspace_id == workspace_id)
        if agent_uid:
            query = query.where(agents.c.uid == fold(agent_uid))
        carriers = Carriers(reader, workspace_id, self.vault)
        return read_page(reader, query, bindings.c.id, paging).shown(lambda row: self._show(row, carriers))

    def one(self, reader: Reader, workspace_id: str, binding_id: str) -> BindingView:
        row = reader.one(_JOINED.where(bindings.c.workspace_id == workspace_id, bindings.c.id == binding_id))
        if row is None:
            raise NotFound("Binding not found")
        return self._show(row, Carriers(reader, workspace_id, self.vault))

    def _show(self, row: Any, carriers: Carriers) -> BindingView:
        load_error = self.load_errors.get(row.config_id)
        try:
            config = parse_config(row.adapter, stored_values(self.vault, row))
            shown, secrets = public_values(config), sorted(secrets_of(config))
        except Refusal as refusal:
            shown, secrets, load_error = {}, [], load_error or refusal.message
        refused = row.refused and msg("The provider refused the credentials: {cause}", cause=row.refused)
        # mypy cannot unpack a model's fields into a TypedDict. The OpenAPI document takes them from `Rules`.
        rules: Any = Rules.model_validate(row.rules).model_dump()
        return {
            "uuid": row.id,
            "agent_uid": row.uid,
            "name": row.name,
            "adapter": row.adapter,
            "state": binding_state(row, load_error, carriers),
            "config_ref": row.config_id,
            "instance_id": row.config_id,
            "webhook_urls": webhook_urls(self.public_url, row.adapter, row.config_id),
            "config": shown,
            "secrets_set": secrets,
            **rules,
            "unavailable_reason": load_error or refused,
            "filter_error": row.filter_error,
            "health": row.health if row.rules["enabled"] else None,
            "created_at": iso(row.created_at),
        }
