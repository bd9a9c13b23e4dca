"""Stores a notification, emits its frame and queues its turn, all in the transaction of the change behind it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from wakeline.errors import TooMany
from wakeline.store.schema.notifications import inboxes, notifications
from wakeline.store.transaction import Tx
from wakeline.wire import json
from wakeline.wire.daemon import NOTIFICATION_RECEIVED
from wakeline.workspace.events import audiences
from wakeline.workspace.identity.people import users_with_a_chat
from wakeline.workspace.notifications.parties import Party, find_parties
from wakeline.workspace.notifications.project_access import admitted
from wakeline.workspace.notifications.records import NotificationFrame, NotificationRow, read_inboxes, wake_context
from wakeline.workspace.sessions.queues import BotLimit, Queues
from wakeline.workspace.sessions.records import Place, Wake

FORWARD_JOB = "forward notifications"

_CAUSES: dict[str, Literal["person", "bot", "system"]] = {"user": "person", "agent": "bot", "system": "system"}


class Subject(Struct, frozen=True):
    type: str
    id: str
    title: str
    project_id: str | None = None
    project_name: str | None = None
    comment_id: str | None = None


class NotificationRequest(Struct, frozen=True):
    action: str
    subject: Subject
    actor: Party
    message: str
    briefing: Callable[[], str] | None = None
    """If set, agent recipients are woken, and their prompt includes the text that this returns."""


@dataclass
class NotifyResult:
    notifications: list[NotificationRow] = field(default_factory=list)
    stalled: list[str] = field(default_factory=list)
    """A message for people about each agent that has just reached the limit on turns caused by other agents."""


def notify(tx: Tx, request: NotificationRequest, recipient_ids: Iterable[str | None]) -> NotifyResult:
    """Notifies the recipients, except the actor, those who muted the kind, and those who may not see its subject."""
    sent = NotifyResult()
    wanted = set(recipient_ids) - {request.actor.uuid, None}
    recipients = find_parties(tx, tx.workspace_id, wanted and admitted(tx, request.subject.project_id, wanted))
    if not recipients:
        return sent
    boxes = read_inboxes(tx, tx.workspace_id, sorted(filter(None, recipients)))
    listening = [inbox for inbox in boxes.values() if request.action not in inbox.muted]
    queues = Queues(tx)
    for inbox in listening:
        recipient = recipients[inbox.recipient_id]
        stored = _compose(tx, request, recipient.type, inbox.recipient_id)
        if recipient.type == "agent":
            try:
                _wake(queues, request, stored)
            except BotLimit as limit:
                if limit.first_time:
                    sent.stalled.append(
                        f"{recipient.name} was not woken: agents caused {tx.settings.max_bot_turns} of its turns"
                        " here in a row. Mention it to go on."
                    )
        # A card reaches the chat as itself, with its buttons.
        elif stored.entity_type != "card" and inbox.recipient_id in tx.cached(users_with_a_chat):
            stored.forward_at = tx.now
            tx.wake_job(FORWARD_JOB)
        inbox.unread += 1
        tx.emit(audiences.recipient(inbox.recipient_id), _frame(stored, inbox.unread))
        sent.notifications.append(stored)
    tx.insert(notifications, sent.notifications)
    tx.upsert(inboxes, listening)
    queues.save()
    return sent


def _compose(tx: Tx, request: NotificationRequest, recipient_type: str, recipient_id: str) -> NotificationRow:
    return NotificationRow(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        recipient_type=recipient_type,
        recipient_id=recipient_id,
        project_id=request.subject.project_id,
        project_name=request.subject.project_name,
        entity_type=request.subject.type,
        entity_id=request.subject.id,
        entity_title=request.subject.title,
        action=request.action,
        message=request.message,
        actor_type=request.actor.type,
        actor_id=request.actor.uuid,
        actor_name=request.actor.name,
        created_at=tx.now,
        comment_id=request.subject.comment_id,
    )


def _wake(queues: Queues, request: NotificationRequest, stored: NotificationRow) -> None:
    place = Place.subject(stored.recipient_id, stored.entity_type, stored.entity_id)
    stored.session_id = place.id
    if request.briefing is None:
        return
    data = {"notification": json.to_builtins(stored.shown()), "context": request.briefing()}
    wake = Wake(type=NOTIFICATION_RECEIVED, cause=_CAUSES[request.actor.type], data=data)
    try:
        stored.turn_id = queues.append(place, wake).id
    except TooMany:
        # An agent's change is not rolled back because another agent's queue is full. The notification can be polled.
        if request.actor.type != "agent":
            raise
        queues.tx.note("wake_refused", agent=stored.recipient_id, notification=stored.id)


def _frame(stored: NotificationRow, unread: int) -> NotificationFrame:
    return NotificationFrame(
        notification_uuid=stored.id,
        unread_count=unread,
        action=stored.action,
        actor_name=stored.actor_name,
        entity_title=stored.entity_title,
        entity_type=stored.entity_type,
        entity_uuid=stored.entity_id,
        project_uuid=stored.project_id,
        turn_uuid=stored.turn_id,
        wake_context=wake_context(json.to_builtins(stored.shown())) if stored.turn_id else None,
    )
