"""Telling the admins that the gateway needs them."""

from wakeline.identity.users import admin_ids
from wakeline.notifications.kinds import AdminAction
from wakeline.notifications.parties import SYSTEM
from wakeline.notifications.sending import Notice, Subject, notify
from wakeline.store.transaction import Tx


def notify_admins(tx: Tx, action: AdminAction, *, entity_type: str, entity_id: str, title: str, message: str) -> None:
    notify(tx, Notice(action, Subject(entity_type, entity_id, title), SYSTEM, message), admin_ids(tx, tx.workspace_id))
