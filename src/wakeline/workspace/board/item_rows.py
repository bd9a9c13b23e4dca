"""Saves an item together with its counts, change event, notifications and turns. All item edits go through here."""

from sqlalchemy import bindparam, update

from wakeline.i18n import msg
from wakeline.store.schema.board import item_counts, items
from wakeline.store.search_index import index_later
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.board.events import Change, publish
from wakeline.workspace.board.recipients import notifications_for_change, notify_recipients
from wakeline.workspace.board.records import Item, Kind
from wakeline.workspace.board.rules import STATUSES, UNFINISHED
from wakeline.workspace.board.versions import advance
from wakeline.workspace.notifications.parties import Party
from wakeline.workspace.notifications.wakes import withdraw

_HANDING_OVER = ("task_assigned", "task_reopened", "idea_claimed")

_ADD_TO_COUNT = Prepared(
    update(item_counts)
    .where(*(item_counts.c[name] == bindparam(f"its_{name}") for name in ("project_id", "kind", "status")))
    .values(total=item_counts.c.total + bindparam("by"))
)


def new_item(tx: Tx, project_id: str, kind: Kind, creator_id: str) -> Item:
    return Item(tx.new_id(), tx.workspace_id, project_id, kind, creator_id, tx.now, tx.now, STATUSES[kind][0])


def save(tx: Tx, actor: Party, before: Item | None, after: Item) -> None:
    after.owed_by = after.assignee_id if after.status in UNFINISHED else None
    if after == before:
        return
    after.updated_at = tx.now
    if before:
        advance(before, after)
    tx.upsert(items, [after])
    if before is None or (before.title, before.body) != (after.title, after.body):
        index_later(tx, items, [after.id])
    if before is None or before.status != after.status:
        count(tx, after, 1)
        if before:
            count(tx, before, -1)
    publish(tx, [Change(after.project_id, after.kind, after.id, "updated" if before else "created")])
    if before and before.owed_by not in (None, after.owed_by):
        withdraw(tx, [after.id], msg("The {kind} no longer waits for this agent", kind=after.kind), _HANDING_OVER)
    notify_recipients(tx, actor, after, notifications_for_change(tx, actor, before, after))


def count(tx: Tx, item: Item, by: int) -> None:
    if not tx.run(_ADD_TO_COUNT, its_project_id=item.project_id, its_kind=item.kind, its_status=item.status, by=by):
        tx.insert(item_counts, [{"project_id": item.project_id, "kind": item.kind, "status": item.status, "total": by}])
