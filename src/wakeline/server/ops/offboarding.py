"""Removes and demotes users, and revokes whatever depended on the rights that they lose."""

from typing import Any

from wakeline.pipeline.inbound.chat import WEB
from wakeline.pipeline.inbound.revocation import drop_approver, revoke_admin, revoke_user
from wakeline.store.schema import identity
from wakeline.store.schema.bindings import bindings
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity import credentials, users


def remove_member(tx: Tx, user_id: str) -> None:
    was_admin = users.get_user(tx, tx.workspace_id, user_id).role == "admin"
    users.remove_user(tx, user_id)
    if was_admin:
        _revoke_unused_links(tx, user_id)
    revoke_user(tx, user_id)
    for binding in [it for it in routing_of(tx).by_id.values() if it.adapter == WEB]:
        drop_approver(tx, binding, user_id)


def change_member(
    tx: Tx, user_id: str, *, name: str | None = None, role: users.Role | None = None, email: str | None = None
) -> Any:
    before = users.get_user(tx, tx.workspace_id, user_id)
    user = users.change_user(tx, user_id, name=name, role=role, email=email)
    if user.email != before.email:
        users.mark_email_given(tx, user)
    if (before.role, user.role) == ("admin", "member"):
        _revoke_unused_links(tx, user_id)
        revoke_admin(tx, user_id)
    return user


def _revoke_unused_links(tx: Tx, admin_id: str) -> None:
    """An invitation, a sign-in link or a pairing code that a former admin kept would let them back in."""
    issued = identity.credentials.c
    credentials.revoke(tx, issued.issued_by == admin_id, issued.owner_id != admin_id)
    # A pairing code has no recorded maker. It lasts an hour and is easily made again, so all of them go.
    pairing = [it.id for it in routing_of(tx).by_id.values() if it.pairing_digest]
    tx.update(bindings, [{"id": it, "pairing_digest": None, "pairing_until": None} for it in pairing])
    tx.config_changed()
