"""Stores, finds and shows the links between users and their provider accounts."""

from typing import Any, Literal, TypedDict

from sqlalchemy import Select, or_, select

from wakeline.common.clock import iso
from wakeline.errors import NotFound
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.identity import linked_accounts, users
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Author
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.people import DirectChat


class LinkedAccountView(TypedDict):
    """A provider account of a user. An `unconfirmed` one has no effect, and a `shut` one's user was removed."""

    uuid: str
    user_uuid: str
    user_name: str
    adapter: str
    sender_id: str
    sender_name: str | None
    status: Literal["unconfirmed", "linked", "shut"]
    by_admin: bool
    notify: bool
    created_at: str


def store_link(tx: Tx, user_id: str, binding: Binding, sender: Author, **more: Any) -> str:
    row = {
        "id": tx.new_id(),
        "workspace_id": tx.workspace_id,
        "user_id": user_id,
        "adapter": binding.adapter,
        "namespace": binding.namespace,
        "native_id": sender.id,
        "name": sender.name and sender.name[:200],
        "binding_id": binding.id,
        "notify": False,
        "created_at": tx.now,
    }
    tx.insert(linked_accounts, [row | more])
    tx.touch("people")
    return str(row["id"])


def change_link(tx: Tx, link_id: str, **changes: Any) -> None:
    tx.update(linked_accounts, [{"id": link_id, **changes}])
    tx.config_changed()
    tx.touch("people")


def keep_direct_chat(tx: Tx, link_id: str, chat: DirectChat) -> None:
    change_link(tx, link_id, **chat._asdict())


def record_link(tx: Tx, action: str, link: Any, **details: Any) -> None:
    record(tx, action, link.user_id, link.user_name, adapter=link.adapter, sender=link.native_id, **details)


def get_link(reader: Reader, caller: Caller, link_id: str) -> Any:
    found = reader.one(_visible(reader, caller).where(linked_accounts.c.id == link_id))
    if found is None:
        raise NotFound("Linked account not found")
    return found


def list_links(reader: Reader, caller: Caller, user_id: str | None, paging: Paging) -> Page[LinkedAccountView]:
    query = _visible(reader, caller)
    if user_id:
        query = query.where(linked_accounts.c.user_id == user_id)
    return read_page(reader, query, linked_accounts.c.id, paging).shown(show_link)


def links_of(reader: Reader, caller: Caller, user_id: str | None) -> list[LinkedAccountView]:
    """One user's links or, with None, those of removed users."""
    whose = linked_accounts.c.user_id == user_id if user_id else users.c.disabled_at.is_not(None)
    return [show_link(it) for it in reader.all(_visible(reader, caller).where(whose).order_by(linked_accounts.c.id))]


def show_link(link: Any) -> LinkedAccountView:
    return {
        "uuid": link.id,
        "user_uuid": link.user_id,
        "user_name": link.user_name,
        "adapter": link.adapter,
        "sender_id": link.native_id,
        "sender_name": link.name,
        "status": "unconfirmed" if link.confirm_by else "shut" if link.disabled_at else "linked",
        "by_admin": link.linked_by is not None,
        "notify": link.notify,
        "created_at": iso(link.created_at),
    }


def _visible(reader: Reader, caller: Caller) -> Select[*tuple[Any, ...]]:
    """An admin sees everyone's links, and a member their own."""
    link = linked_accounts.c
    query = (
        select(linked_accounts, users.c.name.label("user_name"), users.c.disabled_at)
        .join(users, users.c.id == link.user_id)
        .where(link.workspace_id == caller.workspace_id, or_(link.confirm_by.is_(None), link.confirm_by > reader.now))
    )
    return query if caller.admin else query.where(link.user_id == caller.id)
