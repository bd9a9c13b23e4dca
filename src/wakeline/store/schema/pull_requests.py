"""The table of pull requests that sessions watch."""

from sqlalchemy import Table

from wakeline.store.schema.base import document, index_where_set, key, metadata, number, primary, string

pull_requests = Table(
    "pull_requests",
    metadata,
    primary(),  # The id of its channel.
    key("workspace_id"),
    key("binding_id"),
    key("repository_key", null=True),  # From the config and the repository's name; NULL once it has ended for good.
    key("session_id"),
    document("place", null=False),
    string("thread_id", null=True),
    string("requested_by", null=True),
    document("seen", null=False),
    document("done", null=False),
    document("repaired_commits", null=False),
    number("repaired_at"),
    number("changed_at"),
    number("failures"),
    number("due_at", null=True),  # When it is next read; NULL once it has ended.
    number("ended_at", null=True),
    index_where_set("watched_repositories", "repository_key"),
    index_where_set("watching_sessions", "session_id", when="due_at"),
    index_where_set("due_pull_requests", "due_at"),
    index_where_set("ended_pull_requests", "workspace_id", "ended_at"),
)
