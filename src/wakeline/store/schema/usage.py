"""The tables of daily spending. Retention leaves them alone."""

from sqlalchemy import Boolean, Column, Double, Table

from wakeline.store.schema.base import document, metadata, number, primary, string

# What was spent on one day, totalled four times over: for each agent, binding, channel and sender.
daily_usage = Table(
    "daily_usage",
    metadata,
    primary("workspace_id"),
    primary("day"),  # As in 2027-01-04, in the workspace's zone.
    primary("scope"),  # agent, binding, channel, sender
    primary("agent_id"),
    primary("binding_id"),  # Empty in an agent's row, and where there is no binding.
    primary("subject"),  # The channel's id, or the provider's id of the sender. Empty otherwise.
    Column("machine", Boolean, primary_key=True),
    string("name"),
    number("turns"),
    number("input_tokens"),
    number("output_tokens"),
    Column("cost_usd", Double, nullable=False),
    sqlite_with_rowid=False,
)

# The last warning to admins about each budget, so that it is not repeated.
budget_warnings = Table("budget_warnings", metadata, primary(), string("day"), document("budget", null=False))
