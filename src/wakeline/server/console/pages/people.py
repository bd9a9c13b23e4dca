"""Members, invitations, and the keys of people and agents."""

from wakeline.pipeline.inbound.chat import WEB
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Redirect, Saved, Secret, Section, Visit
from wakeline.server.ops.offboarding import change_member, remove_member
from wakeline.server.ops.people import NewKey, NewUser, UserChange, issue_key
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.linked_accounts import links_of
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.identity import credentials, users
from wakeline.workspace.identity.sign_in import invitation_link

section = Section(admins_only=True)


@section.page("/people")
def everyone(reader: Reader, visit: Visit) -> View:
    page = users.list_users(reader, visit.workspace_id, visit.paging)
    return View("people/list", page=page, shut=links_of(reader, visit.caller, None))


@section.page("/people/{uuid}")
def person(reader: Reader, visit: Visit, uuid: str) -> View:
    user = users.get_user(reader, visit.workspace_id, uuid)
    keys = credentials.list_keys(reader, visit.workspace_id, user.id, visit.paging)
    bindings = Routing(reader, visit.workspace_id).by_id.values()
    return View(
        "people/one",
        user=user,
        keys=keys,
        only_admin=users.admin_ids(reader, visit.workspace_id) == [user.id],
        links=links_of(reader, visit.caller, user.id),
        bindings={f"{it.agent_uid}/{it.name}": f"{it.agent_uid}/{it.name}" for it in bindings if it.adapter != WEB},
    )


@section.form("/people")
def invite(tx: Tx, visit: Visit) -> Secret:
    new = NewUser.model_validate(visit.fields.filled("name", "email", "role"))
    user = users.add_user(tx, new.name, new.role, new.email)
    return Secret("invitation", invitation_link(tx, visit.app.public_url, user.id, visit.caller.id))


@section.form("/people/{uuid}")
def change(tx: Tx, visit: Visit, uuid: str) -> Saved:
    wanted = UserChange.model_validate(visit.fields.only("name", "email", "role"))
    change_member(tx, uuid, name=wanted.name, role=wanted.role, email=wanted.email)
    return Saved()


@section.form("/people/{uuid}/invitation")
def invite_again(tx: Tx, visit: Visit, uuid: str) -> Secret:
    return Secret("invitation", invitation_link(tx, visit.app.public_url, uuid, visit.caller.id))


@section.form("/people/{uuid}/delete")
def remove(tx: Tx, _visit: Visit, uuid: str) -> Redirect:
    remove_member(tx, uuid)
    return Redirect("/people")


@section.form("/keys")
def add_key(tx: Tx, visit: Visit) -> Secret:
    new = NewKey.model_validate(visit.fields.filled("agent_uid", "user_uuid", "label"))
    return Secret("agent_key" if new.agent_uid else "key", issue_key(tx, visit.caller, new).token)


@section.form("/keys/{uuid}/delete")
def revoke_key(tx: Tx, _visit: Visit, uuid: str) -> None:
    credentials.revoke_key(tx, uuid)
