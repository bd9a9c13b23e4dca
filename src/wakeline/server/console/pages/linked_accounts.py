"""The forms for linked accounts, which appear in a user's own settings and on an admin's page about a person."""

from wakeline.pipeline.inbound import linking
from wakeline.pipeline.inbound.link_codes import issue_code
from wakeline.pipeline.providers.direct_chats import choose_chat
from wakeline.server.api.auth import require_admin
from wakeline.server.console.sections import Saved, Secret, Section, Visit
from wakeline.server.ops.people import NewLinkedAccount
from wakeline.store.transaction import Tx

section = Section(admins_only=False)


@section.form("/linked-accounts/code")
def new_code(tx: Tx, visit: Visit) -> Secret:
    return Secret("link_code", issue_code(tx, visit.caller.id)["code"])


@section.form("/linked-accounts")
def link(tx: Tx, visit: Visit) -> Saved:
    admin = require_admin(visit.caller)
    agent_uid, _, name = visit.fields["binding"].partition("/")
    new = NewLinkedAccount(agent_uid=agent_uid, binding_name=name, **visit.fields.only("user_uuid", "sender_id"))
    linking.link_by_admin(tx, admin, new.user_uuid, new.agent_uid, new.binding_name, new.sender_id)
    return Saved()


@section.form("/linked-accounts/{uuid}/confirm")
def confirm(tx: Tx, visit: Visit, uuid: str) -> None:
    linking.confirm_link(tx, visit.caller, uuid)


@section.form("/linked-accounts/{uuid}/notify")
async def notify_here(visit: Visit, uuid: str) -> None:
    await choose_chat(visit.app.adapters, visit.caller, uuid, notify=True)


@section.form("/linked-accounts/{uuid}/mute")
async def stop_notifying(visit: Visit, uuid: str) -> None:
    await choose_chat(visit.app.adapters, visit.caller, uuid, notify=False)


@section.form("/linked-accounts/{uuid}/delete")
def unlink(tx: Tx, visit: Visit, uuid: str) -> None:
    linking.remove_link(tx, visit.caller, uuid)
