"""A turn's questions, and waiting for their answers."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from wakeline.common.clock import millis
from wakeline.errors import BadRequest, NotFound, TooMany, Unavailable
from wakeline.pipeline.outbox.cards import Question, StoredCard, close_card, find_card, mark_read, open_cards, show_card
from wakeline.pipeline.tools.turn_token import hold, look
from wakeline.pipeline.turns.endings import note_loose_end
from wakeline.store.store import Store
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.turn import NewQuestion
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.names import fold

LONGEST_WAIT_S = 30
# The shortest that a provider allows on a button: Slack's.
_MAX_LABEL_LENGTH = 75
_MAX_OPEN = 20


class QuestionState(Struct):
    uuid: str
    status: str
    answer: str | None
    answered_by: str | None


def ask(tx: Tx, caller: Caller, wanted: NewQuestion) -> QuestionState:
    held = hold(tx, caller)
    options = [" ".join(label.split()) for label in wanted.options]
    if not all(0 < len(label) <= _MAX_LABEL_LENGTH for label in options) or len({*map(fold, options)}) < len(options):
        raise BadRequest(f"`options` must differ from each other, and have 1 to {_MAX_LABEL_LENGTH} characters each")
    if not wanted.text.strip():
        raise BadRequest("`text` must not be blank")
    if wanted.kind == "approval" and not wanted.wait:
        raise BadRequest("An approval holds only for the turn that asks, so `wait` must be true")
    shown = open_cards(tx, [held.session.id])
    if len(shown) >= _MAX_OPEN:
        oldest = next((card for card in shown if not card.awaited_until), None)
        if oldest is None:
            raise TooMany(f"This turn is waiting for {_MAX_OPEN} answers already; wait for one of them")
        close_card(tx, oldest, "superseded")
    awaited_until = tx.now + millis(wanted.timeout_s) if wanted.wait else None
    question = Question(kind=wanted.kind, text=wanted.text, options=options, awaited_until=awaited_until)
    card = show_card(tx, held.session, held.turn, question)
    if wanted.wait:
        note_loose_end(held.queues, held.turn, "It has asked a question")
        held.queues.save()
    return _state(card)


async def await_answer(
    store: Store, caller: Caller, card_id: str, wait_s: float, draining: Callable[[], bool]
) -> QuestionState:
    """Asks the database, since the answer may commit on any instance. Against a person's pace that is quick."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + wait_s
    while (card := await store.read(_read, caller, card_id)).status == "open" and clock() < deadline:
        if draining():
            raise Unavailable("The server is shutting down; the question stays open, so ask for it again")
        await asyncio.sleep(min(store.settings.poll_s, deadline - clock()))
    if card.unread_by:
        await store.write(caller.workspace_id, mark_read, card.id)
    return _state(card)


def _read(reader: Reader, caller: Caller, card_id: str) -> StoredCard:
    session, _ = look(reader, caller)
    card = find_card(reader, caller.workspace_id, card_id.strip())
    if card is None or card.session_id != session.id:
        raise NotFound("Question not found; use the `uuid` that asking it returned")
    return card


def _state(card: StoredCard) -> QuestionState:
    return QuestionState(card.id, card.status, card.answer, card.answered_by_name)
