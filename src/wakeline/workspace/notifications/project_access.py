"""The one check of who may see a private project: those whom it names, and admins."""

from collections.abc import Iterable

from sqlalchemy import Text, bindparam, exists, select, type_coerce

from wakeline.store.schema.board import items, private_projects
from wakeline.store.schema.identity import users
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.workspace.identity.callers import Caller

_is_admin = exists().where(users.c.id == bindparam("party"), users.c.role == "admin")
_is_named = type_coerce(private_projects.c.member_ids, Text).like(bindparam("anywhere", type_=Text))
_closed = select(private_projects.c.id).where(~_is_named, ~_is_admin)
_CLOSED_IN_WORKSPACE = Prepared(_closed.where(private_projects.c.workspace_id == bindparam("workspace")))
_CLOSED_ONE = Prepared(_closed.where(private_projects.c.id == bindparam("project")))
_PRIVATE = Prepared(select(private_projects.c.id).where(private_projects.c.workspace_id == bindparam("workspace")))
_MEMBERS = Prepared(select(private_projects.c.member_ids).where(private_projects.c.id == bindparam("project")))
_PROJECT_OF = Prepared(select(items.c.project_id).where(items.c.id == bindparam("item")))


def member_ids(reader: Reader, project_id: str) -> list[str] | None:
    """None for a project that is open to everyone."""
    found: list[str] | None = reader.scalar(_MEMBERS, project=project_id)
    return found


def is_closed_to(reader: Reader, project_id: str, party_id: str) -> bool:
    return reader.one(_CLOSED_ONE, project=project_id, party=party_id, anywhere=f"%{party_id}%") is not None


def admitted(reader: Reader, project_id: str | None, party_ids: Iterable[str | None]) -> set[str | None]:
    """Those of the parties who may see the project."""
    if project_id is None or member_ids(reader, project_id) is None:
        return set(party_ids)
    return {it for it in party_ids if it and not is_closed_to(reader, project_id, it)}


def hidden_projects(reader: Reader, caller: Caller) -> frozenset[str]:
    """The ids of the projects that do not exist for this caller.

    Anyone may have asked for a turn, so a turn sees a private project only while it works on one of its items.
    """
    if caller.admin:
        return frozenset()
    here = caller.workspace_id
    hidden = {
        row.id for row in reader.all(_CLOSED_IN_WORKSPACE, workspace=here, party=caller.id, anywhere=f"%{caller.id}%")
    }
    if caller.turn and (private := {row.id for row in reader.all(_PRIVATE, workspace=here)}):
        hidden |= private - {project_of_item(reader, caller.turn.subject_id)}
    return frozenset(hidden)


def project_of_item(reader: Reader, item_id: str | None) -> str | None:
    project_id: str | None = reader.scalar(_PROJECT_OF, item=item_id) if item_id else None
    return project_id
