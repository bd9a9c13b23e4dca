"""Comments on tasks, ideas, proposals and documents."""

from collections.abc import Iterable
from copy import copy
from functools import partial

from wakeline.errors import Forbidden, NotFound
from wakeline.i18n import msg
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.board import comments
from wakeline.store.search_index import index_later, unindex
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.board.comment_rows import append_comment, comments_changed
from wakeline.workspace.board.inputs import CommentChanges, NewComment
from wakeline.workspace.board.mentions import newly_mentioned
from wakeline.workspace.board.recipients import BoardNotification, excerpt, notify_recipients
from wakeline.workspace.board.records import CommentRow, Item, find_item
from wakeline.workspace.board.rules import writer
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion, advance, reconcile, require_unchanged
from wakeline.workspace.board.views import Comment, show_comment, show_comments
from wakeline.workspace.board.visible import is_hidden_item, visible_item
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.notifications.parties import Party, canonical


def add_comment(tx: Tx, caller: Caller, new: NewComment) -> Comment:
    author = writer(caller)
    item = visible_item(tx, caller, new.target_type, new.target_uuid)
    return show_comment(tx, comment_on(tx, author, item, new.content))


def comment_on(tx: Tx, author: Party, item: Item, content: str, asker_ids: Iterable[str | None] = ()) -> CommentRow:
    """`asker_ids` are the people whom the comment answers."""
    comment = append_comment(tx, item, author.uuid, content)
    message = msg(
        "{who} commented on the {kind} “{title}”: {text}",
        who=author.name,
        kind=item.kind,
        title=item.title,
        text=excerpt(content),
    )
    added = BoardNotification("comment_added", [item.assignee_id, item.creator_id, *asker_ids], message)
    notify_recipients(tx, author, item, [_mentions(tx, author, item, content), added], comment.id)
    return comment


def change_comment(
    tx: Tx, caller: Caller, uuid: str, changes: CommentChanges, basis: BaseVersion = UNCHECKED
) -> Comment:
    author, stored = writer(caller), _load(tx, caller, uuid)
    if stored.author_id != caller.id:
        raise Forbidden("Only its author can change a comment")
    comment = copy(stored)
    comment.content = changes.content
    reconcile(stored, comment, basis, partial(show_comment, tx))
    if comment != stored:
        comment.updated_at = tx.now
        advance(stored, comment)
        tx.update(comments, [comment])
        index_later(tx, comments, [comment.id])
        if item := find_item(tx, caller.workspace_id, comment.target_type, comment.target_id):
            comments_changed(tx, item, 0)
            notify_recipients(
                tx, author, item, [_mentions(tx, author, item, comment.content, stored.content)], comment.id
            )
    return show_comment(tx, comment)


def delete_comment(tx: Tx, caller: Caller, uuid: str, basis: BaseVersion = UNCHECKED) -> None:
    writer(caller)
    comment = _load(tx, caller, uuid)
    if comment.author_id != caller.id and not caller.admin:
        raise Forbidden("Only its author or an admin can delete a comment")
    require_unchanged(comment, basis, partial(show_comment, tx))
    tx.run(comments.delete().where(comments.c.id == comment.id))
    unindex(tx, [comment.id])
    if item := find_item(tx, caller.workspace_id, comment.target_type, comment.target_id):
        comments_changed(tx, item, -1)


def get_comment(reader: Reader, caller: Caller, uuid: str) -> Comment:
    return show_comment(reader, _load(reader, caller, uuid))


def list_comments(reader: Reader, caller: Caller, target_type: str, target_uuid: str, paging: Paging) -> Page[Comment]:
    """Lists comments, newest first. The target may also be an application's entity that an agent has replied about."""
    item = find_item(reader, caller.workspace_id, canonical(target_type), target_uuid)
    query = select_as(CommentRow, comments).where(
        comments.c.workspace_id == caller.workspace_id,
        comments.c.target_id == (item.id if item else target_uuid),
        comments.c.target_type == canonical(target_type),
    )
    page = read_page(reader, query, comments.c.id, paging)
    if not (item or page.items) or is_hidden_item(reader, caller, canonical(target_uuid)):
        raise NotFound("The target was not found; check `targetType` and `targetUuid`")
    return Page(show_comments(reader, [CommentRow(*row) for row in page.items]), page.next_cursor)


def _mentions(tx: Tx, author: Party, item: Item, content: str, earlier: str = "") -> BoardNotification:
    message = msg(
        "{who} mentioned you on the {kind} “{title}”: {text}",
        who=author.name,
        kind=item.kind,
        title=item.title,
        text=excerpt(content),
    )
    return BoardNotification("mentioned", newly_mentioned(tx, tx.workspace_id, author, content, earlier), message)


def _load(reader: Reader, caller: Caller, uuid: str) -> CommentRow:
    mine = comments.c.workspace_id == caller.workspace_id
    row = reader.one(select_as(CommentRow, comments).where(comments.c.id == canonical(uuid), mine))
    if row is None or is_hidden_item(reader, caller, row.target_id):
        raise NotFound("Comment not found")
    return CommentRow(*row)
