"""Notifications that a user's own application sends through the API, about its entities or about board items."""

from typing import Annotated, Literal

from pydantic import Field

from wakeline.store.transaction import Tx
from wakeline.workspace.board.briefing import briefing
from wakeline.workspace.board.inputs import AnyCase, Id, Input, Remark, Title
from wakeline.workspace.board.records import find_item, load_project
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.kinds import WAKING
from wakeline.workspace.notifications.notify import NotificationRequest, Subject, notify
from wakeline.workspace.notifications.parties import Party, get_party
from wakeline.workspace.notifications.records import Notification

_Word = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,63}$"), AnyCase]


class NewNotification(Input):
    recipient_type: Annotated[Literal["agent", "user"], AnyCase]
    recipient_uuid: Id
    action: _Word = Field(description="One of Wakeline's kinds, which preferences can switch off, or any other word")
    entity_type: _Word
    entity_uuid: Id
    entity_title: Title
    message: Remark = Field(max_length=16_000)
    project_uuid: Id | None = None
    project_name: Title | None = None
    actor_name: Title | None = Field(None, description="By default the name of the key's owner")
    wake: bool | None = Field(None, description="Whether it wakes an agent. By default, as `action` would on the board")


def send_notification(tx: Tx, caller: Caller, new: NewNotification) -> Notification | None:
    """Sends a notification and returns it, or None if the recipient has muted its kind."""
    caller.require_admin()
    recipient = get_party(tx, tx.workspace_id, new.recipient_type, new.recipient_uuid)
    subject = Subject(new.entity_type, new.entity_uuid, new.entity_title, new.project_uuid, new.project_name)
    context = f"{new.entity_type} {new.entity_uuid}: {new.entity_title}"
    if item := find_item(tx, tx.workspace_id, new.entity_type, new.entity_uuid):
        project = load_project(tx, tx.workspace_id, item.project_id)
        subject = Subject(item.kind, item.id, new.entity_title, project.id, project.name)
        context = briefing(tx, item, project.name)
    wakes = new.action in WAKING if new.wake is None else new.wake
    # The actor is the application, not the admin whose key it uses, so that admin can be a recipient too.
    actor = Party("system", None, new.actor_name or caller.name)
    request = NotificationRequest(new.action, subject, actor, new.message, (lambda: context) if wakes else None)
    sent = notify(tx, request, [recipient.uuid]).notifications
    return sent[0].shown() if sent else None
