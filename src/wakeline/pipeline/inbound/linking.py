"""Makes and removes links to provider accounts, and applies the change of trust to work that waits or runs."""

from sqlalchemy import delete

from wakeline.errors import BadRequest, Conflict, Forbidden
from wakeline.i18n import msg
from wakeline.pipeline.inbound.revocation import end_untrusted_work
from wakeline.pipeline.inbound.senders import release_if_trusted
from wakeline.store.schema.identity import linked_accounts
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Author
from wakeline.workspace.bindings.linked_accounts import (
    LinkedAccountView,
    change_link,
    get_link,
    record_link,
    show_link,
    store_link,
)
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.identity.workspaces import budgets_changed
from wakeline.workspace.notifications.parties import find_parties


def link_by_admin(
    tx: Tx, admin: Caller, user_id: str, agent_uid: str, binding_name: str, sender_id: str
) -> LinkedAccountView:
    """The sender need not have written yet. Repeating it changes nothing."""
    user, binding = get_user(tx, tx.workspace_id, user_id), routing_of(tx).named(agent_uid, binding_name)
    if binding.adapter == "web" and find_parties(tx, tx.workspace_id, [sender_id]):
        raise BadRequest(msg("In the web chat everyone is signed in, so there is nothing to link"))
    if (known := binding.links.get(sender_id)) and known.user_id == user.id:
        return show_link(get_link(tx, admin, known.id))
    _require_unlinked(tx, binding.adapter, binding.namespace, sender_id)
    return _took_effect(tx, admin, store_link(tx, user.id, binding, Author(id=sender_id), linked_by=admin.id))


def confirm_link(tx: Tx, caller: Caller, link_id: str) -> LinkedAccountView:
    link = get_link(tx, caller, link_id)
    if link.confirm_by is None:
        return show_link(link)
    get_user(tx, tx.workspace_id, link.user_id)
    _require_unlinked(tx, link.adapter, link.namespace, link.native_id)
    change_link(tx, link.id, confirm_by=None, linked_by=None if caller.id == link.user_id else caller.id)
    return _took_effect(tx, caller, link.id)


def remove_link(tx: Tx, caller: Caller, link_id: str) -> None:
    link = get_link(tx, caller, link_id)
    # Otherwise a member could step out of their budget, or out of reach of their removal.
    if link.linked_by and not caller.admin:
        raise Forbidden(msg("An admin made this link, so only an admin can remove it"))
    accounts = [] if link.confirm_by else routing_of(tx).accounts_of(link.user_id)
    tx.run(delete(linked_accounts).where(linked_accounts.c.id == link.id))
    tx.touch("people")
    if not link.confirm_by:
        record_link(tx, "user.account_unlinked", link)
        budgets_changed(tx)
        _review(tx, accounts, msg("Its sender's account was unlinked"))


def _require_unlinked(tx: Tx, adapter: str, namespace: str, sender_id: str) -> None:
    for person in routing_of(tx).people.values():
        if any((it.adapter, it.namespace, it.native_id) == (adapter, namespace, sender_id) for it in person.links):
            raise Conflict(msg("That account is linked to {name}; remove that link first", name=person.name))


def _took_effect(tx: Tx, caller: Caller, link_id: str) -> LinkedAccountView:
    tx.config_changed()
    link = get_link(tx, caller, link_id)
    record_link(tx, "user.account_linked", link)
    _review(tx, routing_of(tx).accounts_of(link.user_id), msg("Its sender was blocked"))
    return show_link(link)


def _review(tx: Tx, accounts: list[tuple[Binding, str]], reason: str) -> None:
    for earlier, sender_id in accounts:
        binding = routing_of(tx).by_id[earlier.id]
        if not release_if_trusted(tx, binding, sender_id):
            end_untrusted_work(tx, binding, sender_id, reason)
