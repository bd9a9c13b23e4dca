"""Cards: questions with buttons, and what became of them."""

import secrets
from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from wakeline.errors import Conflict
from wakeline.identity.names import fold
from wakeline.outbox.enqueue import Outgoing, destinations, enqueue
from wakeline.sessions.records import Session, Turn
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import cards
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import CARD_ID_PREFIX

CardKind = Literal["question", "approval"]
CardStatus = Literal["open", "answered", "expired", "superseded"]


class Question(Struct, kw_only=True):
    kind: CardKind
    text: str
    options: list[str]
    awaited_until: int | None


class StoredCard(Struct):
    id: str
    workspace_id: str
    binding_id: str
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

    def option(self, value: object) -> str | None:
        """The label that a number or a label names, in any letter case."""
        given = fold(str(value)).rstrip(".!)")
        by_number = {str(number): label for number, label in enumerate(self.options, 1)}
        return by_number.get(given) or next((it for it in self.options if fold(it).rstrip(".!)") == given), None)


_BY_ID = Prepared(select_as(StoredCard, cards).where(among(cards.c.id, "ids")), StoredCard)
_OPEN = Prepared(
    select_as(StoredCard, cards).where(among(cards.c.open_in, "ids"), cards.c.open_in.is_not(None)), StoredCard
)


def find_card(reader: Reader, workspace_id: str, card_id: str) -> StoredCard | None:
    card = reader.one(_BY_ID, ids=[card_id])
    return card if card and card.workspace_id == workspace_id else None


def open_cards(reader: Reader, session_ids: Collection[str]) -> list[StoredCard]:
    """Oldest first."""
    return sorted(reader.all(_OPEN, ids=list(session_ids)), key=lambda card: card.outbox_id) if session_ids else []


def show_card(tx: Tx, session: Session, turn: Turn, question: Question) -> StoredCard:
    [where] = destinations(tx, [session])
    if not (where and where.binding and where.channel):
        raise Conflict("This session has no conversation in which to ask; its binding needs `deliver_to`")
    if question.kind == "approval" and where.channel.public:
        raise Conflict("A tool request is never shown in a public place; the binding needs `deliver_to`")
    card_id = CARD_ID_PREFIX + secrets.token_hex(16)
    details = {"card_id": card_id, "options": question.options}
    [row] = enqueue(tx, [Outgoing.of_turn(session, turn, kind="card", text=question.text, details=details)])
    assert row is not None
    card = StoredCard(
        id=card_id,
        workspace_id=tx.workspace_id,
        binding_id=row.binding_id,
        session_id=session.id,
        turn_id=turn.id,
        outbox_id=row.id,
        channel_id=row.channel_id,
        kind=question.kind,
        text=question.text,
        options=question.options,
        created_at=tx.now,
        awaited_until=question.awaited_until,
        open_in=session.id,
    )
    tx.insert(cards, [card])
    tx.touch("cards")
    return card


def close_card(tx: Tx, session: Session, card: StoredCard, status: CardStatus) -> None:
    """Stores how it ended, and replaces its buttons with that."""
    card.status = status
    card.open_in = card.awaited_until = None
    tx.update(cards, [card])
    tx.touch("cards")
    ending = f"**{card.answer}** ({card.answered_by_name})" if status == "answered" else f"_No answer: {status}._"
    edit = Outgoing(
        session=session,
        kind="edit",
        purpose="notice",
        text=f"{card.text}\n\n{ending}",
        details={"target": card.outbox_id},
        turn_id=card.turn_id,
        thread_id=session.thread_id,
    )
    enqueue(tx, [edit])
