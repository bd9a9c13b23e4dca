"""The signed-in user's notifications."""

from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Redirect, Section, Visit
from wakeline.server.console.views.places import place_of_comment
from wakeline.store.paging import Page
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.notifications import inbox
from wakeline.workspace.notifications.records import Notification

section = Section(admins_only=False)

_PAGE = 50
_LISTS = {
    "sender": "/senders",
    "agent": "/agents",
    "user": "/people",
    "schedule": "/schedules",
    "card": "/questions",
    "outbox": "/deliveries?status=failed",
}


@section.page("/inbox")
def notifications(reader: Reader, visit: Visit) -> View:
    selection = inbox.Selection(
        "unread" if visit.fields["unread"] else "all", limit=_PAGE + 1, before=visit.paging.cursor
    )
    found = inbox.list_notifications(reader, visit.caller, selection).notifications
    return View("inbox", page=Page(found[:_PAGE], found[_PAGE - 1].uuid if len(found) > _PAGE else None))


@section.form("/inbox/read-all")
async def read_all(visit: Visit) -> None:
    await inbox.read_all(visit.app.store, visit.caller)


@section.form("/inbox/{uuid}/open")
def open_subject(tx: Tx, visit: Visit, uuid: str) -> Redirect | None:
    notification = inbox.mark_read(tx, visit.caller, uuid)
    subject = _subject_url(notification)
    if subject and (comment_id := inbox.comment_of(tx, visit.caller, uuid)):
        subject += place_of_comment(tx, visit.workspace_id, notification.entity_uuid, comment_id)
    return Redirect(subject) if subject else None


@section.form("/inbox/{uuid}/read")
def read(tx: Tx, visit: Visit, uuid: str) -> None:
    inbox.mark_read(tx, visit.caller, uuid)


@section.form("/inbox/{uuid}/archive")
def archive(tx: Tx, visit: Visit, uuid: str) -> None:
    inbox.archive(tx, visit.caller, uuid)


def _subject_url(notification: Notification) -> str | None:
    """The URL of a notification's subject, or None if an application defined its entity type."""
    if notification.entity_type in (*STATUSES, "turn", "binding"):
        return url(f"{notification.entity_type}s", notification.entity_uuid)
    return _LISTS.get(notification.entity_type)
