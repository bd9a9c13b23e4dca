"""The table of work that one agent has handed to another."""

from sqlalchemy import Index, Table

from wakeline.store.schema.base import document, index_where_set, key, metadata, number, primary, string

delegations = Table(
    "delegations",
    metadata,
    primary(),  # Derived from the asking turn, the agent and the text.
    key("workspace_id"),
    key("root_turn_id"),  # The turn that began the chain.
    key("asking_turn_id"),
    key("asking_session_id"),
    key("agent_id"),
    key("turn_id"),
    number("depth"),
    string("text"),
    document("asker", null=False),
    key("status"),  # open, done, failed, stopped
    string("result", null=True),
    key("result_turn_id", null=True),
    number("created_at"),
    key("open_in", null=True),  # `workspace_id`, until it ends.
    number("due_at", null=True),  # Set when one of its turns has ended, until the job has looked at it.
    number("ended_at", null=True),
    Index("delegations_by_chain", "root_turn_id"),
    index_where_set("open_delegations", "open_in", "asking_session_id", when="open_in"),
    index_where_set("due_delegations", "due_at"),
    index_where_set("ended_delegations", "workspace_id", "ended_at"),
)
