"""Records the answer to a card, whether it came from a button, a typed reply or the console."""

import re

from msgspec import Struct

from wakeline.i18n import msg
from wakeline.pipeline.inbound.approvers import is_approver, unpinged
from wakeline.pipeline.inbound.refused_answers import explain_refusal, tell_beside_card
from wakeline.pipeline.outbox.cards import StoredCard, close_card, wake_with_answer
from wakeline.pipeline.outbox.direct import CardCopy, send_direct
from wakeline.pipeline.turns.follow_ups import offer_follow_ups
from wakeline.store.actors import Actor
from wakeline.store.schema.outbox import cards
from wakeline.wire.approvals import ALLOW, ALLOW_FOR_THREAD, DENY
from wakeline.wire.facts import Outcome
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.identity.people import DirectChat
from wakeline.workspace.sessions.controls import Controls
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session

_DENIAL = re.compile(r"[/!]?deny(?: with a reason)?[\s:,.;：、-]+(\S.*)", re.IGNORECASE | re.DOTALL)
_MAX_REASON_LENGTH = 4000


class Answer(Struct, frozen=True):
    value: object
    actor_id: str
    actor_name: str | None
    vouched: bool
    by_admin: bool = False
    reason: str = ""
    copy: CardCopy | None = None
    """Set if the answer is to the copy of the card in the person's direct chat."""


def typed_answer(binding: Binding, card: StoredCard, typed: str, sender_id: str) -> tuple[int, str] | None:
    """The number of the option that a message picks, and the words that go with it. None if it is no answer."""
    # A card with buttons shows no numbers, so there only an option's label counts as an answer.
    if number := card.number_of(typed if binding.can("card") else card.option(typed) or ""):
        return number, ""
    if card.kind == "approval" and (denial := _DENIAL.fullmatch(typed)) and (number := card.number_of(DENY)):
        return number, denial[1]
    if typed and sender_id in card.extras.get("writers", ()):
        return card.options.index(card.extras["asks_for_text"]) + 1, typed
    return None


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
    if answer.copy:
        # The chat may be with another agent. What counts is the person's right with the agent that asks.
        person = routing_of(tx).people.get(answer.copy["user_id"])
        if not (person and person.may_approve(session.agent_id)):
            return Outcome("ignored", reason=msg("Only the binding's approvers or an admin may answer a tool request"))
    elif refusal := _why_not(queues, binding, card, answer):
        # An answer without a `source` came through the API, whose caller gets the reason.
        if binding and source and (standing := binding.standing(answer.actor_id, answer.vouched)) != "blocked":
            explain_refusal(tx, binding, session, card, answer.actor_id, standing == "trusted")
        return Outcome("ignored", reason=refusal)
    awaited = (card.awaited_until or 0) > tx.now and card.turn_id == session.running_turn_id
    if card.kind == "approval" and not awaited:
        close_card(tx, card, "expired")
        return Outcome("stale_action", reason=msg("The turn no longer waits for this approval"))
    name = answer.actor_name or answer.actor_id
    if label == card.extras.get("asks_for_text") and not answer.reason:
        return _await_words(queues, session, card, answer, name)
    card.answer, card.answered_by, card.answered_by_name = label, answer.actor_id, name
    if answer.reason:
        card.details = card.extras | {"reason": answer.reason[:_MAX_REASON_LENGTH]}
    _apply_approval(queues, session, card, name)
    if card.kind == "approval":
        # An answer with a `source` came from a chat. The API's caller is the transaction's actor already.
        by = Actor("sender", answer.actor_id, name, "chat") if source else None
        # The card's text is not copied, since it may quote a command with its secrets.
        asked_in = binding.full_name if binding and not answer.copy else ""
        record(tx, "approval.answered", card.id, asked_in, by=by, answer=label, turn=card.turn_id)
    turn_id = card.turn_id if awaited else wake_with_answer(queues, session, card, source).id
    if awaited and card.kind == "question":
        card.unread_by = turn_id
    close_card(tx, card, "answered")
    if awaited:
        offer_follow_ups(queues, session)
    return Outcome("accepted", turn_id)


def _await_words(queues: Queues, session: Session, card: StoredCard, answer: Answer, name: str) -> Outcome:
    """The card stays open, and takes the person's next message. That needs no input field at the provider."""
    actor_id, writers = answer.actor_id, card.extras.get("writers", [])
    if actor_id in writers:
        return Outcome("duplicate_action", reason=msg("The card awaits this person's words"))
    card.details = card.extras | {"writers": [*writers, actor_id]}
    queues.tx.update(cards, [{"id": card.id, "details": card.details}])
    request = msg("{name}, write it as your reply to this message, and I will pass it on.", name=unpinged(name))
    if answer.copy:
        send_direct(queues.tx, DirectChat(answer.copy["binding_id"], answer.copy["channel_id"]), request)
    else:
        tell_beside_card(queues.tx, session, card, request)
    return Outcome("recorded", reason=msg("The card awaits this person's words"))


def _apply_approval(queues: Queues, session: Session, card: StoredCard, name: str) -> None:
    """Stores what an approval means beyond its own call: grants, and the end of planning."""
    if card.answer not in (ALLOW, ALLOW_FOR_THREAD) or not (card.extras.get("rules") or card.extras.get("is_plan")):
        return
    controls = Controls.of(session)
    if card.answer == ALLOW_FOR_THREAD:
        controls.grant(card.extras["rules"], name)
    if card.extras.get("is_plan") and controls.mode == "plan":
        controls.mode, controls.mode_by = "ask", name
    controls.store(queues, session)


def _why_not(queues: Queues, binding: Binding | None, card: StoredCard, answer: Answer) -> str | None:
    if answer.by_admin or binding is None:
        return None if answer.by_admin else msg("Only an admin may answer it")
    if is_approver(queues.tx, binding, answer.actor_id):
        return None
    if card.kind == "approval":
        return msg("Only the binding's approvers or an admin may answer a tool request")
    return None if binding.standing(answer.actor_id, answer.vouched) == "trusted" else msg("The sender is not trusted")
