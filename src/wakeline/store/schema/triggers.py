"""The tables of callbacks, schedules and progress messages."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, index_where_set, key, metadata, number, primary, string

callbacks = Table(
    "callbacks",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    key("session_id"),
    key("binding_id", null=True),  # The callback ends when this binding is deleted.
    document("place", null=False),
    string("thread_id", null=True),
    string("reply_to_id", null=True),
    number("created_at"),
    key("status"),  # active, spent, expired, cancelled
    number("ended_at", null=True),
    key("digest"),
    string("label"),
    string("mode"),
    number("expires_at"),
    number("due_at", null=True),  # `expires_at` while it is active.
    number("calls"),
    number("last_called_at", null=True),
    number("calls_that_second"),
    string("requested_by", null=True),  # The id of the user or sender on whose behalf it was made.
    Index("callbacks_by_digest", "digest", unique=True),
    Index("callbacks_by_session", "session_id", "status"),
    Index("callbacks_by_workspace", "workspace_id", "id"),
    index_where_set("due_callbacks", "due_at"),
    index_where_set("ended_callbacks", "workspace_id", "ended_at"),
)

callback_deliveries = Table(
    "callback_deliveries",
    metadata,
    primary(),  # Derived from the callback and the caller's delivery id.
    key("workspace_id"),
    number("created_at"),
    Index("callback_deliveries_by_age", "workspace_id", "created_at"),
)

schedules = Table(
    "schedules",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    key("session_id"),
    key("binding_id", null=True),
    document("place", null=False),
    string("thread_id", null=True),
    string("reply_to_id", null=True),
    number("created_at"),
    key("status"),  # active, paused, done, cancelled
    number("ended_at", null=True),
    string("created_by"),  # agent, user
    string("prompt"),
    number("every_ms", null=True),
    string("cron", null=True),
    string("timezone"),
    number("slot"),  # The next scheduled time.
    number("due_at", null=True),  # When the job next checks it; NULL unless it is active.
    number("fires"),
    number("last_fired_at", null=True),
    key("last_turn_id", null=True),
    number("wall_slot", null=True),  # `slot` on the wall clock, for a cron or a given time of day.
    string("requested_by", null=True),
    string("check_name", null=True),
    document("check_state"),  # See `pipeline.triggers.check_state`.
    number("check_due_at", null=True),  # While a check is wanted: when to look whether a daemon has dealt with it.
    string("name", null=True),
    index_where_set("due_checks", "check_due_at"),
    Index("schedules_by_session", "session_id", "status"),
    Index("schedules_by_workspace", "workspace_id", "id"),
    index_where_set("due_schedules", "due_at"),
    index_where_set("ended_schedules", "workspace_id", "ended_at"),
)

progress = Table(
    "progress",
    metadata,
    primary(),  # The outbox row that posts the message.
    key("workspace_id"),
    key("session_id"),
    key("turn_id", null=True),  # NULL once the attempt has ended.
    key("edit_id", null=True),
    string("wanted"),
    string("shown"),
    number("shown_at"),
    number("due_at", null=True),
    document("details"),
    index_where_set("progress_by_turn", "turn_id"),
    index_where_set("due_progress", "due_at"),
)
