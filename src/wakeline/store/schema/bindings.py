"""The tables of configs, bindings, senders, held messages and receipts."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import (
    counter,
    document,
    index_until,
    index_where_set,
    key,
    metadata,
    number,
    primary,
    string,
    translatable,
)

# One provider account. Its id is both `config_ref` and the doors' `instance_id`.
configs = Table(
    "configs",
    metadata,
    primary(),
    key("workspace_id"),
    string("adapter"),
    string("sealed"),
    key("made_by", null=True),  # The binding that created it.
    counter("revision"),
    translatable("refused", null=True),  # Why the provider refused its credentials.
    document("health"),
    key("holder", null=True),  # The instance that holds the lease on its provider connection.
    number("held_until", null=True),
    Index("configs_by_workspace", "workspace_id"),
)

adapter_state = Table("adapter_state", metadata, primary("config_id"), primary("name"), document("value"))

adapter_secrets = Table(
    "adapter_secrets",
    metadata,
    primary(),  # Derived from the config, the entry and the secret's name.
    key("workspace_id"),
    key("config_id"),
    key("entry_address", null=True),  # Set if the secret is erased with an entry.
    string("sealed"),
    number("saved_at"),
    Index("adapter_secrets_by_config", "config_id"),
    index_where_set("adapter_secrets_by_entry", "entry_address"),
)

# Provider events that were acknowledged, and that need more work.
deferred_events = Table(
    "deferred_events",
    metadata,
    primary(),
    key("workspace_id"),
    key("config_id"),
    key("queue"),  # Events with the same value are resolved in id order.
    key("kind"),
    document("payload", null=False),
    number("created_at"),
    number("due_at"),
    number("tries"),
    Index("deferred_events_by_queue", "queue", "id"),
)

bindings = Table(
    "bindings",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    key("name"),
    key("config_id"),
    document("rules", null=False),
    translatable("filter_error", null=True),
    string("pairing_digest", null=True),
    number("pairing_until", null=True),
    number("created_at"),
    Index("bindings_by_name", "agent_id", "name", unique=True),
    Index("bindings_by_workspace", "workspace_id", "id"),
)

senders = Table(
    "senders",
    metadata,
    primary(),  # Derived from the binding and the native id.
    key("workspace_id"),
    key("binding_id"),
    string("native_id"),
    string("name", null=True),
    key("status"),  # held, approved, blocked
    number("updated_at"),
    Index("senders_by_binding", "binding_id", "status"),
    Index("senders_by_workspace", "workspace_id", "status", "id"),
)

# Wakes that are held until an admin approves their sender.
holds = Table(
    "holds",
    metadata,
    primary(),
    key("workspace_id"),
    key("sender_id"),
    key("receipt_id"),
    document("place", null=False),
    document("wake", null=False),
    Index("holds_by_sender", "sender_id", "id"),
)


# What became of each fact at each binding, without its text. It serves the trace and deduplication.
receipts = Table(
    "receipts",
    metadata,
    primary(),
    key("workspace_id"),
    key("binding_id"),
    key("dedupe_key", null=True),  # NULL if the fact changed nothing. Few such rows are kept.
    string("source_event_id", null=True),
    string("kind", null=True),
    string("channel", null=True),
    string("entry", null=True),
    string("sender", null=True),
    string("status"),
    translatable("reason", null=True),
    key("turn_id", null=True),
    number("created_at"),
    index_where_set("receipts_by_dedupe_key", "dedupe_key", unique=True),
    Index("receipts_by_workspace", "workspace_id", "id"),
    Index("receipts_by_status", "workspace_id", "status", "id"),
    Index("receipts_by_binding", "binding_id", "id"),
    Index("receipts_by_binding_and_status", "binding_id", "status", "id"),
    index_until("keyless_receipts", "dedupe_key", "binding_id", "id"),
)
