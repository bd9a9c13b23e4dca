"""For `wakeline connect` and `wakeline doctor`: how to set an account up, and whether it works."""

import asyncio
from types import SimpleNamespace
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter
from pydantic import Field

from wakeline.adapters.api import Way
from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.pipeline.providers.checks import Check, check_account
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.server.api.services import Services
from wakeline.store.transaction import Reader
from wakeline.wire import json
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.plugins import adapter_class, find_provider
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.bindings.rules import Folded, Strict
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.names import fold, handle

router = APIRouter(prefix="/api/v1", tags=["bindings"])


class Setup(TypedDict):
    adapter_id: str
    guide: str
    config_schema: dict[str, Any]
    ways: tuple[Way, ...]
    pairs_owner: bool


class SetupResult(TypedDict):
    setup: Setup


class CheckResult(TypedDict):
    check: Check


class ConfigDraft(Strict):
    adapter: Annotated[str, Folded]
    config: dict[str, Any] = Field(description="As in a PATCH, these fields replace those of an existing binding")


class _UnsavedAdapter(RunningAdapter):
    """An adapter for a config that is not saved. It stores no state."""

    async def load(self, key: str) -> Any:
        return None

    async def save(self, key: str, value: Any) -> None:
        return None


@router.get("/agents/{agent_uid}/signal-setup/{adapter_id}")
async def get_adapter_setup(app: App, caller: Admin, agent_uid: str, adapter_id: str) -> Ok[SetupResult]:
    """Where to get an account's credentials, and which fields to fill in. `adapter_id` may be a preset's name."""
    agent = await app.store.read(get_agent, caller.workspace_id, agent_uid)
    adapter_id, preset = await asyncio.to_thread(find_provider, fold(adapter_id))
    adapter = await asyncio.to_thread(adapter_class, adapter_id)
    setup: Setup = {
        "adapter_id": adapter_id,
        "guide": preset.guide if preset else adapter.setup_guide(agent.name),
        "config_schema": adapter.config_model.model_json_schema(),
        "ways": (preset,) if preset else adapter.ways,
        "pairs_owner": adapter.pairs_owner,
    }
    return ok({"setup": setup})


@router.post("/agents/{agent_uid}/signal-bindings/{binding_name}/check")
async def check_binding(
    app: App, caller: Admin, agent_uid: str, binding_name: str, body: ConfigDraft | None = None
) -> Ok[CheckResult]:
    """Tests the binding's account at its provider. A body gives changes to test it with. Nothing is saved."""
    if body:
        running: RunningAdapter = await _unsaved_adapter(app, caller.workspace_id, agent_uid, binding_name, body)
    else:
        _, running = await app.adapters.binding(caller.workspace_id, agent_uid, binding_name)
    return ok({"check": await check_account(running, app.public_url)})


async def _unsaved_adapter(
    app: Services, workspace_id: str, agent_uid: str, name: str, draft: ConfigDraft
) -> _UnsavedAdapter:
    def current(reader: Reader) -> Any:
        agent = get_agent(reader, workspace_id, agent_uid)
        binding = Routing(reader, workspace_id).of_agent(agent.id, handle("binding_name", name))
        return binding and configs.get_config(reader, workspace_id, binding.config_id)

    stored = await app.store.read(current)
    if stored and stored.adapter != draft.adapter:
        raise Conflict(
            msg(
                "The agent's binding {name} uses the adapter {adapter}; pick another name",
                name=name,
                adapter=stored.adapter,
            )
        )
    values = configs.patched_values(app.vault, stored, draft.config)
    configs.parse_config(draft.adapter, values)
    row = SimpleNamespace(
        id=stored.id if stored and not configs.moves_address(app.vault, stored, values) else "INSTANCE_ID",
        workspace_id=workspace_id,
        adapter=draft.adapter,
        sealed=app.vault.seal(json.encode(values)),
        revision=0,
        refused=None,
    )
    await app.adapters.of_workspace(workspace_id)  # The adapter's HTTP client needs this loaded.
    return _UnsavedAdapter(app.adapters, row)
