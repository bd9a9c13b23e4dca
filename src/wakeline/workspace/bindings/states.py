"""Works out the state of a binding, and whether replies can be delivered through one."""

from functools import cached_property
from typing import Any

from sqlalchemy import select

from wakeline.common.states import Meaning, State, States
from wakeline.errors import Refusal
from wakeline.i18n import msg
from wakeline.store.schema.bindings import bindings, configs
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.configs import get_config, parse_config, stored_values
from wakeline.workspace.bindings.routing import Routing, routing_of
from wakeline.workspace.identity.vault import Vault

CREDENTIALS_REFUSED = Meaning(
    "bad",
    msg("Paused: credentials refused"),
    msg("Replies wait. Save new credentials in the binding, or resume it if they were mended at the provider."),
)
BINDING_STATES = States(
    disabled=Meaning("neutral", msg("It is disabled"), msg("It takes no events until it is enabled.")),
    unavailable=Meaning("bad", msg("Its account cannot be loaded"), msg("Correct the account, and save it.")),
    credentials_refused=CREDENTIALS_REFUSED,
    cannot_deliver=Meaning("bad", msg("Its replies cannot be delivered"), msg("Change where it delivers.")),
    degraded=Meaning("warn", msg("Its connection is failing"), msg("Wakeline keeps trying to connect.")),
    filter_failed=Meaning("warn", msg("A CEL expression failed on an event"), msg("Correct it, or dismiss this.")),
    connected=Meaning("good", msg("It is connected")),
    enabled=Meaning("good", msg("It is enabled")),
)


def refused_bindings(reader: Reader, workspace_id: str) -> dict[str, str]:
    """The provider's reason for each binding whose credentials it has refused, by binding id."""
    joined = select(bindings.c.id, configs.c.refused).join(configs, configs.c.id == bindings.c.config_id)
    return dict(reader.all(joined.where(bindings.c.workspace_id == workspace_id, configs.c.refused.is_not(None))))


class Carriers:
    """Says why a workspace's bindings could not carry a reply. Without a vault, their accounts are not looked at."""

    def __init__(self, reader: Reader, workspace_id: str, vault: Vault | None = None) -> None:
        self._reader, self._workspace_id, self._vault = reader, workspace_id, vault

    @cached_property
    def routing(self) -> Routing:
        reader = self._reader
        return routing_of(reader) if isinstance(reader, Tx) else Routing(reader, self._workspace_id)

    @cached_property
    def refused(self) -> dict[str, str]:
        return refused_bindings(self._reader, self._workspace_id)

    def obstacle(self, agent_id: str, deliver_to: dict[str, str]) -> str | None:
        name = deliver_to["binding"]
        carrier = self.routing.of_agent(agent_id, name)
        if carrier is None:
            return msg("The agent has no binding named {name}", name=name)
        if not carrier.can("post"):
            return msg("The binding {name} cannot send messages", name=name)
        if carrier.id in self.refused:
            return msg("The provider refused the credentials of the binding {name}", name=name)
        if self._vault is None:
            return None
        try:
            stored = stored_values(self._vault, get_config(self._reader, self._workspace_id, carrier.config_id))
            return parse_config(carrier.adapter, stored).why_unreachable(deliver_to["channel_id"])
        except Refusal as refusal:
            return refusal.message


def binding_state(row: Any, load_error: str | None, carriers: Carriers) -> State:
    """`row` has the columns of the binding, and its config's `refused` and `health`."""
    health, deliver_to = row.health or {}, row.rules.get("deliver_to")
    if not row.rules["enabled"]:
        return BINDING_STATES.of("disabled")
    troubles = {
        "unavailable": load_error,
        "credentials_refused": row.refused,
        "cannot_deliver": deliver_to and carriers.obstacle(row.agent_id, deliver_to),
        "degraded": health.get("state") == "degraded" and (health["detail"] or BINDING_STATES["degraded"].summary),
        "filter_failed": row.filter_error,
    }
    for name, cause in troubles.items():
        if cause:
            return BINDING_STATES.of(name, cause)
    return BINDING_STATES.of("connected" if health.get("state") == "connected" else "enabled")
