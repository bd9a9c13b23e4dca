"""The tables of the mirror: channels, entries, reactions, quotations, threads, incidents and read-backs."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, flag, index_where_set, key, metadata, number, primary, string

channels = Table(
    "channels",
    metadata,
    primary(),
    key("workspace_id"),
    string("adapter"),
    string("namespace"),
    string("native_id"),
    string("kind"),
    string("reply_mode"),
    string("name", null=True),
    string("topic", null=True),
    flag("public"),
    document("route"),
    Index("channels_by_workspace", "workspace_id", "id"),
)

entries = Table(
    "entries",
    metadata,
    primary(),
    key("workspace_id"),
    key("channel_id"),
    key("address"),  # Derived from the channel and the native id.
    string("native_id"),
    key("thread_id", null=True),
    string("text"),
    string("author_id", null=True),
    string("author_name", null=True),
    flag("author_bot"),
    string("event", null=True),
    document("payload"),  # {"data": …}, since the data may be a scalar.
    document("attachments"),
    number("provider_time", null=True),
    number("created_at"),
    number("edited_at", null=True),
    number("removed_at", null=True),  # A removed entry stays, without its content, as a tombstone.
    document("content"),  # See `workspace.mirror.content`.
    string("reply_to_id", null=True),
    string("author_timezone", null=True),
    Index("entries_by_address", "address", unique=True),
    Index("entries_by_channel", "channel_id", "id"),
    index_where_set("entries_by_thread", "channel_id", "thread_id", "id", when="thread_id"),
    index_where_set("tombstones_by_age", "workspace_id", "removed_at"),
)

reactions = Table("reactions", metadata, primary("entry_id"), primary("key"), primary("actor_id"))

# The entries that quote or forward the entry at the address `source`, so that its removal can erase their copies.
quotations = Table(
    "quotations", metadata, primary("source"), primary("entry_id"), Index("quotations_by_entry", "entry_id")
)

incidents = Table(
    "incidents",
    metadata,
    primary(),  # Derived from the channel and the incident's key.
    key("workspace_id"),
    key("channel_id"),
    string("thread_id"),
    string("heading"),
    number("updated_at"),
    number("episode"),  # Counts the threads that the key has had.
    string("version", null=True),
    number("provider_time", null=True),
    number("resolved_at", null=True),
    key("resolution_id", null=True),
    Index("incidents_by_thread", "channel_id", "thread_id"),
)

read_backs = Table(
    "read_backs",
    metadata,
    primary(),  # Derived from the binding, the channel and the thread or entry that was fetched.
    key("workspace_id"),
    string("outcome"),
    key("turn_id"),
    number("created_at"),
)

# What one binding did with one entry. Entries are shared, and this table decides which ones an agent may see.
binding_entries = Table(
    "sightings",  # The released name of the table.
    metadata,
    primary("entry_id"),
    primary("binding_id"),
    string("state"),  # One of the states listed in `workspace.mirror.records`.
    flag("vouched"),  # Whether the provider marked the author as trusted.
    key("version"),  # A digest of the text and content that this binding last had.
    key("session_id"),
    key("turn_id", null=True),
    sqlite_with_rowid=False,
)

# The threads in which a binding has written, and the session that each continues.
threads = Table(
    "threads",
    metadata,
    primary(),  # Derived from the binding, the channel and the thread.
    key("workspace_id"),
    key("session_id"),
    string("native_id"),
    flag("redirected"),  # Whether the thread is the `deliver_to` target of a session elsewhere.
    key("written_as"),  # The latest reply's entry id, which shows which binding wrote last.
)
