"""Shows questions and approvals as cards, and records how each one ends."""

import secrets
from collections.abc import Collection
from contextlib import suppress
from typing import Literal, TypedDict

from msgspec import Struct, structs
from sqlalchemy import bindparam

from wakeline.common.inline_text import as_prose
from wakeline.errors import TooMany
from wakeline.i18n import msg
from wakeline.pipeline.outbox.direct import CardCopy, send_copies
from wakeline.pipeline.outbox.enqueue import Destination, Outgoing, amend, destinations, enqueue
from wakeline.pipeline.outbox.records import rows_by_id
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import cards
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.daemon import ACTION_INVOKED
from wakeline.wire.facts import CARD_ID_PREFIX
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.notifications.admins import notify_admins
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake

CARD_JOB = "cards"

_MAX_NOTICE_LENGTH = 1000
_MAX_REASON_SHOWN = 200

CardKind = Literal["question", "approval"]
CardStatus = Literal["open", "answered", "expired", "superseded"]


class CardDetails(TypedDict, total=False):
    full_text: str
    """What the card's text shows only in part."""
    rules: list[str]
    """What "Allow for this thread" grants."""
    covered_by: list[str]
    """The grants that answered it."""
    is_plan: bool
    asks_for_text: str
    """The option that counts only together with written words."""
    writers: list[str]
    """Who has chosen that option. The next message of any of them is those words."""
    reason: str
    """The words that came with the answer."""
    copies: list[CardCopy]
    """Where else it can be answered."""


class Question(Struct, kw_only=True):
    kind: CardKind
    text: str
    options: list[str]
    awaited_until: int | None
    details: CardDetails | None = None


class StoredCard(Struct):
    id: str
    workspace_id: str
    binding_id: str
    """Empty, like `channel_id`, if no conversation shows the card. `outbox_id` is then only a sort key."""
    session_id: str
    turn_id: str | None
    outbox_id: str
    channel_id: str
    kind: CardKind
    text: str
    options: list[str]
    created_at: int
    awaited_until: int | None
    open_in: str | None
    status: CardStatus = "open"
    answer: str | None = None
    answered_by: str | None = None
    answered_by_name: str | None = None
    unread_by: str | None = None
    details: CardDetails | None = None

    @property
    def extras(self) -> CardDetails:
        return self.details or {}

    def option(self, value: object) -> str | None:
        """Returns the label of the option that `value` names by number or else by label, or None."""
        by_number = {str(number): label for number, label in enumerate(self.options, 1)}
        return by_number.get(_plain(str(value))) or by_number.get(str(self.number_of(str(value))))

    def number_of(self, label: str) -> int | None:
        """Returns the option's position, counted from 1.

        Case is ignored, and closing punctuation too if nothing else matches.
        """
        for spelling in (fold, _plain):
            typed = spelling(label)
            for number, option in enumerate(self.options, 1):
                if spelling(option) == typed != "":
                    return number
        return None


def _plain(text: str) -> str:
    return fold(text).rstrip(".!)。")


_BY_ID = Prepared(select_as(StoredCard, cards).where(among(cards.c.id, "ids")), StoredCard)
_OPEN = Prepared(
    select_as(StoredCard, cards).where(among(cards.c.open_in, "ids"), cards.c.open_in.is_not(None)), StoredCard
)
_OPEN_IN_WORKSPACE = Prepared(
    select_as(StoredCard, cards).where(cards.c.open_in.is_not(None), cards.c.workspace_id == bindparam("workspace")),
    StoredCard,
)
_UNREAD = Prepared(
    select_as(StoredCard, cards).where(among(cards.c.unread_by, "ids"), cards.c.unread_by.is_not(None)), StoredCard
)


def find_card(reader: Reader, workspace_id: str, card_id: str) -> StoredCard | None:
    card = reader.one(_BY_ID, ids=[card_id])
    return card if card and card.workspace_id == workspace_id else None


def open_cards(reader: Reader, session_ids: Collection[str]) -> list[StoredCard]:
    """Returns the sessions' open cards, oldest first."""
    return sorted(reader.all(_OPEN, ids=list(session_ids)), key=lambda card: card.outbox_id) if session_ids else []


def copies_sent_to(tx: Tx, binding: Binding, user_id: str) -> list[tuple[StoredCard, CardCopy]]:
    """The open cards that have reached the person through this binding. One that is still on its way is left out."""
    found = [
        (card, copy)
        for card in tx.all(_OPEN_IN_WORKSPACE, workspace=tx.workspace_id)
        for copy in card.extras.get("copies", ())
        if (copy["binding_id"], copy["user_id"]) == (binding.id, user_id)
    ]
    sent = {row.id for row in rows_by_id(tx, [it["outbox_id"] for _, it in found]).values() if row.status == "sent"}
    return [(card, copy) for card, copy in found if copy["outbox_id"] in sent]


def show_card(tx: Tx, session: Session, turn: Turn, question: Question) -> StoredCard:
    """Stores a card and queues it for the session's conversation.

    If no approver may see it there, the admins are notified, and approvers get it in their direct chats.
    """
    [where] = destinations(tx, [session])
    approval = question.kind == "approval"
    card_id, row = CARD_ID_PREFIX + secrets.token_hex(16), None
    details = {"card_id": card_id, "options": question.options}
    if where and where.channel and not (approval and where.channel.public):
        [row] = enqueue(tx, [Outgoing.of_turn(session, turn, kind="card", text=question.text, details=details)])
    card = StoredCard(
        id=card_id,
        workspace_id=tx.workspace_id,
        binding_id=row.binding_id if row else "",
        session_id=session.id,
        turn_id=turn.id,
        outbox_id=row.id if row else tx.new_id(),
        channel_id=row.channel_id if row else "",
        kind=question.kind,
        text=question.text,
        options=question.options,
        created_at=tx.now,
        awaited_until=question.awaited_until,
        open_in=session.id,
        details=question.details,
    )
    for_admins = row is None or (approval and not _has_approver(tx, where))
    if (for_admins or (approval and _is_in_chat_of_non_approver(tx, where, turn))) and (
        copies := send_copies(tx, session, turn, card.text, details, card.extras.get("full_text"), card.channel_id)
    ):
        card.details = card.extras | {"copies": copies}
    tx.insert(cards, [card])
    tx.touch("cards")
    if card.awaited_until:
        tx.wake_job(CARD_JOB, card.awaited_until)
    if for_admins:
        title = msg("An agent asks for approval") if approval else msg("An agent has a question")
        message = card.text[:_MAX_NOTICE_LENGTH]
        notify_admins(tx, "answer_needed", entity_type="card", entity_id=card.id, title=title, message=message)
    return card


def record_decision(tx: Tx, turn: Turn, question: Question, answer: str, by: str) -> StoredCard:
    """Stores a card that an approver's earlier decision has answered. Only the trace shows it."""
    card = StoredCard(
        id=CARD_ID_PREFIX + secrets.token_hex(16),
        workspace_id=tx.workspace_id,
        binding_id="",
        session_id=turn.session_id,
        turn_id=turn.id,
        outbox_id=tx.new_id(),
        channel_id="",
        created_at=tx.now,
        open_in=None,
        status="answered",
        answer=answer,
        answered_by_name=by,
        **structs.asdict(question),
    )
    tx.insert(cards, [card])
    tx.touch("cards")
    return card


def close_card(tx: Tx, card: StoredCard, status: CardStatus) -> None:
    """Stores the card's final status, and replaces its buttons with the outcome."""
    card.status = status
    card.open_in = card.awaited_until = None
    tx.update(cards, [card])
    tx.touch("cards")
    if status == "answered":
        text = f"{card.text}\n\n**{card.answer}** ({card.answered_by_name})"
        if reason := card.extras.get("reason"):
            text += f": {as_prose(reason, _MAX_REASON_SHOWN)}"
    else:
        text = msg("{text}\n\n_No answer: {status}._", text=card.text, status=status)
    copies = [it["outbox_id"] for it in card.extras.get("copies", ())]
    for shown in rows_by_id(tx, [card.outbox_id, *copies]).values():
        amend(tx, shown, "edit", text)


def expire_cards(tx: Tx, ids: list[str]) -> None:
    for card in tx.all(_BY_ID, ids=ids):
        if card.awaited_until and card.awaited_until <= tx.now:
            close_card(tx, card, "expired")


def wake_with_answer(queues: Queues, session: Session, card: StoredCard, source: str | None = None) -> Turn:
    """Queues a turn that carries the answer. It replies in the same thread as the turn that asked."""
    actor = {"id": card.answered_by, "name": card.answered_by_name}
    data = {"action": {"id": card.id, "value": card.answer, "actor": actor}, "question": card.text}
    if reason := card.extras.get("reason"):
        data["reason"] = reason
    wake = Wake(type=ACTION_INVOKED, cause="person", data=data, source=source)
    for asked_by in queues.load_turns([card.turn_id or ""]).values():
        wake.thread_id, wake.reply_to_id = asked_by.thread_id, asked_by.reply_to_id
    return queues.append(session.place(), wake)


def mark_read(tx: Tx, card_id: str) -> None:
    tx.update(cards, [{"id": card_id, "unread_by": None}])


def stop_awaiting(queues: Queues, turn: Turn) -> None:
    """Cleans up after an attempt: its open approvals expire, and each answer that it has not read starts a new turn."""
    tx, session = queues.tx, queues.session_of(turn)
    for card in open_cards(tx, [session.id]):
        if card.turn_id == turn.id and card.kind == "approval":
            close_card(tx, card, "expired")
        elif card.turn_id == turn.id and card.awaited_until:
            tx.update(cards, [{"id": card.id, "awaited_until": None}])
    for card in sorted(tx.all(_UNREAD, ids=[turn.id]), key=lambda card: card.outbox_id):
        mark_read(tx, card.id)
        if turn.status != "interrupted":
            # If the agent's queue is full the answer starts no turn, since the current turn must still be able to end.
            with suppress(TooMany):
                wake_with_answer(queues, session, card)
    queues.save()


def _is_in_chat_of_non_approver(tx: Tx, where: Destination | None, turn: Turn) -> bool:
    if not (where and where.binding and where.channel and where.channel.is_direct and routing_of(tx).people):
        return False
    asker = (turn.payer or {}).get("sender_id", "")
    return not (where.binding.lets_approve(asker) or where.channel.chatting_user_id in admin_ids(tx, tx.workspace_id))


def _has_approver(tx: Tx, where: Destination | None) -> bool:
    if not (where and where.binding and where.channel):
        return False
    return bool(where.binding.rules.approvers) or where.channel.chatting_user_id in admin_ids(tx, tx.workspace_id)
