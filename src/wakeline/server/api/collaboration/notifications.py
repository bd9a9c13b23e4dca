"""The caller's own notifications, and those that an application sends."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict, StrictBool, create_model
from starlette.responses import Response

from wakeline.server.api.dependencies import Admin, AnyCaller, App, Party
from wakeline.server.api.envelope import ok
from wakeline.workspace.board.app_notifications import NewNotification, send_notification
from wakeline.workspace.board.inputs import Input
from wakeline.workspace.notifications import inbox, preferences

router = APIRouter(prefix="/api/notifications", tags=["notifications"])

_SWITCHES: dict[str, Any] = dict.fromkeys(preferences.ACTION_OF, (StrictBool, True))
Preferences = create_model("Preferences", __config__=ConfigDict(extra="forbid"), **_SWITCHES)


class ReadAll(Input):
    project_uuid: str | None = None


async def _selection(
    limit: Annotated[int, Query(description="Clamped to 1 to 100")] = 50,
    offset: int = 0,
    unread_only: Annotated[bool, Query(alias="unreadOnly")] = False,
    project_uuid: Annotated[str | None, Query(alias="projectUuid")] = None,
    before: Annotated[str | None, Query(description="The last `uuid` of the page before")] = None,
) -> inbox.Selection:
    return inbox.Selection("unread" if unread_only else "all", project_uuid, limit, offset, before)


@router.get("")
async def list_notifications(
    app: App, caller: AnyCaller, selection: Annotated[inbox.Selection, Depends(_selection)]
) -> Response:
    """Newest first, without the archived."""
    return ok(await app.store.read(inbox.list_notifications, caller, selection))


@router.post("")
async def send(app: App, caller: Admin, new: NewNotification) -> Response:
    """Sends an application's own notification. The answer is null if the recipient has switched its kind off."""
    return ok(await app.store.write(caller.workspace_id, send_notification, caller, new))


@router.get("/unread-count")
async def unread_count(app: App, caller: AnyCaller) -> Response:
    return ok({"count": await app.store.read(inbox.unread_count, caller)})


@router.post("/read-all")
async def read_all(app: App, caller: AnyCaller, body: ReadAll | None = None) -> Response:
    return ok({"count": await inbox.read_all(app.store, caller, body.project_uuid if body else None)})


@router.get("/preferences")
async def get_preferences(app: App, caller: Party) -> Response:
    return ok(await app.store.read(preferences.get_preferences, caller))


@router.put("/preferences")
async def set_preferences(app: App, caller: Party, body: Preferences) -> Response:
    """Changes only the kinds that it names."""
    changes = body.model_dump(exclude_unset=True)
    return ok(await app.store.write(caller.workspace_id, preferences.set_preferences, caller, changes))


@router.patch("/{uuid}/read")
async def mark_read(app: App, caller: AnyCaller, uuid: str) -> Response:
    """With an agent's key this also cancels the notification's pending turn."""
    return ok(await app.store.write(caller.workspace_id, inbox.mark_read, caller, uuid))


@router.patch("/{uuid}/archive")
async def archive(app: App, caller: AnyCaller, uuid: str) -> Response:
    """Reads it and hides it."""
    return ok(await app.store.write(caller.workspace_id, inbox.archive, caller, uuid))
