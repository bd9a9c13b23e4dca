"""The three tools that keep Chorus's names, for clients that know them."""

from typing import Annotated, Literal

from msgspec import Struct
from pydantic import Field, model_validator

from wakeline.server.api.services import Services
from wakeline.server.mcp.board_tools import Summary, summarise
from wakeline.server.mcp.tool import Tool
from wakeline.store.paging import Paging
from wakeline.store.transaction import Reader
from wakeline.workspace.board.inputs import AnyCase, Id, Input
from wakeline.workspace.board.queries import list_assignments
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications import inbox
from wakeline.workspace.notifications.parties import Party
from wakeline.workspace.notifications.records import Notification
from wakeline.workspace.sessions.queues import read_sessions

_AT_CHECKIN = 20


class GetNotifications(Input):
    status: Annotated[Literal["unread", "read", "all"], AnyCase] = "unread"
    limit: int = Field(20, description="At most 100")
    offset: int = 0
    auto_mark_read: bool = Field(True, description="Whether the unread ones that are returned become read")


class MarkRead(Input):
    notification_uuid: Id | None = None
    all: bool = Field(False, description="Mark every notification, instead of one")

    @model_validator(mode="after")
    def _one_or_all(self) -> "MarkRead":
        if bool(self.notification_uuid) == self.all:
            raise ValueError("give either `notificationUuid` or `all`: true")
        return self


class Checkin(Struct, rename="camel"):
    agent: Party
    company_uuid: str
    may_change_board: bool
    subject: dict[str, str | None] | None
    assignments: list[Summary]
    more_assignments: bool
    notifications: list[Notification]
    unread_count: int


async def _get(services: Services, caller: Caller, given: GetNotifications) -> object:
    selection = inbox.Selection(given.status, limit=given.limit, offset=given.offset)
    listing = await services.store.read(inbox.list_notifications, caller, selection)
    # Idle agents poll often, so the workspace's lock is taken only when there is something to mark as read.
    if given.auto_mark_read and given.status == "unread" and listing.notifications:
        return await services.store.write(caller.workspace_id, inbox.take_notifications, caller, selection)
    return listing


async def _mark_read(services: Services, caller: Caller, given: MarkRead) -> object:
    if given.notification_uuid:
        return await services.store.write(caller.workspace_id, inbox.mark_read, caller, given.notification_uuid)
    return {"count": await inbox.read_all(services.store, caller)}


def _check_in(reader: Reader, caller: Caller) -> Checkin:
    assignments = list_assignments(reader, caller, Paging(_AT_CHECKIN))
    unread = inbox.list_notifications(reader, caller, inbox.Selection("unread", limit=_AT_CHECKIN))
    sessions = read_sessions(reader, [caller.turn.session_id] if caller.turn else [])
    subjects = ({"type": it.subject_type, "uuid": it.subject_id} for it in sessions if it.subject_id)
    return Checkin(
        agent=Party.of(caller),
        company_uuid=caller.workspace_id,
        may_change_board=caller.turn is None or caller.turn.board_access,
        subject=next(subjects, None),
        assignments=[summarise(entity) for entity in assignments.items],
        more_assignments=assignments.next_cursor is not None,
        notifications=unread.notifications,
        unread_count=unread.unread_count,
    )


TOOLS = [
    Tool(
        "chorus_checkin",
        "Call this first. It says who you are, which tasks and ideas wait for you, and your newest unread"
        " notifications. During a turn, `subject` is the entity that woke you. It changes nothing.",
        Input,
        lambda services, caller, _: services.store.read(_check_in, caller),
        "reads",
    ),
    Tool(
        "chorus_get_notifications",
        "Lists your notifications, newest first. With `status` unread, those returned are marked read unless"
        " `autoMarkRead` is false, so call it again without an `offset` for the next ones. Reading one with an agent's"
        " key cancels the turn that it queued: you are then the one to act on it.",
        GetNotifications,
        _get,
    ),
    Tool(
        "chorus_mark_notification_read",
        "Marks one notification read, or all of them. With an agent's key this cancels the turns that they queued.",
        MarkRead,
        _mark_read,
    ),
]
