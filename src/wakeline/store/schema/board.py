"""The tables of the board: projects, items and comments."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Table, false

from wakeline.store.schema.base import document, index_where_set, key, metadata, number, primary, string, translatable


def _versions() -> list[Column[Any]]:
    """A row's version, and for each field the version that last changed it."""
    return [Column("version", BigInteger, nullable=False, server_default="1"), document("field_versions")]


projects = Table(
    "projects",
    metadata,
    primary(),
    key("workspace_id"),
    string("name"),
    string("description"),
    key("creator_id"),
    number("created_at"),
    number("updated_at"),
    *_versions(),
    Column("private", Boolean, nullable=False, server_default=false()),
    Index("projects_by_workspace", "workspace_id", "id"),
)

private_projects = Table(
    "private_projects",
    metadata,
    primary(),  # The project's.
    key("workspace_id"),
    document("member_ids", null=False),
    number("deleted_at", null=True),
    Index("private_projects_by_workspace", "workspace_id", "id"),
)

# Tasks, ideas, proposals and documents.
items = Table(
    "items",
    metadata,
    primary(),
    key("workspace_id"),
    key("project_id"),
    key("kind"),
    key("creator_id"),
    number("created_at"),
    number("updated_at"),
    key("status"),  # Empty for a document.
    string("title"),
    string("body"),
    key("assignee_id", null=True),
    key("owed_by", null=True),  # The assignee, until the item is finished.
    key("proposal_id", null=True),
    document("drafts"),
    string("review_note", null=True),
    number("comment_count"),
    *_versions(),
    document("editor_ids"),  # Who has reworded a proposal, besides its creator.
    Index("items_by_project", "project_id", "kind", "id"),
    Index("items_by_status", "project_id", "kind", "status", "id"),
    index_where_set("items_owed", "owed_by", "id", when="owed_by"),
)

item_counts = Table("item_counts", metadata, primary("project_id"), primary("kind"), primary("status"), number("total"))

comments = Table(
    "comments",
    metadata,
    primary(),
    key("workspace_id"),
    key("target_type"),
    key("target_id"),
    key("author_id", null=True),  # NULL for Wakeline's own notices.
    translatable("content"),
    number("created_at"),
    number("updated_at"),
    *_versions(),
    Index("comments_by_target", "workspace_id", "target_id", "target_type", "id"),
)
