"""The board's row types, and their look-ups by id."""

from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import bindparam, exists

from wakeline.errors import NotFound
from wakeline.store.schema.board import items, projects
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader
from wakeline.workspace.notifications.parties import canonical

Kind = Literal["task", "idea", "proposal", "document"]
TaskStatus = Literal["open", "assigned", "in_progress", "to_verify", "done", "closed"]
IdeaStatus = Literal["open", "elaborating", "elaborated", "closed"]
ProposalStatus = Literal["draft", "pending", "approved", "closed"]


class ProjectRow(Struct):
    id: str
    workspace_id: str
    name: str
    description: str
    creator_id: str
    created_at: int
    updated_at: int
    version: int = 1
    field_versions: dict[str, int] | None = None
    private: bool = False


class Item(Struct):
    """A task, an idea, a proposal or a document."""

    id: str
    workspace_id: str
    project_id: str
    kind: Kind
    creator_id: str
    created_at: int
    updated_at: int
    status: str
    title: str = ""
    body: str = ""
    assignee_id: str | None = None
    owed_by: str | None = None
    proposal_id: str | None = None
    drafts: dict[str, list[dict[str, Any]]] | None = None
    """A proposal's `task` and `document` drafts, as they were given."""
    review_note: str | None = None
    comment_count: int = 0
    version: int = 1
    field_versions: dict[str, int] | None = None
    editor_ids: list[str] | None = None
    """Who has reworded a proposal, besides its creator."""

    @property
    def task_drafts(self) -> list[dict[str, Any]]:
        return (self.drafts or {}).get("task", [])

    @property
    def document_drafts(self) -> list[dict[str, Any]]:
        return (self.drafts or {}).get("document", [])

    @property
    def author_ids(self) -> list[str]:
        return [self.creator_id, *(self.editor_ids or ())]


class CommentRow(Struct):
    id: str
    workspace_id: str
    target_type: str
    target_id: str
    author_id: str | None
    content: str
    created_at: int
    updated_at: int
    version: int = 1
    field_versions: dict[str, int] | None = None


_PROJECT = Prepared(select_as(ProjectRow, projects).where(projects.c.id == bindparam("id")), ProjectRow)
# A deleted project's items are removed in slices, and must not be found meanwhile.
IN_A_PROJECT = exists().where(projects.c.id == items.c.project_id)
_ITEM = Prepared(select_as(Item, items).where(items.c.id == bindparam("id"), IN_A_PROJECT), Item)


def load_project(reader: Reader, workspace_id: str, uuid: str) -> ProjectRow:
    project = reader.one(_PROJECT, id=canonical(uuid))
    if project is None or project.workspace_id != workspace_id:
        raise NotFound("Project not found")
    return project


def find_item(reader: Reader, workspace_id: str, kind: str, uuid: str) -> Item | None:
    item = reader.one(_ITEM, id=canonical(uuid))
    return item if item and (item.workspace_id, item.kind) == (workspace_id, kind) else None
