"""The board's response types, and the functions that build them from rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from wakeline.common.clock import iso
from wakeline.store.transaction import Reader
from wakeline.workspace.board.records import CommentRow, Item, Kind, ProjectRow
from wakeline.workspace.notifications.parties import SYSTEM, Party, find_parties


class Project(Struct, rename="camel"):
    uuid: str
    name: str
    description: str
    created_at: str
    updated_at: str
    version: int
    private: bool


class Entity(Struct, rename="camel"):
    uuid: str
    type: Kind
    project_uuid: str
    title: str
    created_by: Party
    comment_count: int
    created_at: str
    updated_at: str
    version: int


class Task(Entity):
    description: str
    status: str
    assignee: Party | None
    proposal_uuid: str | None


class Idea(Entity):
    content: str
    status: str
    assignee: Party | None


class Document(Entity):
    content: str
    proposal_uuid: str | None


class Proposal(Entity):
    description: str
    status: str
    task_drafts: list[dict[str, Any]]
    document_drafts: list[dict[str, Any]]
    """After approval each draft also has the `uuid` of what it became."""
    review_note: str | None
    author_uuids: list[str]
    """The proposal's creator, and everyone who has reworded it."""


ITEM_VIEWS: dict[Kind, type[Entity]] = {"task": Task, "idea": Idea, "proposal": Proposal, "document": Document}


class Comment(Struct, rename="camel"):
    uuid: str
    target_type: str
    target_uuid: str
    author: Party
    content: str
    created_at: str
    updated_at: str
    version: int


def show_project(row: ProjectRow) -> Project:
    return Project(
        row.id, row.name, row.description, iso(row.created_at), iso(row.updated_at), row.version, row.private
    )


def show_items(reader: Reader, found: Sequence[Item]) -> list[Entity]:
    if not found:
        return []
    party_ids = (party_id for item in found for party_id in (item.creator_id, item.assignee_id))
    parties = find_parties(reader, found[0].workspace_id, party_ids, removed_too=True)
    return [_show_item(item, parties) for item in found]


def show_item(reader: Reader, item: Item) -> Entity:
    return show_items(reader, [item])[0]


def show_comments(reader: Reader, rows: Sequence[CommentRow]) -> list[Comment]:
    if not rows:
        return []
    authors = find_parties(reader, rows[0].workspace_id, (row.author_id for row in rows), removed_too=True)
    return [
        Comment(
            uuid=row.id,
            target_type=row.target_type,
            target_uuid=row.target_id,
            author=authors.get(row.author_id, SYSTEM),
            content=row.content,
            created_at=iso(row.created_at),
            updated_at=iso(row.updated_at),
            version=row.version,
        )
        for row in rows
    ]


def show_comment(reader: Reader, row: CommentRow) -> Comment:
    return show_comments(reader, [row])[0]


def _show_item(item: Item, parties: Mapping[str | None, Party]) -> Entity:
    creator, assignee = parties.get(item.creator_id, SYSTEM), parties.get(item.assignee_id)
    history = iso(item.created_at), iso(item.updated_at), item.version
    shared = (item.id, item.kind, item.project_id, item.title, creator, item.comment_count, *history, item.body)
    match item.kind:
        case "task":
            return Task(*shared, item.status, assignee, item.proposal_id)
        case "idea":
            return Idea(*shared, item.status, assignee)
        case "document":
            return Document(*shared, item.proposal_id)
        case "proposal":
            drafts = item.task_drafts, item.document_drafts
            return Proposal(*shared, item.status, *drafts, item.review_note, item.author_ids)
