"""Looks up projects and items for a caller. What the caller may not see is not found."""

from wakeline.errors import NotFound
from wakeline.i18n import msg
from wakeline.store.transaction import Reader
from wakeline.workspace.board.records import Item, Kind, ProjectRow, find_item, load_project
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.project_access import hidden_projects, project_of_item


def visible_project(reader: Reader, caller: Caller, uuid: str) -> ProjectRow:
    project = load_project(reader, caller.workspace_id, uuid)
    if project.private and project.id in hidden_projects(reader, caller):
        raise NotFound("Project not found")
    return project


def visible_item(reader: Reader, caller: Caller, kind: Kind, uuid: str) -> Item:
    item = find_item(reader, caller.workspace_id, kind, uuid)
    if item is None or item.project_id in hidden_projects(reader, caller):
        raise NotFound(msg("{kind} not found", kind=kind.capitalize()))
    return item


def is_hidden_item(reader: Reader, caller: Caller, item_id: str) -> bool:
    hidden = hidden_projects(reader, caller)
    return bool(hidden) and project_of_item(reader, item_id) in hidden
