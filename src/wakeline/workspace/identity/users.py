"""Adds, changes, removes and finds a workspace's users."""

import re
from typing import Any, Literal, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso
from wakeline.common.timezones import require_zone
from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema import identity
from wakeline.store.schema.identity import users
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.budget import SavedBudget
from wakeline.workspace.audit.recording import record, record_changes
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.names import display_name, fold

Role = Literal["admin", "member"]

_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,255}")


class UserView(TypedDict):
    uuid: str
    name: str
    email: str | None
    role: Role
    timezone: str | None
    budget: SavedBudget | None
    created_at: str


def add_user(tx: Tx, name: str, role: Role, email: str | None = None) -> Any:
    user_id = tx.new_id()
    row = {"name": display_name(name), "email": _free_email(tx, email, user_id) if email else None, "role": role}
    row["given_email"] = _digest(row["email"])
    tx.insert(users, [{"id": user_id, "workspace_id": tx.workspace_id, "created_at": tx.now, **row}])
    record(tx, "user.added", user_id, str(row["name"]), role=role)
    tx.touch("people")
    return get_user(tx, tx.workspace_id, user_id)


def find_user(reader: Reader, workspace_id: str, user_id: str) -> Any:
    return reader.one(_active(workspace_id).where(users.c.id == user_id))


def find_by_email(tx: Tx, email: str) -> Any:
    return tx.one(_active(tx.workspace_id).where(users.c.email == fold(email)))


def mark_email_given(tx: Tx, user: Any) -> None:
    """Notes that an admin chose the user's present email."""
    tx.update(users, [{"id": user.id, "given_email": _digest(user.email)}])


def email_was_given(user: Any) -> bool:
    """False if the user chose their email themselves. Wakeline sends no mail, so nobody has checked that one."""
    return bool(user.email) and user.given_email == _digest(user.email)


def was_removed(tx: Tx, email: str) -> bool:
    wanted = _digest(fold(email))
    removed = select(users.c.id).where(users.c.workspace_id == tx.workspace_id, users.c.disabled_at.is_not(None))
    return tx.one(removed.where((users.c.given_email == wanted) | (users.c.last_email == wanted))) is not None


def get_user(reader: Reader, workspace_id: str, user_id: str) -> Any:
    found = find_user(reader, workspace_id, user_id)
    if found is None:
        raise NotFound("User not found")
    return found


def admin_ids(reader: Reader, workspace_id: str) -> list[str]:
    """Returns the ids of the workspace's admins, oldest first."""
    return [user.id for user in reader.all(_active(workspace_id).where(users.c.role == "admin").order_by(users.c.id))]


def list_users(reader: Reader, workspace_id: str, paging: Paging) -> Page[UserView]:
    return read_page(reader, _active(workspace_id), users.c.id, paging).shown(show_user)


def change_user(
    tx: Tx, user_id: str, *, name: str | None = None, role: Role | None = None, email: str | None = None
) -> Any:
    """None leaves a field as it is, and a blank `email` removes it."""
    user = get_user(tx, tx.workspace_id, user_id)
    if role == "member":
        _keep_an_admin(tx, user_id)
    row = {
        "id": user_id,
        "name": user.name if name is None else display_name(name),
        "role": role or user.role,
        "email": user.email if email is None else _changed_email(tx, user, email),
    }
    tx.update(users, [row])
    record_changes(tx, "user.changed", user_id, user.name, user._asdict(), row)
    tx.config_changed()
    tx.touch("people")
    return get_user(tx, tx.workspace_id, user_id)


def set_user_timezone(tx: Tx, user_id: str, typed: str | None) -> None:
    """A blank zone leaves it to the providers."""
    user = get_user(tx, tx.workspace_id, user_id)
    change = {"timezone": require_zone(typed) if typed and typed.strip() else None}
    tx.update(users, [{"id": user.id, **change}])
    record_changes(tx, "user.changed", user.id, user.name, {"timezone": user.timezone}, change)
    tx.config_changed()
    tx.touch("people")


def remove_user(tx: Tx, user_id: str) -> None:
    """Disables a user. The row stays, so that the user's work keeps its author."""
    user = get_user(tx, tx.workspace_id, user_id)
    _keep_an_admin(tx, user_id)
    record(tx, "user.removed", user_id, user.name)
    erased = {"email": None, "last_email": _digest(user.email), "password_hash": None}
    tx.update(users, [{"id": user_id, "disabled_at": tx.now, **erased}])
    credentials.revoke(tx, identity.credentials.c.owner_id == user_id)
    tx.touch("people")


def show_user(user: Any) -> UserView:
    return {
        "uuid": user.id,
        "name": user.name,
        "email": user.email,
        "role": user.role,
        "timezone": user.timezone,
        "budget": user.budget,
        "created_at": iso(user.created_at),
    }


def _active(workspace_id: str) -> Any:
    return select(users).where(users.c.workspace_id == workspace_id, users.c.disabled_at.is_(None))


def _digest(email: str | None) -> str | None:
    return email and credentials.digest(email)


def _keep_an_admin(tx: Tx, leaving_id: str) -> None:
    if admin_ids(tx, tx.workspace_id) == [leaving_id]:
        raise Conflict("This is the workspace's only admin; make another user an admin first")


def _changed_email(tx: Tx, user: Any, email: str) -> str | None:
    if email.strip():
        return _free_email(tx, email, user.id)
    if user.email and user.password_hash:
        raise Conflict("`email` cannot be removed, because signing in with the password needs it")
    return None


def _free_email(tx: Tx, email: str, user_id: str) -> str:
    folded = fold(email)
    if not _EMAIL.fullmatch(folded):
        raise BadRequest("`email` must look like name@example.com")
    if (owner := find_by_email(tx, folded)) and owner.id != user_id:
        raise Conflict("Another user of this workspace has that `email`")
    return folded
