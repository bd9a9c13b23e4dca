"""Links to one message or comment in a list that has pages."""

from sqlalchemy import ColumnElement, Table, select

from wakeline.server.console.rendering import url
from wakeline.store.paging import Paging
from wakeline.store.schema.board import comments
from wakeline.store.schema.mirror import entries
from wakeline.store.transaction import Reader


def place_of_comment(reader: Reader, workspace_id: str, item_id: str, comment_id: str) -> str:
    of_the_item = (comments.c.workspace_id == workspace_id) & (comments.c.target_id == item_id)
    return f"{_page_around(reader, comments, of_the_item, comment_id)}#comment-{comment_id}"


def place_of_entry(reader: Reader, channel_id: str, entry_id: str) -> str:
    return f"{_page_around(reader, entries, entries.c.channel_id == channel_id, entry_id)}#entry-{entry_id}"


def _page_around(reader: Reader, table: Table, listed: ColumnElement[bool], row_id: str) -> str:
    """The query of a page with the row in its middle. It is empty if the row is among the newest."""
    newer = select(table.c.id).where(listed, table.c.id > row_id).order_by(table.c.id)
    cursor = reader.scalar(newer.offset(Paging().limit // 2).limit(1))
    return url(cursor=cursor) if cursor else ""
