"""What the second release adds to the schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0002"
down_revision = "0001"

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_board_versions()
    _add_bulk_writes()
    _add_audit_log()
    _add_single_sign_on()
    _add_wall_slots()
    _add_agent_health()
    _add_requesters()
    _add_cleanup_flag()
    _add_content()
    _add_drafts()
    _add_deferred_events()
    _add_adapter_secrets()
    _add_reply_windows()
    _add_bursts()
    _add_linked_accounts()
    _add_timezones()
    _add_budgets()
    _add_waiting_notices()
    _add_pull_requests()
    _add_delegations()
    _add_private_projects()
    _add_grants()
    _add_incidents()
    _add_checks()
    _add_lanes()
    _add_digests()
    _add_submissions()
    _add_notified_comments()
    op.add_column("schedules", sa.Column("name", sa.Text(), nullable=True))
    op.add_column("connections", sa.Column("repositories", sa.Text(), nullable=True))
    _add_search()
    op.create_index("receipts_by_binding_and_status", "receipts", ["binding_id", "status", "id"])
    op.create_index("turns_by_agent_and_status", "turns", ["agent_id", "status", "id"])
    op.add_column("progress", sa.Column("details", sa.Text(), nullable=True))
    op.add_column("sessions", sa.Column("backend_cost_usd", sa.Double(), nullable=True))


def _add_lanes() -> None:
    op.add_column("turns", sa.Column("cause", sa.Text(), server_default="system", nullable=False))
    op.add_column("sessions", sa.Column("people_waiting", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("sessions", sa.Column("lane", _KEY, nullable=True))
    op.add_column("connections", sa.Column("people_only", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("connections", sa.Column("overtakes", sa.BigInteger(), server_default="0", nullable=False))
    # Only the turns that can still run need their cause.
    may_run = "status NOT IN ('ended', 'merged')"
    op.execute(
        "UPDATE turns SET cause = COALESCE((SELECT CASE WHEN author_bot THEN 'bot' ELSE 'person' END"
        " FROM entries JOIN channels ON channels.id = entries.channel_id"
        " WHERE entries.id = turns.entry_id AND channels.kind IN ('im_dm', 'im_group', 'issue')), 'system')"
        f" WHERE {may_run} AND entry_id IS NOT NULL"
    )
    op.execute(
        f"UPDATE turns SET cause = 'person' WHERE {may_run} AND (type = 'signal.action.invoked'"
        " OR id IN (SELECT turn_id FROM notifications WHERE actor_type = 'user'))"
    )
    op.execute(
        f"UPDATE turns SET position = position + {1 << 40}"
        " WHERE position IS NOT NULL AND cause = 'system' AND type <> 'signal.entry.removed'"
    )
    op.execute(
        "UPDATE sessions SET people_waiting = (SELECT count(*) FROM turns WHERE session_id = sessions.id"
        " AND position IS NOT NULL AND cause = 'person' AND NOT ambient) WHERE pending > 0"
    )
    op.execute(
        "UPDATE sessions SET lane = CASE WHEN people_waiting > 0 THEN 'people' ELSE COALESCE(binding_id, 'other') END"
        " WHERE due_at IS NOT NULL"
    )
    columns = ["agent_id", "lane", "due_at"]
    _index_where_set("session_lanes", "sessions", columns, "lane")
    _index_where_set("waiting_turns", "turns", ["agent_id", "id"], "position")


def _add_digests() -> None:
    op.add_column("sessions", sa.Column("pace", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("digest", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("gathered", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.drop_index("merged_turns", "turns")
    columns = ["merged_into", "gathered", "id"]
    _index_where_set("merged_turns", "turns", columns, "merged_into")


def _add_checks() -> None:
    for column in ("check_name", "check_state"):
        op.add_column("schedules", sa.Column(column, sa.Text(), nullable=True))
    op.add_column("schedules", sa.Column("check_due_at", sa.BigInteger(), nullable=True))
    _index_where_set("due_checks", "schedules", ["check_due_at"], "check_due_at")


def _add_incidents() -> None:
    op.create_table(
        "incidents",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "channel_id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("thread_id", "heading")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("updated_at", "episode")),
        sa.Column("version", sa.Text(), nullable=True),
        *(sa.Column(name, sa.BigInteger(), nullable=True) for name in ("provider_time", "resolved_at")),
        sa.Column("resolution_id", _KEY, nullable=True),
    )
    op.create_index("incidents_by_thread", "incidents", ["channel_id", "thread_id"])


def _add_budgets() -> None:
    keys = ("workspace_id", "day", "scope", "agent_id", "binding_id", "subject")
    op.create_table(
        "daily_usage",
        *(sa.Column(name, _KEY, primary_key=True) for name in keys),
        sa.Column("machine", sa.Boolean(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("turns", "input_tokens", "output_tokens")),
        sa.Column("cost_usd", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "budget_warnings",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("day", "budget")),
    )
    op.add_column("agents", sa.Column("budget", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("payer", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("over_budget_until", sa.BigInteger(), nullable=True))
    op.add_column("turns", sa.Column("over_budget_as", _KEY, nullable=True))
    for name, columns, when in (
        ("budget_deadlines", ["over_budget_until"], "over_budget_until"),
        ("turns_over_budget", ["workspace_id", "over_budget_as", "id"], "over_budget_as"),
    ):
        _index_where_set(name, "turns", columns, when)


def _add_cleanup_flag() -> None:
    op.add_column("turns", sa.Column("needs_cleanup", sa.Boolean(), server_default=sa.false(), nullable=False))
    # The first release marked such a turn by giving it a reason while it ran.
    op.execute(
        "UPDATE turns SET needs_cleanup = TRUE, reason = NULL WHERE lease_until IS NOT NULL AND reason IS NOT NULL"
    )


def _add_submissions() -> None:
    op.create_table(
        "submissions",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
    )
    op.create_index("submissions_by_age", "submissions", ["workspace_id", "created_at"])


def _add_search() -> None:
    op.create_table(
        "search_backlog",
        sa.Column("workspace_id", _KEY, primary_key=True),
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("source_ids", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "search_documents",
        sa.Column(
            "number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("source_id", _KEY, nullable=False),
        sa.Column("terms", sa.Text().with_variant(TSVECTOR(), "postgresql"), nullable=False),
    )
    op.create_index("search_documents_by_source", "search_documents", ["source_id"], unique=True)
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if is_sqlite:
        op.execute(
            "CREATE VIRTUAL TABLE search_index USING fts5(terms, content=search_documents, content_rowid=number,"
            " tokenize=ascii, detail=none, columnsize=0)"
        )
        op.execute(
            "CREATE TRIGGER search_index_insert AFTER INSERT ON search_documents BEGIN"
            " INSERT INTO search_index (rowid, terms) VALUES (new.number, new.terms); END"
        )
        op.execute(
            "CREATE TRIGGER search_index_delete AFTER DELETE ON search_documents BEGIN"
            " INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', old.number, old.terms); END"
        )
    else:
        op.execute("CREATE INDEX search_index ON search_documents USING gin (terms)")
    # The existing rows are only listed here, so that the upgrade stays short. The server indexes them as it runs.
    joined = "group_concat" if is_sqlite else "string_agg"
    conditions = {"turns": """attempts LIKE '%"detail":"%'""", "outbox": "error IS NOT NULL"}
    for table in ("entries", "projects", "items", "comments", "receipts", "turns", "outbox"):
        op.execute(
            "INSERT INTO search_backlog (workspace_id, id, source, source_ids)"
            f" SELECT workspace_id, min(id), '{table}', {joined}(id, ' ') FROM ("
            " SELECT workspace_id, id, row_number() OVER (PARTITION BY workspace_id ORDER BY id) / 100 AS batch"
            f" FROM {table} WHERE {conditions.get(table, 'true')}) AS numbered GROUP BY workspace_id, batch"
        )


def _add_notified_comments() -> None:
    op.add_column("notifications", sa.Column("comment_id", _KEY, nullable=True))


def _add_grants() -> None:
    op.add_column("sessions", sa.Column("controls", sa.Text(), nullable=True))
    op.add_column("cards", sa.Column("details", sa.Text(), nullable=True))
    _index_where_set("cards_by_turn", "cards", ["turn_id"], "turn_id")


def _add_timezones() -> None:
    for table, column in (("workspaces", "timezone"), ("sessions", "timezone"), ("entries", "author_timezone")):
        op.add_column(table, sa.Column(column, sa.Text(), nullable=True))


def _add_bursts() -> None:
    op.add_column("turns", sa.Column("sender_id", sa.Text(), nullable=True))
    op.add_column("turns", sa.Column("burst_until", sa.BigInteger(), nullable=True))
    op.add_column("turns", sa.Column("hold_until", sa.BigInteger(), nullable=True))
    op.add_column("turns", sa.Column("superseded", sa.Boolean(), server_default=sa.false(), nullable=False))


def _add_waiting_notices() -> None:
    op.add_column("sessions", sa.Column("notice_id", sa.Text(), nullable=True))
    op.add_column("sessions", sa.Column("notice_ends_at", sa.BigInteger(), nullable=True))
    _index_where_set("notices_to_remove", "sessions", ["notice_ends_at"], "notice_ends_at")


def _add_private_projects() -> None:
    op.add_column("projects", sa.Column("private", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.create_table(
        "private_projects",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("member_ids", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.BigInteger(), nullable=True),
    )
    op.create_index("private_projects_by_workspace", "private_projects", ["workspace_id", "id"])


def _add_delegations() -> None:
    op.add_column("agents", sa.Column("may_delegate_to", sa.Text(), nullable=True))
    keys = ("workspace_id", "root_turn_id", "asking_turn_id", "asking_session_id", "agent_id", "turn_id", "status")
    op.create_table(
        "delegations",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in keys),
        *(sa.Column(name, _KEY, nullable=True) for name in ("result_turn_id", "open_in")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("text", "asker")),
        sa.Column("result", sa.Text(), nullable=True),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("depth", "created_at")),
        *(sa.Column(name, sa.BigInteger(), nullable=True) for name in ("due_at", "ended_at")),
    )
    op.create_index("delegations_by_chain", "delegations", ["root_turn_id"])
    for name, columns, when in (
        ("open_delegations", ["open_in", "asking_session_id"], "open_in"),
        ("due_delegations", ["due_at"], "due_at"),
        ("ended_delegations", ["workspace_id", "ended_at"], "ended_at"),
    ):
        _index_where_set(name, "delegations", columns, when)


def _add_pull_requests() -> None:
    op.create_table(
        "pull_requests",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "binding_id", "session_id")),
        sa.Column("repository_key", _KEY, nullable=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("place", "seen", "done", "repaired_commits")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("thread_id", "requested_by")),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("repaired_at", "changed_at", "failures")),
        *(sa.Column(name, sa.BigInteger(), nullable=True) for name in ("due_at", "ended_at")),
    )
    for name, columns, when in (
        ("watched_repositories", ["repository_key"], "repository_key"),
        ("watching_sessions", ["session_id"], "due_at"),
        ("due_pull_requests", ["due_at"], "due_at"),
        ("ended_pull_requests", ["workspace_id", "ended_at"], "ended_at"),
    ):
        _index_where_set(name, "pull_requests", columns, when)


def _add_deferred_events() -> None:
    op.create_table(
        "deferred_events",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "config_id", "queue", "kind")),
        sa.Column("payload", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("created_at", "due_at", "tries")),
    )
    op.create_index("deferred_events_by_queue", "deferred_events", ["queue", "id"])


def _add_adapter_secrets() -> None:
    op.create_table(
        "adapter_secrets",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "config_id")),
        sa.Column("entry_address", _KEY, nullable=True),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("saved_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("adapter_secrets_by_config", "adapter_secrets", ["config_id"])
    _index_where_set("adapter_secrets_by_entry", "adapter_secrets", ["entry_address"], "entry_address")


def _add_reply_windows() -> None:
    op.add_column("outbox", sa.Column("awaits_window_in", _KEY, nullable=True))
    _index_where_set("outbox_awaiting_windows", "outbox", ["awaits_window_in"], "awaits_window_in")


def _add_drafts() -> None:
    op.create_table(
        "drafts",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "binding_id", "channel_id")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("thread_id", "reply_to_id", "recipient_id")),
        sa.Column("turn_id", _KEY, nullable=True),
        sa.Column("admission_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("adoptable", sa.Boolean(), nullable=False),
        sa.Column("handle_json", sa.Text(), nullable=True),
        sa.Column("outbox_id", _KEY, nullable=True),
        sa.Column("tries", sa.BigInteger(), nullable=False),
    )
    is_open = sa.text("turn_id IS NOT NULL")
    op.create_index("open_drafts", "drafts", ["turn_id"], sqlite_where=is_open, postgresql_where=is_open)
    op.create_index("drafts_by_channel", "drafts", ["channel_id"])
    op.create_index("drafts_by_due_time", "drafts", ["due_at"])


def _add_content() -> None:
    for column in ("content", "reply_to_id"):
        op.add_column("entries", sa.Column(column, sa.Text(), nullable=True))
    op.create_table(
        "quotations", sa.Column("source", _KEY, primary_key=True), sa.Column("entry_id", _KEY, primary_key=True)
    )
    op.create_index("quotations_by_entry", "quotations", ["entry_id"])
    op.create_table(
        "read_backs",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("turn_id", _KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
    )


def _add_requesters() -> None:
    for table, column in (("schedules", "requested_by"), ("callbacks", "requested_by"), ("credentials", "issued_by")):
        op.add_column(table, sa.Column(column, sa.Text(), nullable=True))


def _add_board_versions() -> None:
    for table in ("projects", "items", "comments"):
        op.add_column(table, sa.Column("version", sa.BigInteger(), server_default="1", nullable=False))
        op.add_column(table, sa.Column("field_versions", sa.Text(), nullable=True))
    op.add_column("items", sa.Column("editor_ids", sa.Text(), nullable=True))


def _add_single_sign_on() -> None:
    op.add_column("users", sa.Column("given_email", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("last_email", sa.Text(), nullable=True))
    op.create_table(
        "sso_links",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("user_id", _KEY, nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
    )
    op.create_index("sso_links_by_user", "sso_links", ["user_id"])


def _add_audit_log() -> None:
    op.create_table(
        "audit_records",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("area", _KEY, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor_type", sa.Text(), nullable=False),
        sa.Column("actor_id", _KEY, nullable=False),
        sa.Column("actor_name", sa.Text(), nullable=False),
        sa.Column("via", sa.Text(), nullable=False),
        sa.Column("credential_id", sa.Text(), nullable=True),
        sa.Column("subject_id", _KEY, nullable=False),
        sa.Column("subject_name", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
    )
    op.create_index("audit_by_workspace", "audit_records", ["workspace_id", "id"])
    for name, column in (("area", "area"), ("actor", "actor_id"), ("subject", "subject_id")):
        op.create_index(f"audit_by_{name}", "audit_records", ["workspace_id", column, "id"])


def _add_bulk_writes() -> None:
    op.create_table(
        "bulk_writes",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("stage", sa.BigInteger(), nullable=False),
        sa.Column("after", _KEY, nullable=False),
    )
    op.create_index("bulk_writes_by_workspace", "bulk_writes", ["workspace_id", "id"])


def _add_linked_accounts() -> None:
    op.create_table(
        "linked_accounts",
        sa.Column("id", _KEY, primary_key=True),
        *(sa.Column(name, _KEY, nullable=False) for name in ("workspace_id", "user_id", "binding_id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("adapter", "namespace", "native_id")),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("name", "timezone", "linked_by")),
        sa.Column("confirm_by", sa.BigInteger(), nullable=True),
        sa.Column("channel_id", _KEY, nullable=True),
        sa.Column("notify", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("linked_accounts_by_workspace", "linked_accounts", ["workspace_id", "id"])
    for column in ("timezone", "budget"):
        op.add_column("users", sa.Column(column, sa.Text(), nullable=True))
    op.add_column("notifications", sa.Column("forward_at", sa.BigInteger(), nullable=True))
    _index_where_set("notifications_to_forward", "notifications", ["forward_at"], "forward_at")


def _add_wall_slots() -> None:
    op.add_column("schedules", sa.Column("wall_slot", sa.BigInteger(), nullable=True))
    op.execute("UPDATE schedules SET wall_slot = slot WHERE cron IS NOT NULL")


def _add_agent_health() -> None:
    op.create_table(
        "agent_health",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("workspace_id", _KEY, nullable=False),
        sa.Column("failures", sa.Text(), nullable=False),
        sa.Column("pause_reason", sa.Text(), nullable=True),
        sa.Column("pause_detail", sa.Text(), nullable=True),
        sa.Column("paused_at", sa.BigInteger(), nullable=True),
        sa.Column("probes", sa.BigInteger(), nullable=False),
        sa.Column("probe_at", sa.BigInteger(), nullable=True),
        sa.Column("probe_allowed", sa.Boolean(), nullable=False),
        sa.Column("probed_at", sa.BigInteger(), nullable=False),
    )
    op.add_column("connections", sa.Column("silent_at", sa.BigInteger(), nullable=True))
    op.add_column("connections", sa.Column("pause", sa.Text(), nullable=True))
    for name, table, column in (
        ("agents_to_probe", "agent_health", "probe_at"),
        ("silent_connections", "connections", "silent_at"),
    ):
        _index_where_set(name, table, [column], column)


def _index_where_set(name: str, table: str, columns: list[str], when: str) -> None:
    is_set = sa.text(f"{when} IS NOT NULL")
    op.create_index(name, table, columns, sqlite_where=is_set, postgresql_where=is_set)
