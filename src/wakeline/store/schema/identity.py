"""The tables of the installation, workspaces, users, agents and credentials."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import counter, document, flag, index_where_set, key, metadata, number, primary, string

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
    string("timezone", null=True),
    document("budget"),  # For all that the person asks of any agent.
    # Digests of the email that an admin or the identity provider gave, and of the one that a removed user had last.
    string("given_email", null=True),
    string("last_email", null=True),
    Index("users_by_workspace", "workspace_id", "id"),
    index_where_set("users_by_email", "email"),
)

# A user's account at a provider.
linked_accounts = Table(
    "linked_accounts",
    metadata,
    primary(),
    key("workspace_id"),
    key("user_id"),
    string("adapter"),
    string("namespace"),  # As for channels: the config id, or empty if the provider's ids are global.
    string("native_id"),
    string("name", null=True),
    string("timezone", null=True),  # What the provider reported with the code.
    string("linked_by", null=True),  # The admin who made the link, if the user did not.
    number("confirm_by", null=True),  # Set until the user confirms the link. Meanwhile it has no effect.
    key("binding_id"),  # With `channel_id`, the direct chat with the account.
    key("channel_id", null=True),
    flag("notify"),  # Whether the user has chosen that chat.
    number("created_at"),
    Index("linked_accounts_by_workspace", "workspace_id", "id"),
)

sso_links = Table(
    "sso_links",
    metadata,
    primary(),  # Derived from the issuer and the subject.
    key("workspace_id"),
    key("user_id"),
    string("issuer"),
    Index("sso_links_by_user", "user_id"),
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
