"""Tools that ask a question with buttons and wait for its answer."""

import asyncio

from msgspec import Struct
from pydantic import Field

from wakeline.common.clock import millis
from wakeline.errors import BadRequest, NotFound, TooMany, Unavailable
from wakeline.pipeline.outbox.cards import Question, StoredCard, close_card, find_card, mark_read, open_cards, show_card
from wakeline.pipeline.tools.declaration import ByUuid, ToolContext, turn_tool
from wakeline.pipeline.tools.turn_token import LockedTurn, lock_turn, read_turn
from wakeline.pipeline.turns.attempts import request_cleanup
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.turn import NewQuestion
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.names import fold

# MCP clients and proxies give up on a call after a minute or so.
_LONGEST_WAIT_S = 30
# Slack's limit on a button's label, which is the lowest of any provider.
_MAX_LABEL_LENGTH = 75
_MAX_OPEN = 20


class QuestionState(Struct, omit_defaults=True):
    uuid: str
    status: str
    answer: str | None
    answered_by: str | None
    reason: str | None = None


class QuestionPoll(ByUuid):
    wait: float = Field(0, ge=0, description="Seconds, at most 30")


# A model gets the two tools that wait by themselves. A program gets the two below them, and does its own polling.


@turn_tool(command=False)
async def ask_question(context: ToolContext, caller: Caller, wanted: NewQuestion) -> QuestionState:
    """Asks a question with a button for each option, and waits up to 30 s for the answer. If `status` is still `open`,
    call `wait_for_answer`, or end your turn: a later answer then wakes you. `expired` means that nobody answered, which
    is never a yes. To ask for free text, just put the question in your final answer.
    """
    asked = await context.store.write(caller.workspace_id, _ask, caller, wanted, reuse=True)
    return await _poll(context, caller, asked.uuid, _LONGEST_WAIT_S) if wanted.wait else asked


@turn_tool(effect="reads", command=False)
async def wait_for_answer(context: ToolContext, caller: Caller, question: ByUuid) -> QuestionState:
    """Waits up to 30 s more for the answer to the question with this `uuid`. Call it again while it is `open`."""
    return await _poll(context, caller, question.uuid, _LONGEST_WAIT_S)


@turn_tool("GET /questions/{uuid}", effect="reads", mcp=False, command=False)
async def get_question(context: ToolContext, caller: Caller, poll: QuestionPoll) -> QuestionState:
    """Returns the question as soon as it is no longer open, or after `wait` seconds."""
    return await _poll(context, caller, poll.uuid, min(poll.wait, _LONGEST_WAIT_S))


@turn_tool("POST /questions", mcp=False, command=False)
def create_question(tx: Tx, caller: Caller, wanted: NewQuestion) -> QuestionState:
    """Shows a question with a button for each option, and returns at once."""
    # Two tool calls that read alike need an approval each.
    return _ask(tx, caller, wanted, reuse=wanted.kind == "question")


def _ask(tx: Tx, caller: Caller, wanted: NewQuestion, *, reuse: bool) -> QuestionState:
    """With `reuse`, a question that this turn has open and asks again, as after a restart, is not shown twice."""
    current = lock_turn(tx, caller)
    options = [" ".join(label.split()) for label in wanted.options]
    if not all(0 < len(label) <= _MAX_LABEL_LENGTH for label in options) or len({*map(fold, options)}) < len(options):
        raise BadRequest(f"`options` must differ from each other, and have 1 to {_MAX_LABEL_LENGTH} characters each")
    if not wanted.text.strip():
        raise BadRequest("`text` must not be blank")
    if wanted.kind == "approval" and not wanted.wait:
        raise BadRequest("An approval holds only for the turn that asks, so `wait` must be true")
    asked = (current.turn.id, wanted.kind, wanted.text, options, wanted.wait)
    for card in open_cards(tx, [current.session.id]) if reuse else ():
        if (card.turn_id, card.kind, card.text, card.options, (card.awaited_until or 0) > tx.now) == asked:
            return question_state(card)
    awaited_until = tx.now + millis(wanted.timeout_s) if wanted.wait else None
    question = Question(kind=wanted.kind, text=wanted.text, options=options, awaited_until=awaited_until)
    if wanted.other is not None:
        if wanted.other not in wanted.options:
            raise BadRequest("`other` must be one of `options`")
        question.details = {"asks_for_text": options[wanted.options.index(wanted.other)]}
    return open_question(current, question)


def open_question(current: LockedTurn, question: Question) -> QuestionState:
    tx = current.queues.tx
    shown = open_cards(tx, [current.session.id])
    if len(shown) >= _MAX_OPEN:
        oldest = next((card for card in shown if not card.awaited_until), None)
        if oldest is None:
            raise TooMany(f"This turn is waiting for {_MAX_OPEN} answers already; wait for one of them")
        close_card(tx, oldest, "superseded")
    card = show_card(tx, current.session, current.turn, question)
    if question.awaited_until:
        request_cleanup(current.queues, current.turn)
        current.queues.save()
    return question_state(card)


async def _poll(context: ToolContext, caller: Caller, card_id: str, wait_s: float) -> QuestionState:
    """Polls the database, because any instance of the gateway may store the answer."""
    store, clock = context.store, asyncio.get_running_loop().time
    deadline = clock() + wait_s
    while (card := await store.read(_read, caller, card_id)).status == "open" and clock() < deadline:
        if context.draining:
            raise Unavailable("The server is shutting down; the question stays open, so ask for it again")
        await asyncio.sleep(min(store.settings.poll_s, deadline - clock()))
    if card.unread_by:
        await store.write(caller.workspace_id, mark_read, card.id)
    return question_state(card)


def _read(reader: Reader, caller: Caller, card_id: str) -> StoredCard:
    session, _ = read_turn(reader, caller)
    card = find_card(reader, caller.workspace_id, card_id.strip())
    if card is None or card.session_id != session.id:
        raise NotFound("Question not found; use the `uuid` that asking it returned")
    return card


def question_state(card: StoredCard) -> QuestionState:
    return QuestionState(card.id, card.status, card.answer, card.answered_by_name, card.extras.get("reason"))
