"""The tables of daemon connections, agent health, sessions and turns."""

from sqlalchemy import Boolean, Column, Double, Index, Table, false

from wakeline.store.schema.base import (
    counter,
    document,
    flag,
    index_where_set,
    key,
    metadata,
    number,
    primary,
    string,
    translatable,
)
from wakeline.store.types import StorableText

connections = Table(
    "connections",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    string("client_type"),
    string("host"),
    string("cwd"),
    document("cwd_names", null=False),
    document("repositories"),  # Those that its directories are clones of.
    number("connected_at"),  # Tells a connection's latest stream from its older ones.
    number("seen_at"),
    number("open_since", null=True),  # NULL once its latest stream has closed.
    number("silent_at", null=True),  # When it stops counting as live, unless a heartbeat comes first.
    document("pause"),  # `{detail, since}` while the daemon has paused itself.
    Column("people_only", Boolean, nullable=False, server_default=false()),  # Machines' hourly share is used up.
    counter("overtakes"),  # People's turns that it has claimed in a row, if the gateway has to order its claims.
    index_where_set("open_connections", "agent_id", "open_since"),
    index_where_set("silent_connections", "silent_at"),
    Index("connections_by_workspace", "workspace_id", "seen_at"),
)

# One row for each agent whose turns are paused, or have failed since its last success.
agent_health = Table(
    "agent_health",
    metadata,
    primary(),  # The agent's id.
    key("workspace_id"),
    document("failures", null=False),
    string("pause_reason", null=True),
    string("pause_detail", null=True),
    number("paused_at", null=True),
    number("probes"),
    number("probe_at", null=True),
    flag("probe_allowed"),
    number("probed_at"),
    index_where_set("agents_to_probe", "probe_at"),
)

# Expired leases, so that a daemon that reconnects can be told which turns to stop.
lost_leases = Table(
    "lost_leases", metadata, primary("connection_id"), key("admission_id"), primary("turn_id"), number("lost_at")
)

sessions = Table(
    "sessions",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    key("binding_id", null=True),
    key("channel_id", null=True),
    string("thread_id", null=True),
    string("subject_type", null=True),
    key("subject_id", null=True),
    document("deliver_to"),
    number("last_seq"),
    number("pending"),
    key("running_turn_id", null=True),
    key("next_turn_id", null=True),
    number("due_at", null=True),  # When the next turn can be claimed; NULL while none waits or one runs.
    number("announce_at", null=True),  # When to push the wake to a connected daemon.
    number("settle_until"),
    number("quiet_until"),
    key("connection_id", null=True),
    string("backend_session_id", null=True),
    Column("backend_cost_usd", Double),
    string("timezone", null=True),
    string("cwd", null=True),
    document("controls"),  # The mode, model and grants that approvers have set.
    key("context_from", null=True),
    key("seen_through", null=True),
    key("backend_through", null=True),
    number("bot_streak"),
    number("bot_woke_at"),
    number("waiting_since", null=True),
    string("told", null=True),
    string("notice_id", null=True),
    number("notice_ends_at", null=True),
    number("active_at"),
    counter("people_waiting"),  # How many of the pending turns are people's.
    key("lane", null=True),  # The lane in which the next turn waits; NULL whenever `due_at` is.
    document("pace"),
    index_where_set("session_lanes", "agent_id", "lane", "due_at", when="lane"),
    index_where_set("due_sessions", "agent_id", "due_at"),
    index_where_set("sessions_to_announce", "announce_at"),
    index_where_set("notices_to_remove", "notice_ends_at"),
    index_where_set("waiting_sessions", "agent_id", "waiting_since"),
)

turns = Table(
    "turns",
    metadata,
    primary(),
    key("workspace_id"),
    key("agent_id"),
    key("session_id"),
    number("seq"),
    string("type"),
    key("entry_id", null=True),
    string("thread_id", null=True),
    string("reply_to_id", null=True),
    document("data"),
    number("settle_ms"),
    flag("ambient"),
    number("created_at"),
    key("status"),
    number("position", null=True),  # Its place in the session's queue; NULL unless pending.
    number("not_before"),
    number("expires_at", null=True),
    number("attempt"),
    number("last_attempt"),
    key("merged_into", null=True),
    key("connection_id", null=True),
    string("admission_id", null=True),
    number("lease_until", null=True),  # NULL unless running.
    number("started_at", null=True),
    flag("stopping"),
    Column("needs_cleanup", Boolean, nullable=False, server_default=false()),
    number("finished_at", null=True),
    translatable("reason", null=True),
    document("attempts"),
    string("source", null=True),  # The `source_event_id` of the fact that caused it, for the log.
    string("sender_id", null=True),
    number("burst_until", null=True),
    number("hold_until", null=True),
    Column("superseded", Boolean, nullable=False, server_default=false()),
    Column("cause", StorableText, nullable=False, server_default="system"),
    document("digest"),
    Column("gathered", Boolean, nullable=False, server_default=false()),
    document("payer"),
    number("over_budget_until", null=True),
    key("over_budget_as", null=True),  # person, machine
    index_where_set("budget_deadlines", "over_budget_until"),
    index_where_set("turns_over_budget", "workspace_id", "over_budget_as", "id", when="over_budget_as"),
    index_where_set("turn_queues", "session_id", "ambient", "position"),
    index_where_set("waiting_turns", "agent_id", "id", when="position"),
    index_where_set("finished_turns", "session_id", "finished_at"),
    index_where_set("turn_leases", "lease_until"),
    index_where_set("turn_expiries", "expires_at"),
    index_where_set("merged_turns", "merged_into", "gathered", "id", when="merged_into"),
    Index("turns_by_status", "workspace_id", "status", "id"),
    Index("turns_by_agent", "agent_id", "id"),
    Index("turns_by_agent_and_status", "agent_id", "status", "id"),
    Index("turns_by_workspace", "workspace_id", "id"),
)
