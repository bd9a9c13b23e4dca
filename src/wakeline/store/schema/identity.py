"""The tables of the installation, workspaces, users, agents and credentials."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import counter, document, index_where_set, key, metadata, number, primary, string

installation = Table("installation", metadata, primary("name"), string("value"))

workspaces = Table(
    "workspaces",
    metadata,
    primary(),
    string("name"),
    number("created_at"),
    counter("event_seq"),
    counter("event_floor"),  # The log still holds all events after this sequence number.
    counter("id_stamp"),
    counter("config_version"),
    string("timezone", null=True),  # If unset, the machine's zone applies.
)

users = Table(
    "users",
    metadata,
    primary(),
    key("workspace_id"),
    string("name"),
    key("email", null=True),
    string("role"),
    string("password_hash", null=True),
    number("created_at"),
    number("disabled_at", null=True),
    Index("users_by_workspace", "workspace_id", "id"),
    index_where_set("users_by_email", "email"),
)

agents = Table(
    "agents",
    metadata,
    primary(),
    key("workspace_id"),
    key("uid"),
    string("name"),
    number("created_at"),
    counter("pending_turns"),
    number("removed_at", null=True),
    document("budget"),
    document("may_delegate_to"),  # Uids.
    Index("agents_by_uid", "workspace_id", "uid", unique=True),
)

credentials = Table(
    "credentials",
    metadata,
    primary(),
    key("workspace_id"),
    string("kind"),  # key, session, link, invite, setup
    key("digest"),
    string("owner_type"),
    key("owner_id"),
    string("label"),
    string("hint"),  # The last characters, by which a person recognises a key.
    number("created_at"),
    number("expires_at", null=True),
    number("revoked_at", null=True),
    string("issued_by", null=True),  # The admin who made a sign-in link or an invitation.
    Index("credentials_by_digest", "digest", unique=True),
    Index("credentials_by_workspace", "workspace_id", "id"),
    Index("credentials_by_owner", "owner_id"),
)
