"""Projects, and the lists inside one."""

from wakeline.errors import NotFound
from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Redirect, Section, Visit
from wakeline.server.console.views.agent_work import read_work
from wakeline.server.console.views.namesakes import distinct_names
from wakeline.store.paging import Paging
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board import privacy, projects, queries
from wakeline.workspace.board.inputs import NewProject, ProjectChanges, ProjectMembers
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.board.views import Task, show_project
from wakeline.workspace.board.visible import visible_project
from wakeline.workspace.notifications.parties import everyone
from wakeline.workspace.notifications.project_access import member_ids

section = Section(admins_only=False)

_CARDS_PER_COLUMN = 30


def kind_of(shelf: str) -> Kind:
    for kind in STATUSES:
        if shelf == f"{kind}s":
            return kind
    raise NotFound("A project has tasks, ideas, proposals and documents")


@section.page("/projects")
def all_projects(reader: Reader, visit: Visit) -> View:
    page = projects.list_projects(reader, visit.caller, visit.paging)
    return View(
        "board/projects",
        page=page,
        counts={project.uuid: queries.count_items(reader, visit.caller, project.uuid) for project in page.items},
        mine=queries.list_assignments(reader, visit.caller, Paging(10)).items,
    )


@section.page("/projects/{uuid}")
def kanban(reader: Reader, visit: Visit, uuid: str) -> View:
    columns = queries.columns(reader, visit.caller, uuid, "task", _CARDS_PER_COLUMN)
    tasks = [task for column in columns for task in column.page.items if isinstance(task, Task)]
    assigned = [(task, task.assignee) for task in tasks if task.status not in ("done", "closed")]
    work = {it.item_uuid: it for it in read_work(reader, assigned)}
    return View("board/kanban", kind="task", columns=columns, work=work, **_project(reader, visit, uuid))


@section.page("/projects/{uuid}/{shelf}")
def listing(reader: Reader, visit: Visit, uuid: str, shelf: str) -> View:
    wanted = queries.ItemFilter(uuid, kind_of(shelf), visit.fields["status"])
    page = queries.list_items(reader, visit.caller, wanted, visit.paging)
    return View("board/shelf", kind=wanted.kind, page=page, **_project(reader, visit, uuid))


@section.page("/mentions")
def mentions(reader: Reader, visit: Visit) -> View:
    members = queries.list_members(reader, visit.caller, visit.fields["search"], 8)
    return View("parts/mentions", members=members, names=distinct_names(reader, visit.workspace_id))


@section.form("/projects")
def create(tx: Tx, visit: Visit) -> Redirect:
    new = NewProject(**visit.fields.only("name", "description"), members=[] if visit.fields["private"] else None)
    project = projects.create_project(tx, visit.caller, new)
    return Redirect(url("projects", project.uuid))


@section.form("/projects/{uuid}")
def change(tx: Tx, visit: Visit, uuid: str) -> None:
    changes = ProjectChanges.model_validate(visit.fields.only("name", "description"))
    projects.change_project(tx, visit.caller, uuid, changes, visit.base_version)


@section.form("/projects/{uuid}/members")
def set_members(tx: Tx, visit: Visit, uuid: str) -> None:
    ticked = [it for it in everyone(tx, visit.workspace_id) if visit.fields[f"member-{it.uuid}"]]
    members = [{"type": it.type, "uuid": it.uuid} for it in ticked] if visit.fields["private"] else None
    privacy.set_members(tx, visit.caller, uuid, ProjectMembers.model_validate({"members": members}))


@section.form("/projects/{uuid}/delete")
def delete(tx: Tx, visit: Visit, uuid: str) -> Redirect:
    projects.delete_project(tx, visit.caller, uuid)
    return Redirect("/projects")


def _project(reader: Reader, visit: Visit, uuid: str) -> dict[str, object]:
    project = visible_project(reader, visit.caller, uuid)
    return {
        "project": show_project(project),
        "members": member_ids(reader, project.id) or (),
        "everyone": everyone(reader, visit.workspace_id),
        "counts": queries.count_items(reader, visit.caller, uuid),
        "parties": privacy.assignable(reader, visit.workspace_id, project.id),
        "names": distinct_names(reader, visit.workspace_id),
        "may_manage": privacy.may_manage_project(visit.caller, project),
    }
