"""Records the answer to a card, whether it came from a button, a typed reply or the console."""

from dataclasses import dataclass

from wakeline.i18n import msg
from wakeline.pipeline.inbound.refused_answers import explain_refusal
from wakeline.pipeline.outbox.cards import StoredCard, close_card, wake_with_answer
from wakeline.pipeline.turns.follow_ups import offer_follow_ups
from wakeline.wire.facts import Outcome
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.sessions.queues import Queues


@dataclass(frozen=True)
class Answer:
    value: object
    actor_id: str
    actor_name: str | None
    vouched: bool
    by_admin: bool = False


def answer_card(
    queues: Queues, binding: Binding | None, card: StoredCard, answer: Answer, source: str | None = None
) -> Outcome:
    tx = queues.tx
    label = card.option(answer.value)
    if card.status == "answered" and label == card.answer:
        return Outcome("duplicate_action", reason=msg("The card already has this answer"))
    if card.status != "open":
        return Outcome("stale_action", reason=msg("The card is {status}", status=card.status))
    if label is None:
        return Outcome("stale_action", reason=msg("The card never offered that option"))
    session = queues.find(card.session_id)
    if session is None:
        return Outcome("stale_action", reason=msg("The card's session is gone"))
    if refusal := _why_not(queues, binding, card, answer):
        # An answer without a `source` came through the API, whose caller gets the reason.
        if binding and source and (standing := binding.standing(answer.actor_id, answer.vouched)) != "blocked":
            explain_refusal(tx, binding, session, card, answer.actor_id, standing == "trusted")
        return Outcome("ignored", reason=refusal)
    awaited = (card.awaited_until or 0) > tx.now and card.turn_id == session.running_turn_id
    if card.kind == "approval" and not awaited:
        close_card(tx, card, "expired")
        return Outcome("stale_action", reason=msg("The turn no longer waits for this approval"))
    card.answer, card.answered_by, card.answered_by_name = label, answer.actor_id, answer.actor_name or answer.actor_id
    turn_id = card.turn_id if awaited else wake_with_answer(queues, session, card, source).id
    if awaited and card.kind == "question":
        card.unread_by = turn_id
    close_card(tx, card, "answered")
    if awaited:
        offer_follow_ups(queues, session)
    return Outcome("accepted", turn_id)


def _why_not(queues: Queues, binding: Binding | None, card: StoredCard, answer: Answer) -> str | None:
    if answer.by_admin or binding is None:
        return None if answer.by_admin else msg("Only an admin may answer it")
    # In the web chat the sender's id is a user id, so admins can be recognised.
    if binding.adapter == "web" and answer.actor_id in admin_ids(queues.tx, binding.workspace_id):
        return None
    standing = binding.standing(answer.actor_id, answer.vouched)
    approver = standing != "blocked" and answer.actor_id in binding.rules.approvers
    if card.kind == "approval":
        return None if approver else msg("Only the binding's approvers or an admin may answer a tool request")
    return None if approver or standing == "trusted" else msg("The sender is not trusted")
