"""Projects, and the people and agents who work in them."""

from typing import Annotated, TypedDict

from fastapi import APIRouter, Query

from wakeline.server.api.collaboration.etags import IfMatch, tagged
from wakeline.server.api.collaboration.results import BoardPage, Deleted
from wakeline.server.api.dependencies import AnyCaller, App, Paged
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.board import privacy, projects, queries
from wakeline.workspace.board.inputs import NewProject, ProjectChanges, ProjectMembers
from wakeline.workspace.board.records import Kind
from wakeline.workspace.board.views import Project

router = APIRouter(prefix="/api", tags=["board"])


class ProjectPage(BoardPage):
    projects: list[Project]


class Members(TypedDict):
    members: list[queries.Member]


@router.post("/projects")
async def create_project(app: App, caller: AnyCaller, new: NewProject) -> Ok[Project]:
    return tagged(await app.store.write(caller.workspace_id, projects.create_project, caller, new))


@router.get("/projects")
async def list_projects(app: App, caller: AnyCaller, paging: Paged) -> Ok[ProjectPage]:
    page = await app.store.read(projects.list_projects, caller, paging)
    return ok({"projects": page.items, "nextCursor": page.next_cursor})


@router.get("/projects/{uuid}")
async def get_project(app: App, caller: AnyCaller, uuid: str) -> Ok[Project]:
    return tagged(await app.store.read(projects.get_project, caller, uuid))


@router.patch("/projects/{uuid}")
async def change_project(
    app: App, caller: AnyCaller, uuid: str, basis: IfMatch, changes: ProjectChanges
) -> Ok[Project]:
    return tagged(await app.store.write(caller.workspace_id, projects.change_project, caller, uuid, changes, basis))


@router.delete("/projects/{uuid}")
async def delete_project(app: App, caller: AnyCaller, uuid: str, basis: IfMatch) -> Ok[Deleted]:
    """Deletes the project and all that is in it."""
    await app.store.write(caller.workspace_id, projects.delete_project, caller, uuid, basis)
    return ok({"deleted": True})


@router.get("/projects/{uuid}/counts")
async def count_items(app: App, caller: AnyCaller, uuid: str) -> Ok[dict[Kind, queries.Tally]]:
    """How many tasks, ideas, proposals and documents the project has, by status."""
    return ok(await app.store.read(queries.count_items, caller, uuid))


@router.get("/projects/{uuid}/members")
async def get_project_members(app: App, caller: AnyCaller, uuid: str) -> Ok[privacy.Membership]:
    return ok(await app.store.read(privacy.get_members, caller, uuid))


@router.put("/projects/{uuid}/members")
async def set_project_members(app: App, caller: AnyCaller, uuid: str, wanted: ProjectMembers) -> Ok[privacy.Membership]:
    """Limits the project to these people and agents, at once and on open streams too, or opens it again."""
    return ok(await app.store.write(caller.workspace_id, privacy.set_members, caller, uuid, wanted))


@router.get("/members")
async def list_members(
    app: App, caller: AnyCaller, search: str = "", limit: Annotated[int, Query(ge=1, le=500)] = 50
) -> Ok[Members]:
    """The users and agents who can be assigned or mentioned."""
    return ok({"members": await app.store.read(queries.list_members, caller, search, limit)})
