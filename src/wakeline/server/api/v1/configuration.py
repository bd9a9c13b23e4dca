"""The workspace's configuration as one document."""

from typing import Any, TypedDict

from fastapi import APIRouter

from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.server.ops.configuration.apply import Applier, ApplyRequest
from wakeline.server.ops.configuration.changes import AppliedChange
from wakeline.server.ops.configuration.export import export_configuration

router = APIRouter(prefix="/api/v1", tags=["configuration"])


class Exported(TypedDict):
    configuration: dict[str, Any]


class Applied(TypedDict):
    changes: list[AppliedChange]


@router.get("/configuration")
async def get_configuration(app: App, caller: Admin) -> Ok[Exported]:
    """The agents, bindings, budgets and admins' schedules, in the shape that PUT takes. Secrets are only named."""
    return ok({"configuration": await app.store.read(export_configuration, caller.workspace_id, app.vault)})


@router.put("/configuration")
async def apply_configuration(app: App, caller: Admin, body: ApplyRequest) -> Ok[Applied]:
    """Makes the workspace what the body says, all or nothing. Only `prune` deletes, and `dry_run` changes nothing."""
    applier = Applier(app.store, app.vault, app.public_url)
    return ok({"changes": await applier.apply(caller.workspace_id, caller.id, body)})
