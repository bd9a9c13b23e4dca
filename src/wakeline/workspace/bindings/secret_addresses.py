"""Keeps a stored secret from following its config to another address, where an admin could read it."""

from typing import Any, get_args

from pydantic import SecretStr

from wakeline.adapters.api import AdapterConfig
from wakeline.errors import BadRequest
from wakeline.i18n import msg

# A config field is an address if the last word of its name is one of these.
_ADDRESS_WORDS = frozenset({"url", "host", "port", "server", "homeserver", "domain", "endpoint"})


def changed_addresses(model: type[AdapterConfig], stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """The address fields that differ between two sets of a config's values."""

    def address(values: dict[str, Any], name: str) -> str:
        field = model.model_fields[name]
        given = str(values.get(name) or "").strip()
        return (given or ("" if field.is_required() else str(field.default or ""))).rstrip("/")

    names = [name for name in model.model_fields if name.rpartition("_")[2] in _ADDRESS_WORDS]
    return [name for name in names if address(stored, name) != address(wanted, name)]


def require_secrets_again(model: type[AdapterConfig], stored: dict[str, Any], changes: dict[str, Any]) -> None:
    """Refuses `changes` that move an address and keep a stored secret which would be sent there."""
    moved = changed_addresses(model, stored, stored | changes)
    kept = [
        name
        for name, field in model.model_fields.items()
        if SecretStr in (field.annotation, *get_args(field.annotation))
        and name not in model.unsent_secrets
        and stored.get(name)
        and name not in changes
    ]
    if moved and kept:
        raise BadRequest(
            msg(
                "`config.{address}` has changed, so give {names} again. A stored secret is not sent to a new address",
                address=moved[0],
                names=", ".join(f"`config.{name}`" for name in kept),
            )
        )
