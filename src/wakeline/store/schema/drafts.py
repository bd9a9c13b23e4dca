"""The table of drafts that are showing at a provider. Their text is never stored."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import flag, index_where_set, key, metadata, number, primary, string

drafts = Table(
    "drafts",
    metadata,
    primary(),
    key("workspace_id"),
    key("binding_id"),
    key("channel_id"),
    string("thread_id", null=True),
    string("reply_to_id", null=True),
    string("recipient_id", null=True),
    key("turn_id", null=True),  # NULL once the attempt has ended or has withdrawn this draft.
    string("admission_id"),
    number("created_at"),
    number("due_at"),  # When the cleanup job next looks at it.
    flag("held"),  # Whether an instance may still be updating it.
    flag("adoptable"),  # Whether the reply may still take its place.
    string("handle_json", null=True),  # NULL until the provider has answered the first call.
    key("outbox_id", null=True),  # The reply that it waits for.
    number("tries"),  # Tries at clearing it.
    index_where_set("open_drafts", "turn_id"),
    Index("drafts_by_channel", "channel_id"),
    Index("drafts_by_due_time", "due_at"),
)
