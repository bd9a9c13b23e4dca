"""A turn's questions and approvals, with who decided each, for the trace."""

from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso
from wakeline.pipeline.outbox.cards import CardKind, CardStatus
from wakeline.store.schema.outbox import cards
from wakeline.store.transaction import Reader
from wakeline.wire.approvals import ALLOW_FOR_THREAD

_MOST = 500


class DecisionView(TypedDict):
    uuid: str
    kind: CardKind
    status: CardStatus
    text: str
    answer: str | None
    answered_by: str | None
    reason: str | None
    granted: list[str]
    """The rules that the answer granted for the session."""
    covered_by: list[str]
    """The earlier grants that allowed the call, so that nobody was asked."""
    created_at: str


def decisions_of(reader: Reader, turn_id: str) -> list[DecisionView]:
    """The latest ones, oldest first."""
    asked = select(cards).where(cards.c.turn_id == turn_id, cards.c.turn_id.is_not(None))
    return [_show(card) for card in reversed(reader.all(asked.order_by(cards.c.outbox_id.desc()).limit(_MOST)))]


def _show(card: Any) -> DecisionView:
    details = card.details or {}
    return {
        "uuid": card.id,
        "kind": card.kind,
        "status": card.status,
        "text": card.text,
        "answer": card.answer,
        "answered_by": card.answered_by_name,
        "reason": details.get("reason"),
        "granted": details.get("rules", []) if card.answer == ALLOW_FOR_THREAD else [],
        "covered_by": details.get("covered_by", []),
        "created_at": iso(card.created_at),
    }
