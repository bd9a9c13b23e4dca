"""Notifications as they are stored, shown and streamed."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from wakeline.common.clock import iso
from wakeline.store.dialects import among
from wakeline.store.schema.notifications import inboxes
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader


class Notification(Struct, rename="camel"):
    uuid: str
    project_uuid: str | None
    project_name: str | None
    recipient_type: str
    recipient_uuid: str
    entity_type: str
    entity_uuid: str
    entity_title: str
    action: str
    message: str
    actor_type: str
    actor_uuid: str | None
    actor_name: str
    created_at: str
    read_at: str | None
    archived_at: str | None


class NotificationRow(Struct):
    id: str
    workspace_id: str
    recipient_type: str
    recipient_id: str
    project_id: str | None
    project_name: str | None
    entity_type: str
    entity_id: str
    entity_title: str
    action: str
    message: str
    actor_type: str
    actor_id: str | None
    actor_name: str
    created_at: int
    session_id: str | None = None
    turn_id: str | None = None
    read_at: int | None = None
    archived_at: int | None = None
    comment_id: str | None = None
    forward_at: int | None = None

    def shown(self) -> Notification:
        return Notification(
            uuid=self.id,
            project_uuid=self.project_id,
            project_name=self.project_name,
            recipient_type=self.recipient_type,
            recipient_uuid=self.recipient_id,
            entity_type=self.entity_type,
            entity_uuid=self.entity_id,
            entity_title=self.entity_title,
            action=self.action,
            message=self.message,
            actor_type=self.actor_type,
            actor_uuid=self.actor_id,
            actor_name=self.actor_name,
            created_at=iso(self.created_at),
            read_at=iso(self.read_at),
            archived_at=iso(self.archived_at),
        )


class Inbox(Struct):
    recipient_id: str
    workspace_id: str
    unread: int = 0
    muted: list[str] = []


class NotificationFrame(Struct, rename="camel", tag_field="type", tag="new_notification", omit_defaults=True):
    notification_uuid: str
    unread_count: int
    action: str
    actor_name: str
    entity_title: str
    entity_type: str
    entity_uuid: str
    project_uuid: str | None
    turn_uuid: str | None = None
    wake_context: dict[str, Any] | None = None


class CountUpdate(Struct, rename="camel", tag_field="type", tag="count_update"):
    unread_count: int


_INBOXES = Prepared(select_as(Inbox, inboxes).where(among(inboxes.c.recipient_id, "ids")), Inbox)


def read_inboxes(reader: Reader, workspace_id: str, recipient_ids: Iterable[str]) -> dict[str, Inbox]:
    """Returns each recipient's inbox. A recipient who was never notified gets an empty one."""
    found = {recipient_id: Inbox(recipient_id, workspace_id) for recipient_id in recipient_ids}
    return found | {inbox.recipient_id: inbox for inbox in reader.all(_INBOXES, ids=list(found))}


def wake_context(notification: dict[str, Any]) -> dict[str, Any]:
    """The `wakeContext` of the turn that `notification` caused."""
    return {"version": 1, "notificationUuid": notification["uuid"], "notification": notification}
