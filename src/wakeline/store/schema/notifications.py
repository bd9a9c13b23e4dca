"""The tables of notifications and inboxes."""

from sqlalchemy import Table

from wakeline.store.schema.base import (
    document,
    index_until,
    index_where_set,
    key,
    metadata,
    number,
    primary,
    string,
    translatable,
)

notifications = Table(
    "notifications",
    metadata,
    primary(),
    key("workspace_id"),
    string("recipient_type"),
    key("recipient_id"),
    key("project_id", null=True),
    string("project_name", null=True),
    string("entity_type"),
    key("entity_id"),
    string("entity_title"),
    string("action"),
    translatable("message"),
    string("actor_type"),
    key("actor_id", null=True),
    string("actor_name"),
    number("created_at"),
    key("session_id", null=True),  # An agent's session about the entity.
    key("turn_id", null=True),
    number("read_at", null=True),
    number("archived_at", null=True),  # Archiving also sets `read_at`.
    key("comment_id", null=True),
    number("forward_at", null=True),  # Set until it is queued for the recipient's direct chat.
    index_where_set("notifications_to_forward", "forward_at"),
    index_until("inbox", "archived_at", "recipient_id", "id"),
    index_until("inbox_by_project", "archived_at", "recipient_id", "project_id", "id"),
    index_until("unread", "read_at", "recipient_id", "id"),
    index_until("unread_by_project", "read_at", "recipient_id", "project_id", "id"),
    index_where_set("notifications_by_session", "session_id", "id", when="session_id"),
    index_where_set("waking_notifications", "entity_id", "turn_id"),
)

inboxes = Table(
    "inboxes",
    metadata,
    primary("recipient_id"),
    key("workspace_id"),
    number("unread"),
    document("muted", null=False),
)
