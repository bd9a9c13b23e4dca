"""The caller's workspace and its settings."""

from typing import TypedDict

from fastapi import APIRouter
from pydantic import Field

from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.bindings.rules import Strict
from wakeline.workspace.identity.workspaces import WorkspaceView, set_timezone, show_workspace

router = APIRouter(prefix="/api/v1", tags=["identity"])


class WorkspaceResult(TypedDict):
    workspace: WorkspaceView


class WorkspaceChange(Strict):
    timezone: str | None = Field(description="A zone, such as Asia/Tokyo. With null, the server's machine decides")


@router.get("/workspace")
async def get_workspace(app: App, caller: Admin) -> Ok[WorkspaceResult]:
    """The workspace's name and time zone."""
    return ok({"workspace": await app.store.read(show_workspace, caller.workspace_id)})


@router.patch("/workspace")
async def change_workspace(app: App, caller: Admin, body: WorkspaceChange) -> Ok[WorkspaceResult]:
    """Sets the time zone that applies where neither the sender nor the binding has one."""
    return ok({"workspace": await app.store.write(caller.workspace_id, set_timezone, body.timezone)})
