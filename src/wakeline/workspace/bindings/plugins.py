"""Finds adapters and webhook handlers through entry points. Each is imported when first used."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypedDict

from wakeline.adapters.api import Adapter, Handler, Way
from wakeline.common.logs import log
from wakeline.errors import Conflict, NotFound
from wakeline.i18n import msg

ADAPTERS = "wakeline.signals_gateway.adapter"
HANDLERS = "wakeline.signals_gateway.webhook_handler"


class CapabilitiesView(TypedDict):
    inbound: list[str]
    outbound: list[str]
    text_limit: int
    recovery: str


class AdapterView(TypedDict):
    adapter_id: str
    config_schema: dict[str, Any]
    capabilities: CapabilitiesView


@cache
def declared(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=group), key=lambda point: point.name)}


@cache
def _load(group: str, name: str) -> Any:
    """Loads a plugin, or logs the error and returns None, so that a broken plugin does not affect the others."""
    try:
        loaded = declared(group)[name].load()
        if group == HANDLERS:
            return loaded()
        if issubclass(loaded, Adapter) and loaded.config_model and loaded.capabilities:
            return loaded
        raise TypeError("not a subclass of wakeline.adapters.api.Adapter")
    except Exception:
        log.exception("a plugin cannot load", group=group, name=name)
        return None


@cache
def presets() -> dict[str, Way]:
    """The senders that can be named in place of an adapter. Each is a way to set up the webhook adapter."""
    from wakeline.adapters.webhook.presets import PRESETS

    return {name: preset.way(name) for name, preset in PRESETS.items() if name not in declared(ADAPTERS)}


def find_provider(name: str) -> tuple[str, Way | None]:
    """The adapter that an adapter's or a preset's name stands for, and that preset."""
    preset = None if name in declared(ADAPTERS) else presets().get(name)
    return ("webhook" if preset else name), preset


def adapter_class(adapter_id: str) -> type[Adapter[Any]]:
    if adapter_id not in declared(ADAPTERS):
        installed = ", ".join([*declared(ADAPTERS), *presets()])
        raise NotFound(
            msg("No such adapter; installed are {installed}", installed=installed), code="signal_adapter_not_found"
        )
    loaded: type[Adapter[Any]] | None = _load(ADAPTERS, adapter_id)
    if loaded is None:
        raise Conflict(msg("The adapter {adapter_id} cannot load; the server's log says why", adapter_id=adapter_id))
    return loaded


def find_handler(handler_id: str) -> Handler[Any] | None:
    handler: Handler[Any] | None = _load(HANDLERS, handler_id) if handler_id in declared(HANDLERS) else None
    return handler


@cache
def door_handlers(adapter_id: str) -> dict[str, str]:
    """The handler's id for each kind of door that an adapter has."""
    # A handler is named after its adapter by convention, so other adapters' handlers need not be imported.
    names = [adapter_id] if adapter_id in declared(HANDLERS) else []
    names += [name for name in declared(HANDLERS) if name not in declared(ADAPTERS)]
    found = ((name, find_handler(name)) for name in names)
    return {kind: name for name, it in found if it and it.adapter_id == adapter_id for kind in sorted(it.kinds)}


def webhook_urls(public_url: str, adapter_id: str, config_id: str) -> dict[str, str]:
    handlers = door_handlers(adapter_id)
    return {kind: f"{public_url}/webhooks/v1/{name}/{config_id}/{kind}" for kind, name in handlers.items()}


def describe_adapters() -> list[AdapterView]:
    loaded = ((name, _load(ADAPTERS, name)) for name in declared(ADAPTERS))
    return [
        {
            "adapter_id": name,
            "config_schema": adapter.config_model.model_json_schema(),
            "capabilities": {
                "inbound": sorted(adapter.capabilities.inbound),
                "outbound": sorted(adapter.capabilities.outbound),
                "text_limit": adapter.capabilities.text_limit,
                "recovery": adapter.capabilities.recovery,
            },
        }
        for name, adapter in loaded
        if adapter
    ]
