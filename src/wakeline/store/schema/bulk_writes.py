"""The table of unfinished bulk writes."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, key, metadata, number, primary, string

# A write that is too large for one transaction, and its progress. See `store.slices`.
bulk_writes = Table(
    "bulk_writes",
    metadata,
    primary(),
    key("workspace_id"),
    string("kind"),
    document("subject", null=False),
    number("stage"),
    key("after"),
    Index("bulk_writes_by_workspace", "workspace_id", "id"),
)
