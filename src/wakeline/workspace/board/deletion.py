"""Deletes items, with their comments and their pending turns."""

from typing import Any

from sqlalchemy import bindparam, select, true

from wakeline.i18n import msg
from wakeline.store.dialects import among
from wakeline.store.schema.board import comments, items
from wakeline.store.schema.notifications import notifications
from wakeline.store.search_index import unindex
from wakeline.store.slices import WORKSPACE, BulkWrite, Subject, drain_stage, scan_stage
from wakeline.store.transaction import Tx
from wakeline.workspace.board.events import Change, publish
from wakeline.workspace.notifications.wakes import cancel_pending

_ITEMS_AT_ONCE = 100
_COMMENTS_AT_ONCE = 300
_TURNS_AT_ONCE = 100

_COMMENTS = select(comments.c.id).where(comments.c.workspace_id == WORKSPACE)
_TURNS = select(notifications.c.turn_id).where(notifications.c.turn_id.is_not(None))


def erase(tx: Tx, deletions: list[Change]) -> None:
    ids = [deletion.entity_uuid for deletion in deletions]
    tx.run(items.delete().where(among(items.c.id, "ids")), ids=ids)
    unindex(tx, ids)
    publish(tx, deletions)
    theirs = _COMMENTS.where(among(comments.c.target_id, "ids")).limit(_COMMENTS_AT_ONCE)
    its_comments = tx.all(theirs, workspace=tx.workspace_id, ids=ids)
    its_turns = tx.all(_TURNS.where(among(notifications.c.entity_id, "ids")).limit(_TURNS_AT_ONCE), ids=ids)
    _delete_comments(tx, {}, its_comments)
    _cancel_turns(tx, {}, its_turns)
    if len(its_comments) == _COMMENTS_AT_ONCE or len(its_turns) == _TURNS_AT_ONCE:
        _CLEAR_ITEM.leave_for_later(tx, [{"item": item_id} for item_id in ids])


def _delete_comments(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    ids = [row.id for row in rows]
    tx.run(comments.delete().where(among(comments.c.id, "ids")), ids=ids)
    unindex(tx, ids)


def _cancel_turns(tx: Tx, _subject: Subject, rows: list[Any]) -> None:
    cancel_pending(tx, [row.turn_id for row in rows], msg("What it was about has been deleted"))


def _erase_items(tx: Tx, subject: Subject, rows: list[Any]) -> None:
    erase(tx, [Change(subject["project"], row.kind, row.id, "deleted") for row in rows])


_CLEAR_ITEM = BulkWrite(
    "clear item",
    scan_stage(_TURNS.where(notifications.c.entity_id == bindparam("item")), true(), _cancel_turns, _TURNS_AT_ONCE),
    drain_stage(_COMMENTS.where(comments.c.target_id == bindparam("item")), _delete_comments, _COMMENTS_AT_ONCE),
)
_IN_PROJECT = select(*items.c["kind", "id"]).where(items.c.project_id == bindparam("project"))
CLEAR_PROJECT = BulkWrite("clear project", drain_stage(_IN_PROJECT, _erase_items, _ITEMS_AT_ONCE))
