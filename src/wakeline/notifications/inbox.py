"""A recipient's own notifications. A turn token reaches only those of its session."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import BigInteger, ColumnElement, Select, func, literal, select

from wakeline.errors import NotFound
from wakeline.identity.callers import Caller
from wakeline.live import audiences
from wakeline.notifications.parties import canonical
from wakeline.notifications.records import CountUpdate, Inbox, Notification, Stored, read_inboxes
from wakeline.notifications.wakes import cancel_pending
from wakeline.store.schema.notifications import inboxes, notifications
from wakeline.store.statements import select_as
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx

MAX_LIMIT = 100
_MAX_OFFSET = 1 << 62
# Reading a large backlog takes many short transactions, so that nobody else waits for it.
_READ_AT_ONCE = 1000

_UNREAD = notifications.c.read_at.is_(None)
_SHOWN = notifications.c.archived_at.is_(None)
# Archiving also reads, so "unread" needs no second condition and matches its own index.
_STATUSES = {"all": _SHOWN, "unread": _UNREAD, "read": _SHOWN & ~_UNREAD}


@dataclass(frozen=True)
class Selection:
    status: Literal["all", "unread", "read"] = "all"
    project_id: str | None = None
    limit: int = 50
    offset: int = 0
    before: str | None = None
    """A notification's uuid. Unlike a large `offset`, it costs nothing."""


class Listing(Struct, rename="camel"):
    notifications: list[Notification]
    unread_count: int


def inbox_of(reader: Reader, caller: Caller) -> Inbox:
    return read_inboxes(reader, caller.workspace_id, [caller.id])[caller.id]


def unread_count(reader: Reader, caller: Caller) -> int:
    if caller.turn:
        return int(reader.scalar(select(func.count()).where(_own(caller), _UNREAD)))
    return inbox_of(reader, caller).unread


def list_notifications(reader: Reader, caller: Caller, selection: Selection) -> Listing:
    return Listing([stored.shown() for stored in _page(reader, caller, selection)], unread_count(reader, caller))


def take_notifications(tx: Tx, caller: Caller, selection: Selection) -> Listing:
    """Lists, and marks what it lists as read."""
    page = _page(tx, caller, selection)
    _mark_read(tx, caller, page)
    return Listing([stored.shown() for stored in page], unread_count(tx, caller))


def mark_read(tx: Tx, caller: Caller, uuid: str) -> Notification:
    stored = _get(tx, caller, uuid)
    _mark_read(tx, caller, [stored])
    return stored.shown()


def archive(tx: Tx, caller: Caller, uuid: str) -> Notification:
    stored = _get(tx, caller, uuid)
    _mark_read(tx, caller, [stored])
    if stored.archived_at is None:
        stored.archived_at = tx.now
        tx.update(notifications, [stored], ("id", "archived_at"))
    return stored.shown()


async def read_all(store: Store, caller: Caller, project_id: str | None = None) -> int:
    """Returns how many it marked. Those that arrive meanwhile stay unread."""
    total, before = 0, None
    while True:
        selection = Selection("unread", project_id, before=before)
        marked = await store.write(caller.workspace_id, _read_some, caller, selection)
        total += len(marked)
        if len(marked) < _READ_AT_ONCE:
            return total
        before = marked[-1].id


def _read_some(tx: Tx, caller: Caller, selection: Selection) -> list[Stored]:
    found = [Stored(*row) for row in tx.all(_newest_first(caller, selection).limit(_READ_AT_ONCE))]
    _mark_read(tx, caller, found)
    return found


def _own(caller: Caller) -> ColumnElement[bool]:
    if caller.turn:
        return notifications.c.session_id == caller.turn.session_id
    return notifications.c.recipient_id == caller.id


def _newest_first(caller: Caller, selection: Selection) -> Select[*tuple[Any, ...]]:
    query = select_as(Stored, notifications).where(_own(caller), _STATUSES[selection.status])
    if selection.project_id:
        query = query.where(notifications.c.project_id == selection.project_id)
    if selection.before:
        query = query.where(notifications.c.id < canonical(selection.before))
    return query.order_by(notifications.c.id.desc())


def _page(reader: Reader, caller: Caller, selection: Selection) -> list[Stored]:
    limit, offset = min(max(selection.limit, 1), MAX_LIMIT), min(max(selection.offset, 0), _MAX_OFFSET)
    skipped = literal(offset, BigInteger)
    return [Stored(*row) for row in reader.all(_newest_first(caller, selection).limit(limit).offset(skipped))]


def _get(reader: Reader, caller: Caller, uuid: str) -> Stored:
    row = reader.one(select_as(Stored, notifications).where(notifications.c.id == canonical(uuid), _own(caller)))
    if row is None:
        raise NotFound("Notification not found")
    return Stored(*row)


def _mark_read(tx: Tx, caller: Caller, found: list[Stored]) -> None:
    unread = [stored for stored in found if stored.read_at is None]
    if not unread:
        return
    for stored in unread:
        stored.read_at = tx.now
    tx.update(notifications, [{"id": stored.id, "read_at": tx.now} for stored in unread])
    inbox = inbox_of(tx, caller)
    inbox.unread -= len(unread)
    tx.upsert(inboxes, [inbox])
    tx.emit(audiences.recipient(caller.id), CountUpdate(inbox.unread))
    if not caller.turn:
        cancel_pending(tx, (stored.turn_id for stored in unread), "The agent read the notification itself")
