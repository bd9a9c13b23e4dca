"""The signed-in user's settings: profile, password, language and theme. For an admin, also the workspace's."""

from typing import get_args

from fastapi import Response

from wakeline.common.clock import DAY
from wakeline.errors import Forbidden
from wakeline.server.api.auth import SESSION_COOKIE, require_admin
from wakeline.server.console.languages import LANGUAGE_COOKIE, LANGUAGES
from wakeline.server.console.pages.entrance import set_cookie, sso_url, throttle_password_check
from wakeline.server.console.rendering import THEME_COOKIE, THEMES, View
from wakeline.server.console.sections import Saved, Section, Visit, redirect
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.linked_accounts import links_of
from wakeline.workspace.identity import passwords, sign_in
from wakeline.workspace.identity.sso_links import is_linked
from wakeline.workspace.identity.users import change_user, get_user, set_user_timezone
from wakeline.workspace.identity.workspaces import oldest_workspace_id, set_timezone, show_workspace
from wakeline.workspace.notifications.kinds import BoardAction
from wakeline.workspace.notifications.preferences import ACTION_OF, get_preferences, set_preferences

section = Section(admins_only=False)


@section.page("/settings")
def settings(reader: Reader, visit: Visit) -> View:
    return View(
        "settings",
        user=get_user(reader, visit.workspace_id, visit.caller.id),
        preferences=get_preferences(reader, visit.caller),
        timezone=show_workspace(reader, visit.workspace_id)["timezone"],
        actions={name: it for name, it in ACTION_OF.items() if visit.caller.admin or it in get_args(BoardAction)},
        links=links_of(reader, visit.caller, visit.caller.id),
        sso_url=sso_url(visit.app, "/settings") if oldest_workspace_id(reader) == visit.workspace_id else None,
        sso_linked=is_linked(reader, visit.caller.id, reader.settings.oidc_issuer),
        languages=LANGUAGES,
        themes=THEMES,
    )


@section.form("/settings/profile")
def save_profile(tx: Tx, visit: Visit) -> Saved:
    change_user(tx, visit.caller.id, name=visit.fields["name"], email=visit.fields.get("email"))
    return Saved()


@section.form("/settings/timezone")
def save_own_timezone(tx: Tx, visit: Visit) -> Saved:
    set_user_timezone(tx, visit.caller.id, visit.fields["own_timezone"])
    return Saved()


@section.form("/settings/workspace")
def save_workspace(tx: Tx, visit: Visit) -> Saved:
    require_admin(visit.caller)
    set_timezone(tx, visit.fields["timezone"])
    return Saved()


@section.form("/settings/password")
async def save_password(visit: Visit) -> Saved:
    store, caller = visit.app.store, visit.caller
    user = await store.read(get_user, visit.workspace_id, caller.id)
    if user.password_hash:
        with throttle_password_check(visit.request, caller.id):
            if not await passwords.matches(user.password_hash, visit.fields["current"]):
                raise Forbidden("The current password is wrong")
    hashed = await passwords.hash_password(visit.fields["password"])
    await store.write(visit.workspace_id, sign_in.set_password, caller.id, hashed, caller.credential_id)
    return Saved()


@section.form("/settings/notifications")
def save_preferences(tx: Tx, visit: Visit) -> Saved:
    set_preferences(tx, visit.caller, {visit.fields["kind"]: visit.fields["kind"] in visit.fields})
    return Saved()


@section.form("/settings/appearance")
async def save_appearance(visit: Visit) -> Response:
    response = redirect(visit.request, "/settings")
    for cookie, name, known in ((LANGUAGE_COOKIE, "language", LANGUAGES), (THEME_COOKIE, "theme", THEMES)):
        if visit.fields[name] in known:
            set_cookie(visit.request, response, cookie, visit.fields[name], 365 * DAY)
    return response


@section.form("/sign-out")
async def sign_out(visit: Visit) -> Response:
    await visit.app.store.write(visit.workspace_id, sign_in.sign_out, visit.caller)
    response = redirect(visit.request, "/sign-in")
    set_cookie(visit.request, response, SESSION_COOKIE, "", 0)
    return response
