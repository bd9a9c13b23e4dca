"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "adapter_state",
        sa.Column("config_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("config_id", "name"),
    )
    op.create_table(
        "agents",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("uid", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("pending_turns", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("removed_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("agents_by_uid", "agents", ["workspace_id", "uid"], unique=True)
    op.create_table(
        "bindings",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("config_id", Key, nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("filter_error", sa.Text(), nullable=True),
        sa.Column("pairing_digest", sa.Text(), nullable=True),
        sa.Column("pairing_until", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("bindings_by_name", "bindings", ["agent_id", "name"], unique=True)
    op.create_index("bindings_by_workspace", "bindings", ["workspace_id", "id"], unique=False)
    op.create_table(
        "callback_deliveries",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("callback_deliveries_by_age", "callback_deliveries", ["workspace_id", "created_at"], unique=False)
    op.create_table(
        "callbacks",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=True),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("reply_to_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("digest", Key, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("last_called_at", sa.BigInteger(), nullable=True),
        sa.Column("calls_that_second", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("callbacks_by_digest", "callbacks", ["digest"], unique=True)
    op.create_index("callbacks_by_session", "callbacks", ["session_id", "status"], unique=False)
    op.create_index("callbacks_by_workspace", "callbacks", ["workspace_id", "id"], unique=False)
    op.create_index(
        "due_callbacks",
        "callbacks",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "ended_callbacks",
        "callbacks",
        ["workspace_id", "ended_at"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NOT NULL"),
    )
    op.create_table(
        "cards",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("turn_id", Key, nullable=True),
        sa.Column("outbox_id", Key, nullable=False),
        sa.Column("channel_id", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("open_in", Key, nullable=True),
        sa.Column("awaited_until", sa.BigInteger(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("answered_by", sa.Text(), nullable=True),
        sa.Column("answered_by_name", sa.Text(), nullable=True),
        sa.Column("unread_by", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "awaited_cards",
        "cards",
        ["awaited_until"],
        unique=False,
        sqlite_where=sa.text("awaited_until IS NOT NULL"),
        postgresql_where=sa.text("awaited_until IS NOT NULL"),
    )
    op.create_index(
        "open_cards",
        "cards",
        ["open_in"],
        unique=False,
        sqlite_where=sa.text("open_in IS NOT NULL"),
        postgresql_where=sa.text("open_in IS NOT NULL"),
    )
    op.create_index(
        "unread_answers",
        "cards",
        ["unread_by"],
        unique=False,
        sqlite_where=sa.text("unread_by IS NOT NULL"),
        postgresql_where=sa.text("unread_by IS NOT NULL"),
    )
    op.create_table(
        "channels",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("adapter", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("native_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reply_mode", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("topic", sa.Text(), nullable=True),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("route", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("channels_by_workspace", "channels", ["workspace_id", "id"], unique=False)
    op.create_table(
        "comments",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("target_type", Key, nullable=False),
        sa.Column("target_id", Key, nullable=False),
        sa.Column("author_id", Key, nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("comments_by_target", "comments", ["workspace_id", "target_id", "target_type", "id"], unique=False)
    op.create_table(
        "configs",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("adapter", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("made_by", Key, nullable=True),
        sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("refused", sa.Text(), nullable=True),
        sa.Column("health", sa.Text(), nullable=True),
        sa.Column("holder", Key, nullable=True),
        sa.Column("held_until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("configs_by_workspace", "configs", ["workspace_id"], unique=False)
    op.create_table(
        "connections",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("client_type", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("cwd", sa.Text(), nullable=False),
        sa.Column("cwd_names", sa.Text(), nullable=False),
        sa.Column("connected_at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("open_since", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("connections_by_workspace", "connections", ["workspace_id", "seen_at"], unique=False)
    op.create_index(
        "open_connections",
        "connections",
        ["agent_id", "open_since"],
        unique=False,
        sqlite_where=sa.text("open_since IS NOT NULL"),
        postgresql_where=sa.text("open_since IS NOT NULL"),
    )
    op.create_table(
        "credentials",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("owner_type", sa.Text(), nullable=False),
        sa.Column("owner_id", Key, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("credentials_by_digest", "credentials", ["digest"], unique=True)
    op.create_index("credentials_by_owner", "credentials", ["owner_id"], unique=False)
    op.create_index("credentials_by_workspace", "credentials", ["workspace_id", "id"], unique=False)
    op.create_table(
        "entries",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("channel_id", Key, nullable=False),
        sa.Column("address", Key, nullable=False),
        sa.Column("native_id", sa.Text(), nullable=False),
        sa.Column("thread_id", Key, nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=True),
        sa.Column("author_name", sa.Text(), nullable=True),
        sa.Column("author_bot", sa.Boolean(), nullable=False),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.Column("attachments", sa.Text(), nullable=True),
        sa.Column("provider_time", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("edited_at", sa.BigInteger(), nullable=True),
        sa.Column("removed_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("entries_by_address", "entries", ["address"], unique=True)
    op.create_index("entries_by_channel", "entries", ["channel_id", "id"], unique=False)
    op.create_index(
        "entries_by_thread",
        "entries",
        ["channel_id", "thread_id", "id"],
        unique=False,
        sqlite_where=sa.text("thread_id IS NOT NULL"),
        postgresql_where=sa.text("thread_id IS NOT NULL"),
    )
    op.create_index(
        "tombstones_by_age",
        "entries",
        ["workspace_id", "removed_at"],
        unique=False,
        sqlite_where=sa.text("removed_at IS NOT NULL"),
        postgresql_where=sa.text("removed_at IS NOT NULL"),
    )
    op.create_table(
        "events",
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("audience", Key, nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "files",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("channel_id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "holds",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("sender_id", Key, nullable=False),
        sa.Column("receipt_id", Key, nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("wake", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("holds_by_sender", "holds", ["sender_id", "id"], unique=False)
    op.create_table(
        "inboxes",
        sa.Column("recipient_id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("unread", sa.BigInteger(), nullable=False),
        sa.Column("muted", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("recipient_id"),
    )
    op.create_table(
        "installation",
        sa.Column("name", Key, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "item_counts",
        sa.Column("project_id", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project_id", "kind", "status"),
    )
    op.create_table(
        "items",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("creator_id", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("assignee_id", Key, nullable=True),
        sa.Column("owed_by", Key, nullable=True),
        sa.Column("proposal_id", Key, nullable=True),
        sa.Column("drafts", sa.Text(), nullable=True),
        sa.Column("review_note", sa.Text(), nullable=True),
        sa.Column("comment_count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("items_by_project", "items", ["project_id", "kind", "id"], unique=False)
    op.create_index("items_by_status", "items", ["project_id", "kind", "status", "id"], unique=False)
    op.create_index(
        "items_owed",
        "items",
        ["owed_by", "id"],
        unique=False,
        sqlite_where=sa.text("owed_by IS NOT NULL"),
        postgresql_where=sa.text("owed_by IS NOT NULL"),
    )
    op.create_table(
        "lost_leases",
        sa.Column("connection_id", Key, nullable=False),
        sa.Column("admission_id", Key, nullable=False),
        sa.Column("turn_id", Key, nullable=False),
        sa.Column("lost_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("connection_id", "turn_id"),
    )
    op.create_table(
        "notifications",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("recipient_type", sa.Text(), nullable=False),
        sa.Column("recipient_id", Key, nullable=False),
        sa.Column("project_id", Key, nullable=True),
        sa.Column("project_name", sa.Text(), nullable=True),
        sa.Column("entity_type", sa.Text(), nullable=False),
        sa.Column("entity_id", Key, nullable=False),
        sa.Column("entity_title", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("actor_type", sa.Text(), nullable=False),
        sa.Column("actor_id", Key, nullable=True),
        sa.Column("actor_name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("session_id", Key, nullable=True),
        sa.Column("turn_id", Key, nullable=True),
        sa.Column("read_at", sa.BigInteger(), nullable=True),
        sa.Column("archived_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "inbox",
        "notifications",
        ["recipient_id", "id"],
        unique=False,
        sqlite_where=sa.text("archived_at IS NULL"),
        postgresql_where=sa.text("archived_at IS NULL"),
    )
    op.create_index(
        "inbox_by_project",
        "notifications",
        ["recipient_id", "project_id", "id"],
        unique=False,
        sqlite_where=sa.text("archived_at IS NULL"),
        postgresql_where=sa.text("archived_at IS NULL"),
    )
    op.create_index(
        "notifications_by_session",
        "notifications",
        ["session_id", "id"],
        unique=False,
        sqlite_where=sa.text("session_id IS NOT NULL"),
        postgresql_where=sa.text("session_id IS NOT NULL"),
    )
    op.create_index(
        "unread",
        "notifications",
        ["recipient_id", "id"],
        unique=False,
        sqlite_where=sa.text("read_at IS NULL"),
        postgresql_where=sa.text("read_at IS NULL"),
    )
    op.create_index(
        "unread_by_project",
        "notifications",
        ["recipient_id", "project_id", "id"],
        unique=False,
        sqlite_where=sa.text("read_at IS NULL"),
        postgresql_where=sa.text("read_at IS NULL"),
    )
    op.create_index(
        "waking_notifications",
        "notifications",
        ["entity_id", "turn_id"],
        unique=False,
        sqlite_where=sa.text("turn_id IS NOT NULL"),
        postgresql_where=sa.text("turn_id IS NOT NULL"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("turn_id", Key, nullable=True),
        sa.Column("channel_id", Key, nullable=False),
        sa.Column("operation", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("reply_to_id", sa.Text(), nullable=True),
        sa.Column("own_thread", sa.Boolean(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("queue", Key, nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("tries", sa.BigInteger(), nullable=False),
        sa.Column("in_doubt", sa.Boolean(), nullable=False),
        sa.Column("first_tried_at", sa.BigInteger(), nullable=True),
        sa.Column("sent_ids", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("outbox_by_status", "outbox", ["workspace_id", "status", "id"], unique=False)
    op.create_index(
        "outbox_by_turn",
        "outbox",
        ["turn_id"],
        unique=False,
        sqlite_where=sa.text("turn_id IS NOT NULL"),
        postgresql_where=sa.text("turn_id IS NOT NULL"),
    )
    op.create_index("outbox_by_workspace", "outbox", ["workspace_id", "id"], unique=False)
    op.create_index(
        "outbox_due",
        "outbox",
        ["binding_id", "due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "outbox_queues",
        "outbox",
        ["queue", "id"],
        unique=False,
        sqlite_where=sa.text("queue IS NOT NULL"),
        postgresql_where=sa.text("queue IS NOT NULL"),
    )
    op.create_table(
        "progress",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("turn_id", Key, nullable=True),
        sa.Column("edit_id", Key, nullable=True),
        sa.Column("wanted", sa.Text(), nullable=False),
        sa.Column("shown", sa.Text(), nullable=False),
        sa.Column("shown_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "due_progress",
        "progress",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "progress_by_turn",
        "progress",
        ["turn_id"],
        unique=False,
        sqlite_where=sa.text("turn_id IS NOT NULL"),
        postgresql_where=sa.text("turn_id IS NOT NULL"),
    )
    op.create_table(
        "projects",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("creator_id", Key, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("projects_by_workspace", "projects", ["workspace_id", "id"], unique=False)
    op.create_table(
        "reactions",
        sa.Column("entry_id", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("actor_id", Key, nullable=False),
        sa.PrimaryKeyConstraint("entry_id", "key", "actor_id"),
    )
    op.create_table(
        "receipts",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=False),
        sa.Column("dedupe_key", Key, nullable=True),
        sa.Column("source_event_id", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=True),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("entry", sa.Text(), nullable=True),
        sa.Column("sender", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("turn_id", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "keyless_receipts",
        "receipts",
        ["binding_id", "id"],
        unique=False,
        sqlite_where=sa.text("dedupe_key IS NULL"),
        postgresql_where=sa.text("dedupe_key IS NULL"),
    )
    op.create_index("receipts_by_binding", "receipts", ["binding_id", "id"], unique=False)
    op.create_index(
        "receipts_by_dedupe_key",
        "receipts",
        ["dedupe_key"],
        unique=True,
        sqlite_where=sa.text("dedupe_key IS NOT NULL"),
        postgresql_where=sa.text("dedupe_key IS NOT NULL"),
    )
    op.create_index("receipts_by_status", "receipts", ["workspace_id", "status", "id"], unique=False)
    op.create_index("receipts_by_workspace", "receipts", ["workspace_id", "id"], unique=False)
    op.create_table(
        "schedules",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=True),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("reply_to_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("every_ms", sa.BigInteger(), nullable=True),
        sa.Column("cron", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("fires", sa.BigInteger(), nullable=False),
        sa.Column("last_fired_at", sa.BigInteger(), nullable=True),
        sa.Column("last_turn_id", Key, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "due_schedules",
        "schedules",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "ended_schedules",
        "schedules",
        ["workspace_id", "ended_at"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NOT NULL"),
    )
    op.create_index("schedules_by_session", "schedules", ["session_id", "status"], unique=False)
    op.create_index("schedules_by_workspace", "schedules", ["workspace_id", "id"], unique=False)
    op.create_table(
        "senders",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=False),
        sa.Column("native_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("status", Key, nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("senders_by_binding", "senders", ["binding_id", "status"], unique=False)
    op.create_index("senders_by_workspace", "senders", ["workspace_id", "status", "id"], unique=False)
    op.create_table(
        "sessions",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=True),
        sa.Column("channel_id", Key, nullable=True),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("subject_type", sa.Text(), nullable=True),
        sa.Column("subject_id", Key, nullable=True),
        sa.Column("deliver_to", sa.Text(), nullable=True),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("pending", sa.BigInteger(), nullable=False),
        sa.Column("running_turn_id", Key, nullable=True),
        sa.Column("next_turn_id", Key, nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("announce_at", sa.BigInteger(), nullable=True),
        sa.Column("settle_until", sa.BigInteger(), nullable=False),
        sa.Column("quiet_until", sa.BigInteger(), nullable=False),
        sa.Column("connection_id", Key, nullable=True),
        sa.Column("backend_session_id", sa.Text(), nullable=True),
        sa.Column("cwd", sa.Text(), nullable=True),
        sa.Column("context_from", Key, nullable=True),
        sa.Column("seen_through", Key, nullable=True),
        sa.Column("backend_through", Key, nullable=True),
        sa.Column("bot_streak", sa.BigInteger(), nullable=False),
        sa.Column("bot_woke_at", sa.BigInteger(), nullable=False),
        sa.Column("waiting_since", sa.BigInteger(), nullable=True),
        sa.Column("told", sa.Text(), nullable=True),
        sa.Column("active_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "due_sessions",
        "sessions",
        ["agent_id", "due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "sessions_to_announce",
        "sessions",
        ["announce_at"],
        unique=False,
        sqlite_where=sa.text("announce_at IS NOT NULL"),
        postgresql_where=sa.text("announce_at IS NOT NULL"),
    )
    op.create_index(
        "waiting_sessions",
        "sessions",
        ["agent_id", "waiting_since"],
        unique=False,
        sqlite_where=sa.text("waiting_since IS NOT NULL"),
        postgresql_where=sa.text("waiting_since IS NOT NULL"),
    )
    op.create_table(
        "sightings",
        sa.Column("entry_id", Key, nullable=False),
        sa.Column("binding_id", Key, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("vouched", sa.Boolean(), nullable=False),
        sa.Column("version", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("turn_id", Key, nullable=True),
        sa.PrimaryKeyConstraint("entry_id", "binding_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "threads",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("native_id", sa.Text(), nullable=False),
        sa.Column("redirected", sa.Boolean(), nullable=False),
        sa.Column("written_as", Key, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "turns",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("session_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("entry_id", Key, nullable=True),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("reply_to_id", sa.Text(), nullable=True),
        sa.Column("data", sa.Text(), nullable=True),
        sa.Column("settle_ms", sa.BigInteger(), nullable=False),
        sa.Column("ambient", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("status", Key, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("not_before", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("last_attempt", sa.BigInteger(), nullable=False),
        sa.Column("merged_into", Key, nullable=True),
        sa.Column("connection_id", Key, nullable=True),
        sa.Column("admission_id", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.BigInteger(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("stopping", sa.Boolean(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "finished_turns",
        "turns",
        ["session_id", "finished_at"],
        unique=False,
        sqlite_where=sa.text("finished_at IS NOT NULL"),
        postgresql_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_index(
        "merged_turns",
        "turns",
        ["merged_into"],
        unique=False,
        sqlite_where=sa.text("merged_into IS NOT NULL"),
        postgresql_where=sa.text("merged_into IS NOT NULL"),
    )
    op.create_index(
        "turn_expiries",
        "turns",
        ["expires_at"],
        unique=False,
        sqlite_where=sa.text("expires_at IS NOT NULL"),
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    )
    op.create_index(
        "turn_leases",
        "turns",
        ["lease_until"],
        unique=False,
        sqlite_where=sa.text("lease_until IS NOT NULL"),
        postgresql_where=sa.text("lease_until IS NOT NULL"),
    )
    op.create_index(
        "turn_queues",
        "turns",
        ["session_id", "ambient", "position"],
        unique=False,
        sqlite_where=sa.text("position IS NOT NULL"),
        postgresql_where=sa.text("position IS NOT NULL"),
    )
    op.create_index("turns_by_agent", "turns", ["agent_id", "id"], unique=False)
    op.create_index("turns_by_status", "turns", ["workspace_id", "status", "id"], unique=False)
    op.create_index("turns_by_workspace", "turns", ["workspace_id", "id"], unique=False)
    op.create_table(
        "users",
        sa.Column("id", Key, nullable=False),
        sa.Column("workspace_id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", Key, nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("disabled_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "users_by_email",
        "users",
        ["email"],
        unique=False,
        sqlite_where=sa.text("email IS NOT NULL"),
        postgresql_where=sa.text("email IS NOT NULL"),
    )
    op.create_index("users_by_workspace", "users", ["workspace_id", "id"], unique=False)
    op.create_table(
        "workspaces",
        sa.Column("id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("event_seq", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("event_floor", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("id_stamp", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("config_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
