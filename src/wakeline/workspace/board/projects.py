"""Operations on projects. Change events cover only items, so a project's changes show as `projects` activity."""

from copy import copy

from wakeline.errors import Forbidden
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.board import item_counts, private_projects, projects
from wakeline.store.search_index import index_later, unindex
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit import recording
from wakeline.workspace.audit.recording import record
from wakeline.workspace.board.deletion import CLEAR_PROJECT
from wakeline.workspace.board.inputs import NewProject, ProjectChanges
from wakeline.workspace.board.privacy import limit_project, may_manage_project
from wakeline.workspace.board.records import ProjectRow
from wakeline.workspace.board.rules import writer
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion, advance, reconcile, require_unchanged
from wakeline.workspace.board.views import Project, show_project
from wakeline.workspace.board.visible import visible_project
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.project_access import hidden_projects


def create_project(tx: Tx, caller: Caller, new: NewProject) -> Project:
    writer(caller)
    project = ProjectRow(tx.new_id(), tx.workspace_id, new.name, new.description or "", caller.id, tx.now, 0)
    record(tx, "project.added", project.id, project.name)
    if new.members is not None:
        limit_project(tx, caller, project, new.members)
    return _save(tx, project)


def change_project(
    tx: Tx, caller: Caller, uuid: str, changes: ProjectChanges, basis: BaseVersion = UNCHECKED
) -> Project:
    writer(caller)
    stored = visible_project(tx, caller, uuid)
    project = copy(stored)
    project.name = changes.name or project.name
    if changes.description is not None:
        project.description = changes.description
    reconcile(stored, project, basis, show_project)
    if project == stored:
        return show_project(stored)
    details = recording.changes(_audited(stored), _audited(project), hidden=("description",))
    record(tx, "project.changed", project.id, project.name, **details)
    advance(stored, project)
    return _save(tx, project)


def delete_project(tx: Tx, caller: Caller, uuid: str, basis: BaseVersion = UNCHECKED) -> None:
    """Deletes a project and its items, with a `deleted` event for each item."""
    project = visible_project(tx, caller, uuid)
    if not may_manage_project(caller, project):
        raise Forbidden("Only an admin, or the person who created it, can delete a project")
    require_unchanged(project, basis, show_project)
    record(tx, "project.removed", project.id, project.name)
    CLEAR_PROJECT.begin(tx, project=project.id)
    tx.run(item_counts.delete().where(item_counts.c.project_id == project.id))
    tx.run(projects.delete().where(projects.c.id == project.id))
    # Its events can still be replayed, so it stays closed until they have expired.
    tx.update(private_projects, [{"id": project.id, "deleted_at": tx.now}])
    unindex(tx, [project.id])
    tx.touch("projects")


def get_project(reader: Reader, caller: Caller, uuid: str) -> Project:
    return show_project(visible_project(reader, caller, uuid))


def list_projects(reader: Reader, caller: Caller, paging: Paging) -> Page[Project]:
    query = select_as(ProjectRow, projects).where(projects.c.workspace_id == caller.workspace_id)
    if hidden := hidden_projects(reader, caller):
        query = query.where(projects.c.id.not_in(hidden))
    return read_page(reader, query, projects.c.id, paging).shown(lambda row: show_project(ProjectRow(*row)))


def _audited(project: ProjectRow) -> dict[str, object]:
    return {"name": project.name, "description": project.description}


def _save(tx: Tx, project: ProjectRow) -> Project:
    project.updated_at = tx.now
    tx.upsert(projects, [project])
    index_later(tx, projects, [project.id])
    tx.touch("projects")
    return show_project(project)
