"""Writes comment rows, with their item's count and change event. `recipients` decides who is notified."""

from wakeline.store.schema.board import comments, items
from wakeline.store.search_index import index_later
from wakeline.store.transaction import Tx
from wakeline.workspace.board.events import Change, publish
from wakeline.workspace.board.records import CommentRow, Item


def new_comment(tx: Tx, target_type: str, target_id: str, author_id: str | None, content: str) -> CommentRow:
    comment = CommentRow(tx.new_id(), tx.workspace_id, target_type, target_id, author_id, content, tx.now, tx.now)
    tx.insert(comments, [comment])
    index_later(tx, comments, [comment.id])
    return comment


def append_comment(tx: Tx, item: Item, author_id: str | None, content: str) -> CommentRow:
    """Stores a comment and publishes the change, but notifies nobody."""
    comments_changed(tx, item, 1)
    return new_comment(tx, item.kind, item.id, author_id, content)


def comments_changed(tx: Tx, item: Item, added: int) -> None:
    item.comment_count += added
    tx.update(items, [{"id": item.id, "comment_count": item.comment_count}])
    publish(tx, [Change(item.project_id, item.kind, item.id, "updated")])
