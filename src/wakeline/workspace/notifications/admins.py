"""Notifies a workspace's admins of a problem that needs their attention."""

from wakeline.store.transaction import Tx
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.notifications.kinds import AdminAction
from wakeline.workspace.notifications.notify import NotificationRequest, Subject, notify
from wakeline.workspace.notifications.parties import SYSTEM


def notify_admins(tx: Tx, action: AdminAction, *, entity_type: str, entity_id: str, title: str, message: str) -> None:
    notify(
        tx,
        NotificationRequest(action, Subject(entity_type, entity_id, title), SYSTEM, message),
        admin_ids(tx, tx.workspace_id),
    )
