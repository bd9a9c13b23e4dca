"""Limits a project to named people and agents, or opens it again."""

from msgspec import Struct
from sqlalchemy import func, select

from wakeline.errors import Forbidden, TooMany
from wakeline.i18n import msg
from wakeline.store.schema.board import private_projects, projects
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record_changes
from wakeline.workspace.board.inputs import Assignee, ProjectMembers
from wakeline.workspace.board.records import ProjectRow
from wakeline.workspace.board.visible import visible_project
from wakeline.workspace.events.audiences import ACCESS, AccessChange
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.inbox import withdraw_project
from wakeline.workspace.notifications.parties import Party, everyone, find_parties, get_party
from wakeline.workspace.notifications.project_access import admitted, member_ids

# Each request of a member looks through the workspace's private projects.
MAX_PRIVATE_PROJECTS = 1000


class Membership(Struct):
    members: list[Party] | None
    """Null for a project that is open to the whole workspace."""


def may_manage_project(caller: Caller, project: ProjectRow) -> bool:
    return caller.admin or (caller.type, caller.id) == ("user", project.creator_id)


def get_members(reader: Reader, caller: Caller, uuid: str) -> Membership:
    named = member_ids(reader, visible_project(reader, caller, uuid).id)
    parties = find_parties(reader, caller.workspace_id, named or ())
    return Membership(None if named is None else sorted(parties.values(), key=lambda it: (it.name, it.uuid)))


def assignable(reader: Reader, workspace_id: str, project_id: str) -> list[Party]:
    parties = everyone(reader, workspace_id)
    seeing = admitted(reader, project_id, (party.uuid for party in parties))
    return [party for party in parties if party.uuid in seeing]


def set_members(tx: Tx, caller: Caller, uuid: str, wanted: ProjectMembers) -> Membership:
    limit_project(tx, caller, visible_project(tx, caller, uuid), wanted.members)
    return get_members(tx, caller, uuid)


def limit_project(tx: Tx, caller: Caller, project: ProjectRow, members: list[Assignee] | None) -> None:
    """Whoever is not an admin stays a member, so that nobody locks themselves out."""
    if not may_manage_project(caller, project):
        raise Forbidden("Only an admin, or the person who created it, can say who sees a project")
    everybody = [party.uuid for party in everyone(tx, tx.workspace_id)]
    were_named = member_ids(tx, project.id)
    before, named = admitted(tx, project.id, everybody), None
    if members is None:
        tx.run(private_projects.delete().where(private_projects.c.id == project.id))
    else:
        count = select(func.count()).where(private_projects.c.workspace_id == tx.workspace_id)
        if not project.private and tx.scalar(count) >= MAX_PRIVATE_PROJECTS:
            raise TooMany(msg("A workspace may have {most} private projects", most=MAX_PRIVATE_PROJECTS))
        given = {get_party(tx, tx.workspace_id, it.type, it.uuid).uuid or "" for it in members}
        named = sorted(given if caller.admin else {*given, caller.id})
        tx.upsert(private_projects, [{"id": project.id, "workspace_id": tx.workspace_id, "member_ids": named}])
    old = {"members": None if were_named is None else sorted(were_named)}
    record_changes(tx, "project.changed", project.id, project.name, old, {"members": named})
    project.private = named is not None
    tx.update(projects, [{"id": project.id, "private": project.private}])
    tx.emit(ACCESS, AccessChange(project.id, named))
    withdraw_project(tx, project.id, sorted(filter(None, before - admitted(tx, project.id, everybody))))
    tx.touch("projects")
