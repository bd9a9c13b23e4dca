"""Starts cookie sessions: from a password, a one-time link, an invitation or the first set-up."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from wakeline.errors import BadRequest, Conflict, Forbidden, Unauthorized
from wakeline.i18n import msg
from wakeline.store.actors import Actor
from wakeline.store.schema import identity
from wakeline.store.schema.identity import users, workspaces
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.identity import credentials, passwords
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.names import display_name, fold
from wakeline.workspace.identity.sso_links import is_linked
from wakeline.workspace.identity.users import change_user, get_user
from wakeline.workspace.identity.workspaces import create_workspace, workspace_ids

_WRONG = msg("The email or the password is wrong")


@dataclass(frozen=True)
class UserAccount:
    user_id: str
    workspace_id: str
    workspace_name: str
    password_hash: str


@dataclass(frozen=True)
class Profile:
    name: str
    email: str
    password_hash: str


async def accounts_with_password(store: Store, email: str, password: str) -> list[UserAccount]:
    """Returns one account for each workspace in which this email has this password."""
    known = await store.read(_accounts, email)
    if not known:
        await passwords.matches(None, password)
    opened = [account for account in known if await passwords.matches(account.password_hash, password)]
    if not opened:
        raise Unauthorized(_WRONG)
    return opened


def enter_account(tx: Tx, account: UserAccount) -> str:
    """Starts a cookie session for a verified account, and returns its token."""
    if get_user(tx, tx.workspace_id, account.user_id).password_hash != account.password_hash:
        raise Unauthorized(_WRONG)
    # A password would let someone in after the identity provider has stopped doing so.
    if is_linked(tx, account.user_id, tx.settings.oidc_issuer):
        raise Forbidden("Use single sign-on. If that is down, ask an admin for a link, or run `wakeline sign-in-link`")
    return start_session(tx, account.user_id, "password")


def unspent(reader: Reader, kind: credentials.Kind, token: str) -> Any:
    found = credentials.find(reader, kind, token)
    if found is None or (kind == "setup" and workspace_ids(reader)):
        raise Unauthorized("This link has been used or has expired")
    return found


def follow_link(tx: Tx, token: str) -> str:
    return start_session(tx, credentials.spend(tx, "link", token).owner_id, "link")


def set_up(tx: Tx, token: str, workspace_name: str, admin: Profile) -> str:
    """Creates the first workspace and signs its admin in. Run it under a `new_workspace_id`."""
    if workspace_ids(tx):
        raise Conflict("Wakeline has been set up already; sign in instead")
    credentials.spend(tx, "setup", token)
    user_id = create_workspace(tx, workspace_name, admin.name).user_id
    _save_profile(tx, user_id, admin)
    return start_session(tx, user_id, "setup")


def invitation_link(tx: Tx, public_url: str, user_id: str, issued_by: str) -> str:
    """Returns a link for choosing the user's password, which also resets a forgotten one. Earlier invitations end."""
    user = get_user(tx, tx.workspace_id, user_id)
    credentials.revoke(tx, identity.credentials.c.owner_id == user.id, identity.credentials.c.kind == "invite")
    record(tx, "user.invited", user.id, user.name)
    return f"{public_url}/invite/{credentials.issue(tx, 'invite', 'user', user.id, issued_by=issued_by).token}"


def accept_invitation(tx: Tx, token: str, profile: Profile) -> str:
    user_id = credentials.spend(tx, "invite", token).owner_id
    _save_profile(tx, user_id, profile)
    return start_session(tx, user_id, "invitation")


def set_password(tx: Tx, user_id: str, password_hash: str, keep_session_id: str | None = None) -> None:
    """Sets a password, and revokes the user's other cookie sessions and unused links. Keys stay valid."""
    user = get_user(tx, tx.workspace_id, user_id)
    if not user.email:
        raise BadRequest("Give an email address first: a password signs in only together with one")
    tx.update(users, [{"id": user_id, "password_hash": password_hash}])
    record(tx, "user.password_set", user.id, user.name)
    its = identity.credentials.c
    credentials.revoke(tx, its.owner_id == user_id, its.kind != "key", its.id != (keep_session_id or ""))
    tx.touch("people")


def start_session(tx: Tx, user_id: str, method: str, lifetime: int | None = None) -> str:
    """Returns the cookie's token. `method` tells the audit log how the user proved who they are."""
    user = get_user(tx, tx.workspace_id, user_id)
    session = credentials.issue(tx, "session", "user", user_id, lifetime=lifetime)
    by = Actor("user", user.id, user.name, "console", session.id)
    record(tx, "user.signed_in", user.id, user.name, by=by, method=method)
    return session.token


def sign_out(tx: Tx, caller: Caller) -> None:
    its = identity.credentials.c
    credentials.revoke(tx, its.id == caller.credential_id, its.kind == "session")
    record(tx, "user.signed_out", caller.id, caller.name)


def _accounts(reader: Reader, email: str) -> list[UserAccount]:
    rows = reader.all(
        select(users.c.id, users.c.workspace_id, workspaces.c.name, users.c.password_hash)
        .join(workspaces, workspaces.c.id == users.c.workspace_id)
        .where(users.c.email == fold(email), users.c.password_hash.is_not(None), users.c.disabled_at.is_(None))
        .order_by(workspaces.c.id)
    )
    return [UserAccount(*row) for row in rows]


def _save_profile(tx: Tx, user_id: str, profile: Profile) -> None:
    tx.actor = Actor("user", user_id, display_name(profile.name), "console")
    change_user(tx, user_id, name=profile.name, email=profile.email)
    set_password(tx, user_id, profile.password_hash)
