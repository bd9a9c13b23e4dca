"""Operations on projects. Change events cover only items, so a project's changes show as `projects` activity."""

from copy import copy

from wakeline.errors import Forbidden
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.board import item_counts, projects
from wakeline.store.search_index import index_later, unindex
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board.deletion import CLEAR_PROJECT
from wakeline.workspace.board.inputs import NewProject, ProjectChanges
from wakeline.workspace.board.records import ProjectRow, load_project
from wakeline.workspace.board.rules import writer
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion, advance, reconcile, require_unchanged
from wakeline.workspace.board.views import Project, show_project
from wakeline.workspace.identity.callers import Caller


def create_project(tx: Tx, caller: Caller, new: NewProject) -> Project:
    writer(caller)
    return _save(tx, ProjectRow(tx.new_id(), tx.workspace_id, new.name, new.description or "", caller.id, tx.now, 0))


def change_project(
    tx: Tx, caller: Caller, uuid: str, changes: ProjectChanges, basis: BaseVersion = UNCHECKED
) -> Project:
    writer(caller)
    stored = load_project(tx, caller.workspace_id, uuid)
    project = copy(stored)
    project.name = changes.name or project.name
    if changes.description is not None:
        project.description = changes.description
    reconcile(stored, project, basis, show_project)
    if project == stored:
        return show_project(stored)
    advance(stored, project)
    return _save(tx, project)


def may_delete_project(caller: Caller, project: ProjectRow) -> bool:
    return caller.admin or (caller.type, caller.id) == ("user", project.creator_id)


def delete_project(tx: Tx, caller: Caller, uuid: str, basis: BaseVersion = UNCHECKED) -> None:
    """Deletes a project and its items, with a `deleted` event for each item."""
    project = load_project(tx, caller.workspace_id, uuid)
    if not may_delete_project(caller, project):
        raise Forbidden("Only an admin, or the person who created it, can delete a project")
    require_unchanged(project, basis, show_project)
    CLEAR_PROJECT.begin(tx, project=project.id)
    tx.run(item_counts.delete().where(item_counts.c.project_id == project.id))
    tx.run(projects.delete().where(projects.c.id == project.id))
    unindex(tx, [project.id])
    tx.touch("projects")


def get_project(reader: Reader, caller: Caller, uuid: str) -> Project:
    return show_project(load_project(reader, caller.workspace_id, uuid))


def list_projects(reader: Reader, caller: Caller, paging: Paging) -> Page[Project]:
    query = select_as(ProjectRow, projects).where(projects.c.workspace_id == caller.workspace_id)
    return read_page(reader, query, projects.c.id, paging).shown(lambda row: show_project(ProjectRow(*row)))


def _save(tx: Tx, project: ProjectRow) -> Project:
    project.updated_at = tx.now
    tx.upsert(projects, [project])
    index_later(tx, projects, [project.id])
    tx.touch("projects")
    return show_project(project)
