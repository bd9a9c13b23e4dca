"""The table of console forms that have been carried out."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, key, metadata, number, primary

# A form that was carried out, and how it was answered. See `server.console.submissions`.
submissions = Table(
    "submissions",
    metadata,
    primary(),
    key("workspace_id"),
    number("created_at"),
    document("answer", null=False),
    Index("submissions_by_age", "workspace_id", "created_at"),
)
