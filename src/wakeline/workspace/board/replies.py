"""Posts the replies and notices of a session about a board item as comments on that item."""

from wakeline.store.transaction import Tx
from wakeline.workspace.board.comment_rows import append_comment, new_comment
from wakeline.workspace.board.comments import comment_on
from wakeline.workspace.board.recipients import BoardNotification, excerpt, notify_recipients
from wakeline.workspace.board.records import Item, find_item
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.notifications.parties import SYSTEM, find_parties
from wakeline.workspace.notifications.project_access import is_closed_to, member_ids
from wakeline.workspace.notifications.wakes import askers, last_request, project_of_session
from wakeline.workspace.sessions.records import Session


def is_shut_out(tx: Tx, session: Session) -> bool:
    """Whether the session is about an item of a private project, and its agent is no member or the item is gone.

    A comment on a deleted item belongs to no project, so anyone could find it.
    """
    if item := _subject(tx, session):
        return is_closed_to(tx, item.project_id, session.agent_id)
    project_id = project_of_session(tx, session.id) if session.subject_type in STATUSES else None
    return project_id is not None and member_ids(tx, project_id) is not None


def post_reply(tx: Tx, session: Session, text: str, turn_id: str | None = None) -> None:
    if item := _subject(tx, session):
        agent = find_parties(tx, tx.workspace_id, [session.agent_id])[session.agent_id]
        comment_on(tx, agent, item, text, askers(tx, item.id, turn_id))
    else:
        _keep(tx, session, session.agent_id, text)


def post_notice(tx: Tx, session: Session, text: str) -> None:
    """Posts a comment from Wakeline itself. It notifies the person who asked, and wakes nobody."""
    if item := _subject(tx, session):
        comment = append_comment(tx, item, None, text)
        request = last_request(tx, session.id)
        asker_id = request.actor_id if request else item.creator_id
        notify_recipients(tx, SYSTEM, item, [BoardNotification("comment_added", [asker_id], excerpt(text))], comment.id)
    else:
        _keep(tx, session, None, text)


def _subject(tx: Tx, session: Session) -> Item | None:
    return find_item(tx, tx.workspace_id, session.subject_type or "", session.subject_id or "")


def _keep(tx: Tx, session: Session, author_id: str | None, text: str) -> None:
    """Stores a comment on an entity that is not on the board (an application's, or deleted). It can still be listed."""
    comment = new_comment(tx, session.subject_type or "", session.subject_id or "", author_id, text)
    tx.note("comment_off_board", session=session.id, comment=comment.id)
