from sqlalchemy import Index, Table

from wakeline.store.schema.base import counter, index_where_set, key, metadata, number, primary, words

installation = Table("installation", metadata, primary("name"), words("value"))

workspaces = Table(
    "workspaces",
    metadata,
    primary(),
    words("name"),
    number("created_at"),
    counter("event_seq"),
    counter("event_floor"),  # The log holds every event after this one.
    counter("id_stamp"),
    counter("config_version"),
)

users = Table(
    "users",
    metadata,
    primary(),
    key("workspace_id"),
    words("name"),
    key("email", null=True),
    words("role"),
    words("password_hash", null=True),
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
    words("name"),
    number("created_at"),
    counter("pending_turns"),
    number("removed_at", null=True),
    Index("agents_by_uid", "workspace_id", "uid", unique=True),
)

credentials = Table(
    "credentials",
    metadata,
    primary(),
    key("workspace_id"),
    words("kind"),  # key, session, link
    key("digest"),
    words("owner_type"),
    key("owner_id"),
    words("label"),
    words("hint"),  # The last characters, by which a person recognises a key.
    number("created_at"),
    number("expires_at", null=True),
    number("revoked_at", null=True),
    words("issued_by", null=True),  # The admin who made a sign-in link or an invitation.
    Index("credentials_by_digest", "digest", unique=True),
    Index("credentials_by_workspace", "workspace_id", "id"),
    Index("credentials_by_owner", "owner_id"),
)
