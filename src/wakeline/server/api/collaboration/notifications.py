"""The caller's own notifications, and those that an application sends."""

from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict, StrictBool, create_model

from wakeline.server.api.dependencies import Admin, AnyCaller, App, Party
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.board.app_notifications import NewNotification, send_notification
from wakeline.workspace.board.inputs import Input
from wakeline.workspace.notifications import inbox, preferences
from wakeline.workspace.notifications.records import Notification

router = APIRouter(prefix="/api/notifications", tags=["notifications"])

_SWITCHES: dict[str, Any] = dict.fromkeys(preferences.ACTION_OF, (StrictBool, True))
Preferences = create_model("Preferences", __config__=ConfigDict(extra="forbid"), **_SWITCHES)


class Count(TypedDict):
    count: int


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
) -> Ok[inbox.Listing]:
    """The caller's notifications that are not archived, newest first."""
    return ok(await app.store.read(inbox.list_notifications, caller, selection))


@router.post("")
async def create_notification(app: App, caller: Admin, new: NewNotification) -> Ok[Notification | None]:
    """Sends an application's own notification. The answer is null if the recipient has switched its kind off."""
    return ok(await app.store.write(caller.workspace_id, send_notification, caller, new))


@router.get("/unread-count")
async def count_unread_notifications(app: App, caller: AnyCaller) -> Ok[Count]:
    return ok({"count": await app.store.read(inbox.unread_count, caller)})


@router.post("/read-all")
async def read_all_notifications(app: App, caller: AnyCaller, body: ReadAll | None = None) -> Ok[Count]:
    return ok({"count": await inbox.read_all(app.store, caller, body.project_uuid if body else None)})


@router.get("/preferences")
async def get_notification_preferences(app: App, caller: Party) -> Ok[dict[str, bool]]:
    return ok(await app.store.read(preferences.get_preferences, caller))


@router.put("/preferences")
async def set_notification_preferences(app: App, caller: Party, body: Preferences) -> Ok[dict[str, bool]]:
    """Changes only the kinds of notification that the body names."""
    changes = body.model_dump(exclude_unset=True)
    return ok(await app.store.write(caller.workspace_id, preferences.set_preferences, caller, changes))


@router.patch("/{uuid}/read")
async def read_notification(app: App, caller: AnyCaller, uuid: str) -> Ok[Notification]:
    """With an agent's key this also cancels the notification's pending turn."""
    return ok(await app.store.write(caller.workspace_id, inbox.mark_read, caller, uuid))


@router.patch("/{uuid}/archive")
async def archive_notification(app: App, caller: AnyCaller, uuid: str) -> Ok[Notification]:
    """Marks the notification as read and hides it from the list."""
    return ok(await app.store.write(caller.workspace_id, inbox.archive, caller, uuid))
