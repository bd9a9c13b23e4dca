"""Cards as Wakeline's own users see and answer them."""

from collections.abc import Collection
from typing import Any, NotRequired, TypedDict

from sqlalchemy import Select, select

from wakeline.common.clock import iso
from wakeline.errors import BadRequest, Forbidden, NotFound
from wakeline.i18n import msg
from wakeline.pipeline.inbound.answers import Answer, answer_card
from wakeline.pipeline.outbox.cards import CardKind, CardStatus, find_card
from wakeline.store.dialects import among
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.identity import agents
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.turns import sessions
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Outcome
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.sessions.queues import Queues


class CardOption(TypedDict):
    value: str
    label: str
    needs_reason: NotRequired[bool]


class CardSubject(TypedDict):
    type: str
    uuid: str


class CardView(TypedDict):
    uuid: str
    kind: CardKind
    status: CardStatus
    text: str
    full_text: str | None
    """The whole command, diff or plan, if `text` shows only a part."""
    options: list[CardOption]
    reason: str | None
    answer: str | None
    answered_by: str | None
    agent_uid: str
    turn_uuid: str | None
    channel_uuid: str | None
    subject: CardSubject | None
    created_at: str
    expires_at: str | None


def list_open_cards(reader: Reader, workspace_id: str, paging: Paging) -> Page[CardView]:
    """For admins. Newest first."""
    query = _cards(workspace_id).where(cards.c.open_in.is_not(None))
    return read_page(reader, query, cards.c.outbox_id, paging).shown(_show)


def cards_by_id(reader: Reader, workspace_id: str, ids: Collection[str]) -> dict[str, CardView]:
    rows = reader.all(_cards(workspace_id).where(among(cards.c.id, "ids")), ids=list(ids))
    return {row.id: _show(row) for row in rows}


def may_see_channel(reader: Reader, caller: Caller, channel_id: str) -> bool:
    """An admin sees every channel, and a member their own web chats."""
    channel = channels_by_id(reader, [channel_id]).get(channel_id)
    if channel is None or channel.workspace_id != caller.workspace_id:
        return False
    return caller.admin or channel.chatting_user_id == caller.id


def answer_as_user(tx: Tx, caller: Caller, card_id: str, value: str | int, reason: str | None = None) -> Outcome:
    """`value` is an option's `value`, or else its label."""
    card = find_card(tx, tx.workspace_id, card_id)
    if card is None or not (caller.admin or may_see_channel(tx, caller, card.channel_id)):
        raise NotFound("Card not found")
    if card.option(value) is None:
        raise BadRequest(
            msg("`value` must be an option's label, or its number from 1 to {count}", count=len(card.options))
        )
    reason = (reason or "").strip()
    if card.status == "open" and card.option(value) == card.extras.get("asks_for_text") and not reason:
        raise BadRequest(msg("This option needs a few words in `reason`"))
    queues = Queues(tx)
    answer = Answer(value, caller.id, caller.name, vouched=True, by_admin=caller.admin, reason=reason)
    outcome = answer_card(queues, routing_of(tx).by_id.get(card.binding_id), card, answer)
    if outcome.status == "ignored":
        raise Forbidden(outcome.reason or "")
    queues.save()
    return outcome


def _cards(workspace_id: str) -> Select[*tuple[Any, ...]]:
    return (
        select(cards, agents.c.uid, sessions.c.subject_type, sessions.c.subject_id)
        .join(sessions, sessions.c.id == cards.c.session_id)
        .join(agents, agents.c.id == sessions.c.agent_id)
        .where(cards.c.workspace_id == workspace_id)
    )


def _show(card: Any) -> CardView:
    details = card.details or {}
    options: list[CardOption] = [{"value": str(number), "label": it} for number, it in enumerate(card.options, 1)]
    for option in options:
        if option["label"] == details.get("asks_for_text"):
            option["needs_reason"] = True
    return {
        "uuid": card.id,
        "kind": card.kind,
        "status": card.status,
        "text": card.text,
        "full_text": details.get("full_text"),
        "options": options,
        "reason": details.get("reason"),
        "answer": card.answer,
        "answered_by": card.answered_by_name,
        "agent_uid": card.uid,
        "turn_uuid": card.turn_id,
        "channel_uuid": card.channel_id or None,
        "subject": {"type": card.subject_type, "uuid": card.subject_id} if card.subject_type else None,
        "created_at": iso(card.created_at),
        "expires_at": iso(card.awaited_until),
    }
