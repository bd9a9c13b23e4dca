"""Creates and finds workspaces. Workspaces share no data."""

from typing import TypedDict

from msgspec import Struct
from sqlalchemy import select, update

from wakeline.common import clock
from wakeline.common.ids import STAMPS_PER_MILLISECOND, first_id_at, ordered_id, stamp_of
from wakeline.common.timezones import machine_zone, require_zone
from wakeline.errors import NotFound
from wakeline.store.schema.identity import users, workspaces
from wakeline.store.slices import leave_for_later
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record_changes
from wakeline.workspace.identity.names import display_name
from wakeline.workspace.identity.users import add_user, admin_ids, get_user

NO_WORKSPACE = ""
"""Used in place of a workspace id for a write that concerns the whole installation. It takes no lock."""

BUDGET_REVIEW = "review budgets"
"""The bulk write that releases the turns for which a budget has room again."""


class Member(Struct, frozen=True):
    workspace_id: str
    user_id: str
    name: str


class WorkspaceView(TypedDict):
    uuid: str
    name: str
    timezone: str


def show_workspace(reader: Reader, workspace_id: str) -> WorkspaceView:
    row = reader.one(select(*workspaces.c["name", "timezone"]).where(workspaces.c.id == workspace_id))
    return {"uuid": workspace_id, "name": row.name, "timezone": row.timezone or machine_zone()}


def workspace_timezone(tx: Tx) -> str:
    return show_workspace(tx, tx.workspace_id)["timezone"]


def set_timezone(tx: Tx, typed: str | None) -> WorkspaceView:
    """Without a zone, the workspace follows the machine's again."""
    zone = require_zone(typed) if typed and typed.strip() else None
    old = tx.one(select(workspaces).where(workspaces.c.id == tx.workspace_id))
    record_changes(tx, "workspace.changed", old.id, old.name, old._asdict(), {"timezone": zone})
    tx.run(update(workspaces).where(workspaces.c.id == tx.workspace_id).values(timezone=zone))
    budgets_changed(tx)
    return show_workspace(tx, tx.workspace_id)


def budgets_changed(tx: Tx) -> None:
    """Call after changing a budget, or the zone in which a budget's day begins."""
    tx.config_changed()
    leave_for_later(tx, BUDGET_REVIEW, [{}])


def new_workspace_id() -> str:
    return ordered_id(clock.now() * STAMPS_PER_MILLISECOND)


def next_workspace_id(reader: Reader) -> str:
    """Returns an id that sorts last even if the clock went back, as the first workspace has the operator's rights."""
    return max([new_workspace_id(), *(ordered_id(stamp_of(known) + 1) for known in workspace_ids(reader))])


def create_workspace(tx: Tx, name: str, admin_name: str = "Admin") -> Member:
    """Creates a workspace and its first admin. Run it under a `new_workspace_id`."""
    tx.insert(workspaces, [{"id": tx.workspace_id, "name": display_name(name), "created_at": tx.now}])
    admin = add_user(tx, admin_name, "admin")
    return Member(tx.workspace_id, admin.id, admin.name)


def workspace_ids(reader: Reader) -> list[str]:
    """Returns all workspace ids, oldest first."""
    return [row.id for row in reader.all(select(workspaces.c.id).order_by(workspaces.c.id))]


def oldest_workspace_id(reader: Reader) -> str | None:
    """Returns the id of the oldest workspace, which is the operator's."""
    return next(iter(workspace_ids(reader)), None)


def first_admin(reader: Reader, workspace_id: str | None = None) -> Member:
    """Returns the oldest admin of the given (or oldest) workspace. Local CLI commands act as this user."""
    known = workspace_ids(reader)
    if not known:
        raise NotFound("There is no workspace yet: open the set-up link, or run `wakeline workspace create NAME`")
    if workspace_id and workspace_id not in known:
        raise NotFound("Workspace not found; `wakeline workspace list` shows the uuids")
    chosen = workspace_id or known[0]
    admin = get_user(reader, chosen, admin_ids(reader, chosen)[0])
    return Member(chosen, admin.id, admin.name)


def member(reader: Reader, user_id: str) -> Member:
    workspace_id = reader.scalar(select(users.c.workspace_id).where(users.c.id == user_id))
    user = get_user(reader, workspace_id or NO_WORKSPACE, user_id)
    return Member(user.workspace_id, user.id, user.name)


def first_unwritten_id(reader: Reader, workspace_id: str) -> str:
    """Returns an id below that of every row added to the workspace after this snapshot."""
    stamp = reader.scalar(select(workspaces.c.id_stamp).where(workspaces.c.id == workspace_id))
    return first_id_at((stamp or 0) // STAMPS_PER_MILLISECOND)
