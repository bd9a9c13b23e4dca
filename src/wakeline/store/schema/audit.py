"""The table of the audit log."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, key, metadata, number, primary, string

# Names are copied into the row, since a record outlives what it is about.
audit_records = Table(
    "audit_records",
    metadata,
    primary(),
    key("workspace_id"),
    number("created_at"),
    key("area"),  # The part of `action` before its dot.
    string("action"),
    string("actor_type"),
    key("actor_id"),
    string("actor_name"),
    string("via"),
    string("credential_id", null=True),
    key("subject_id"),
    string("subject_name"),
    document("details", null=False),
    Index("audit_by_workspace", "workspace_id", "id"),
    Index("audit_by_area", "workspace_id", "area", "id"),
    Index("audit_by_actor", "workspace_id", "actor_id", "id"),
    Index("audit_by_subject", "workspace_id", "subject_id", "id"),
)
