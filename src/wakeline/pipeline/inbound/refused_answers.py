"""Tells someone who may not answer a card who may."""

from typing import Any

from sqlalchemy import select

from wakeline.i18n import msg
from wakeline.pipeline.inbound.approvers import unpinged
from wakeline.pipeline.outbox.cards import StoredCard
from wakeline.pipeline.outbox.enqueue import Outgoing, enqueue
from wakeline.pipeline.outbox.records import rows_by_id
from wakeline.store.schema.mirror import entries
from wakeline.store.schema.outbox import outbox
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.sessions.records import Session

_REFUSED = "refused"
"""The key in a notice's `details` for the card and the person whom it answers."""
_MAX_NOTICES_PER_CARD = 3
_MAX_NAMES = 5
_RECENT_ENTRIES = 200


def explain_refusal(tx: Tx, binding: Binding, session: Session, card: StoredCard, actor_id: str, trusted: bool) -> None:
    """Answers each person once, and only the first few, beside the card."""
    if card.turn_id is None:
        return
    notices = select(outbox.c.details).where(outbox.c.turn_id == card.turn_id, outbox.c.purpose == "notice")
    earlier = [(row.details or {}).get(_REFUSED) for row in tx.all(notices)]
    told = [it[1] for it in earlier if it and it[0] == card.id]
    if actor_id in told or len(told) >= _MAX_NOTICES_PER_CARD:
        return
    tell_beside_card(tx, session, card, _who_may(tx, binding, card, trusted), {_REFUSED: [card.id, actor_id]})


def tell_beside_card(
    tx: Tx, session: Session, card: StoredCard, text: str, details: dict[str, Any] | None = None
) -> None:
    shown = rows_by_id(tx, [card.outbox_id]).get(card.outbox_id)
    if shown is None or shown.channel_id != card.channel_id:
        return
    notice = Outgoing(
        session=session,
        text=text,
        purpose="notice",
        details=details,
        turn_id=card.turn_id,
        thread_id=shown.thread_id,
        reply_to_id=shown.reply_to_id,
    )
    enqueue(tx, [notice])


def _who_may(tx: Tx, binding: Binding, card: StoredCard, trusted: bool) -> str:
    if card.kind != "approval":
        return msg("That answer did not count: only people whom an admin has approved can answer.")
    approvers = [it for it in binding.rules.approvers if binding.senders.get(it) != "blocked"]
    if not approvers:
        return msg("That answer did not count: only an admin can answer this request, in the console.")
    if not trusted:
        return msg("That answer did not count: only an approver or an admin can answer this request.")
    recent = select(entries.c.author_id, entries.c.author_name).where(entries.c.channel_id == card.channel_id)
    known = dict(reversed(tx.all(recent.order_by(entries.c.id.desc()).limit(_RECENT_ENTRIES))))
    names = ", ".join(unpinged(known.get(it) or it) for it in approvers[:_MAX_NAMES])
    return msg(
        "That answer did not count. This request can be answered by {names}, or by an admin in the console.",
        names=names + (", …" if len(approvers) > _MAX_NAMES else ""),
    )
