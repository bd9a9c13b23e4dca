"""Lists, reads and archives a recipient's notifications. A turn token reaches only those of its session."""

from itertools import product
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import BigInteger, ColumnElement, Select, bindparam, func, literal, select

from wakeline.errors import NotFound
from wakeline.i18n import msg
from wakeline.store import slices
from wakeline.store.schema.notifications import inboxes, notifications
from wakeline.store.statements import select_as
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.events import audiences
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import canonical
from wakeline.workspace.notifications.project_access import hidden_projects
from wakeline.workspace.notifications.records import CountUpdate, Inbox, Notification, NotificationRow, read_inboxes
from wakeline.workspace.notifications.wakes import cancel_pending

MAX_LIMIT = 100
_MAX_OFFSET = 1 << 62
_READ_AT_ONCE = 200

_UNREAD = notifications.c.read_at.is_(None)
_SHOWN = notifications.c.archived_at.is_(None)
# Archiving also marks as read, so "unread" needs no second condition and matches its partial index.
_STATUSES = {"all": _SHOWN, "unread": _UNREAD, "read": _SHOWN & ~_UNREAD}


class Selection(Struct, frozen=True):
    status: Literal["all", "unread", "read"] = "all"
    project_id: str | None = None
    limit: int = 50
    offset: int = 0
    before: str | None = None
    """The uuid of a notification to continue after. Unlike a large `offset`, it scans no skipped rows."""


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
    """Lists notifications and marks the listed ones as read."""
    page = _page(tx, caller, selection)
    _mark_read(tx, caller, page)
    return Listing([stored.shown() for stored in page], unread_count(tx, caller))


def mark_read(tx: Tx, caller: Caller, uuid: str) -> Notification:
    stored = _get(tx, caller, uuid)
    _mark_read(tx, caller, [stored])
    return stored.shown()


def comment_of(reader: Reader, caller: Caller, uuid: str) -> str | None:
    """The id of the comment that a notification is about, if any."""
    return _get(reader, caller, uuid).comment_id


def archive(tx: Tx, caller: Caller, uuid: str) -> Notification:
    stored = _get(tx, caller, uuid)
    _mark_read(tx, caller, [stored])
    if stored.archived_at is None:
        stored.archived_at = tx.now
        tx.update(notifications, [stored], ("id", "archived_at"))
    return stored.shown()


async def read_all(store: Store, caller: Caller, project_id: str | None = None) -> int:
    """Marks all notifications as read and returns how many were unread. Those that arrive meanwhile stay unread."""
    count, newest = await store.read(_unread_so_far, caller, project_id)
    if count:
        subject = {"recipient": caller.id, "session": caller.turn and caller.turn.session_id, "project": project_id}
        reading = _READING[bool(caller.turn), bool(project_id)]
        bulk_id = await store.write(caller.workspace_id, reading.begin, newest=newest, **subject)
        await slices.finish(store, caller.workspace_id, bulk_id)
    return count


def _unread_so_far(reader: Reader, caller: Caller, project_id: str | None) -> tuple[int, str | None]:
    unread = select(func.count(), func.max(notifications.c.id)).where(_own(caller), _UNREAD)
    count, newest = reader.one(unread.where(notifications.c.project_id == project_id) if project_id else unread)
    return count, newest


def _read_slice(tx: Tx, subject: slices.Subject, rows: list[Any]) -> None:
    _save_read(tx, subject["recipient"], rows, cancels_turns=not subject["session"])


def _reading(in_session: bool, in_project: bool) -> slices.BulkWrite:
    rows = select(*notifications.c["id", "turn_id"]).where(notifications.c.id <= bindparam("newest"))
    wanted = _UNREAD & (notifications.c.project_id == bindparam("project")) if in_project else _UNREAD
    if in_session:
        stage = slices.scan_stage(rows.where(notifications.c.session_id == bindparam("session")), wanted, _read_slice)
    else:
        own = rows.where(notifications.c.recipient_id == bindparam("recipient"), wanted)
        stage = slices.drain_stage(own.order_by(notifications.c.id.desc()), _read_slice, _READ_AT_ONCE)
    return slices.BulkWrite(f"read {'session' if in_session else 'inbox'}{' by project' if in_project else ''}", stage)


_READING = {scope: _reading(*scope) for scope in product((False, True), repeat=2)}


def withdraw_project(tx: Tx, project_id: str, recipient_ids: list[str]) -> None:
    """For those who may no longer see a project: its notifications stop counting as unread, and wake nobody."""
    unread = select(notifications.c.id).where(notifications.c.project_id == project_id, _UNREAD)
    for recipient_id in recipient_ids:
        theirs = unread.where(notifications.c.recipient_id == recipient_id)
        if newest := tx.scalar(theirs.order_by(notifications.c.id.desc()).limit(1)):
            _READING[False, True].begin(tx, newest=newest, recipient=recipient_id, session=None, project=project_id)


def _own(caller: Caller) -> ColumnElement[bool]:
    if caller.turn:
        return notifications.c.session_id == caller.turn.session_id
    return notifications.c.recipient_id == caller.id


def _newest_first(caller: Caller, selection: Selection) -> Select[*tuple[Any, ...]]:
    query = select_as(NotificationRow, notifications).where(_own(caller), _STATUSES[selection.status])
    if selection.project_id:
        query = query.where(notifications.c.project_id == selection.project_id)
    if selection.before:
        query = query.where(notifications.c.id < canonical(selection.before))
    return query.order_by(notifications.c.id.desc())


def _page(reader: Reader, caller: Caller, selection: Selection) -> list[NotificationRow]:
    limit, offset = min(max(selection.limit, 1), MAX_LIMIT), min(max(selection.offset, 0), _MAX_OFFSET)
    skipped = literal(offset, BigInteger)
    query = _newest_first(caller, selection).where(*_in_visible_projects(reader, caller))
    return [NotificationRow(*row) for row in reader.all(query.limit(limit).offset(skipped))]


def _in_visible_projects(reader: Reader, caller: Caller) -> list[ColumnElement[bool]]:
    hidden = hidden_projects(reader, caller)
    return [notifications.c.project_id.is_(None) | notifications.c.project_id.not_in(hidden)] if hidden else []


def _get(reader: Reader, caller: Caller, uuid: str) -> NotificationRow:
    query = select_as(NotificationRow, notifications).where(notifications.c.id == canonical(uuid), _own(caller))
    row = reader.one(query.where(*_in_visible_projects(reader, caller)))
    if row is None:
        raise NotFound("Notification not found")
    return NotificationRow(*row)


def _mark_read(tx: Tx, caller: Caller, found: list[NotificationRow]) -> None:
    unread = [stored for stored in found if stored.read_at is None]
    if not unread:
        return
    for stored in unread:
        stored.read_at = tx.now
    _save_read(tx, caller.id, unread, cancels_turns=not caller.turn)


def _save_read(tx: Tx, recipient_id: str, unread: list[Any], *, cancels_turns: bool) -> None:
    tx.update(notifications, [{"id": stored.id, "read_at": tx.now} for stored in unread])
    inbox = read_inboxes(tx, tx.workspace_id, [recipient_id])[recipient_id]
    inbox.unread -= len(unread)
    tx.upsert(inboxes, [inbox])
    tx.emit(audiences.recipient(recipient_id), CountUpdate(inbox.unread))
    if cancels_turns:
        cancel_pending(tx, (stored.turn_id for stored in unread), msg("The agent read the notification itself"))
