"""Sends a session's messages: to the outbox for a conversation, or as comments for a board item."""

from wakeline.pipeline.outbox.enqueue import Outgoing, enqueue
from wakeline.pipeline.outbox.records import OutboxRow
from wakeline.store.transaction import Tx
from wakeline.workspace.board.replies import is_shut_out, post_notice, post_reply
from wakeline.workspace.identity.callers import is_board_subject
from wakeline.workspace.sessions.records import Session


def is_on_board(session: Session) -> bool:
    return is_board_subject(session.subject_type)


def is_comment(message: Outgoing) -> bool:
    return is_on_board(message.session) and message.answer_at is None


def send_messages(tx: Tx, messages: list[Outgoing]) -> list[OutboxRow | None]:
    """Returns each message's outbox row, or None if it has none.

    Save any `Queues` first: a comment may wake an agent.
    """
    rows = iter(enqueue(tx, [message for message in messages if not is_comment(message)]))
    for message in messages:
        if not is_comment(message) or is_shut_out(tx, message.session):
            continue
        if message.purpose == "reply":
            post_reply(tx, message.session, message.text, message.turn_id)
        else:
            post_notice(tx, message.session, message.text)
    return [None if is_comment(message) else next(rows) for message in messages]
