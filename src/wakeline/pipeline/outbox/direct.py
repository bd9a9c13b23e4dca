"""Sends people their notifications, and cards that they may answer, in the direct chat that they have chosen."""

from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.adapters.api import Operation
from wakeline.common.inline_text import as_prose
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import insert_rows
from wakeline.pipeline.outbox.files import store_file
from wakeline.pipeline.outbox.provider_calls import MAX_INLINE_FILE_BYTES
from wakeline.pipeline.outbox.records import OutboxRow
from wakeline.store.dialects import among
from wakeline.store.schema.identity import agents
from wakeline.store.schema.notifications import notifications
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.people import DirectChat
from wakeline.workspace.mirror.changes import STORED_FILE
from wakeline.workspace.notifications.records import read_inboxes
from wakeline.workspace.sessions.records import Place, Session, Turn

_MAX_NAME = 200
_MAX_MESSAGE = 1000


class CardCopy(TypedDict):
    """A card as it was sent to one person's direct chat."""

    user_id: str
    binding_id: str
    channel_id: str
    outbox_id: str


def send_direct(
    tx: Tx, chat: DirectChat, text: str, operation: Operation = "post", details: dict[str, Any] | None = None
) -> OutboxRow:
    binding = routing_of(tx).by_id[chat.binding_id]
    # It joins the queue of the chat's own conversation, whose session need not exist.
    queue = Place.conversation(binding.agent_id, binding.id, chat.channel_id, None).id
    row = OutboxRow(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        binding_id=binding.id,
        session_id=queue,
        turn_id=None,
        channel_id=chat.channel_id,
        operation=operation,
        purpose="notice",
        thread_id=None,
        reply_to_id=None,
        own_thread=False,
        text=text,
        details=details,
        created_at=tx.now,
        queue=queue,
    )
    insert_rows(tx, [row])
    return row


def forward_notifications(tx: Tx, ids: list[str]) -> None:
    """The recipient's choice is read again, since it may have changed while the notification waited."""
    waiting = select(notifications).where(among(notifications.c.id, "ids"), notifications.c.forward_at.is_not(None))
    for row in tx.all(waiting.order_by(notifications.c.id), ids=ids):
        tx.update(notifications, [{"id": row.id, "forward_at": None}])
        if chat := routing_of(tx).chat_of(row.recipient_id):
            project = f" ({as_prose(row.project_name, _MAX_NAME)})" if row.project_name else ""
            title, message = as_prose(row.entity_title, _MAX_NAME), as_prose(row.message, _MAX_MESSAGE)
            send_direct(tx, chat, f"**{title}**{project}\n\n{message}")


def send_copies(
    tx: Tx, session: Session, turn: Turn, text: str, details: dict[str, Any], full_text: str | None, shown_in: str
) -> list[CardCopy]:
    """Sends a card to each of the agent's approvers, and each admin, who has chosen a chat other than `shown_in`."""
    payer = turn.payer or {}
    # Work that came through no binding, such as a task's, is not for the approvers of the agent's chats to see.
    for_approvers = bool(session.binding_id or payer.get("binding_id"))
    chats = {
        person.id: person.chat
        for person in routing_of(tx).people.values()
        if person.chat and person.chat.channel_id != shown_in
        if person.may_approve(session.agent_id) and (person.admin or for_approvers)
    }
    if not chats:
        return []
    agent = as_prose(tx.scalar(select(agents.c.name).where(agents.c.id == session.agent_id)), _MAX_NAME)
    origin = (as_prose(it, _MAX_NAME) for it in (payer.get("sender_name"), payer.get("channel_name")) if it)
    heading = msg("**{agent}** asks", agent=agent) + (f" ({about})" if (about := ", ".join(origin)) else "")
    copies = []
    for user_id, inbox in read_inboxes(tx, tx.workspace_id, chats).items():
        if "answer_needed" not in inbox.muted:
            chat = chats[user_id]
            if full_text:
                _send_full_text(tx, chat, full_text.encode(errors="replace"))
            row = send_direct(tx, chat, f"{heading}:\n\n{text}", "card", details)
            copies.append(
                CardCopy(user_id=user_id, binding_id=chat.binding_id, channel_id=chat.channel_id, outbox_id=row.id)
            )
    return copies


def _send_full_text(tx: Tx, chat: DirectChat, content: bytes) -> None:
    takes_files = routing_of(tx).by_id[chat.binding_id].can("file")
    if len(content) <= (tx.settings.max_attachment_bytes if takes_files else MAX_INLINE_FILE_BYTES):
        stored = store_file(tx, chat.channel_id, "request.txt", content)
        send_direct(tx, chat, "", "file", {"file_id": stored.ref.removeprefix(STORED_FILE)})
