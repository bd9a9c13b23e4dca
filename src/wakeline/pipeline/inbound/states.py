"""Works out the state of a fact: the one-line answer to "why did my agent not reply?"."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from wakeline.common.ids import derived_id
from wakeline.common.states import Meaning, State, States
from wakeline.i18n import msg
from wakeline.pipeline.turns.states import outcomes_of
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import senders
from wakeline.store.transaction import Reader

FACT_STATES = States(
    refused=Meaning(
        "bad",
        msg("The request was refused"),
        msg("It gave no event. Compare the sender's secret and URL with the binding's."),
    ),
    filtered=Meaning(
        "warn",
        msg("The binding's filter stopped it"),
        msg("The agent was not woken, and the text was not kept. Test the filter to see what it lets through."),
    ),
    held=Meaning(
        "warn", msg("The sender awaits approval"), msg("Approve the sender, and the agent gets this message.")
    ),
    turned_away=Meaning(
        "neutral",
        msg("It was held, and never released"),
        msg("Its sender was blocked or forgotten, or it was removed while it waited."),
    ),
    duplicate=Meaning("neutral", msg("It had arrived before"), msg("Only the first copy can wake the agent.")),
    not_woken=Meaning(
        "neutral",
        msg("It did not wake the agent"),
        msg("An agent wakes for a direct message, a mention or a reply, from a sender who is not blocked."),
    ),
    forgotten=Meaning("neutral", msg("It woke the agent"), msg("Its turn is no longer kept.")),
)
_STILL_HELD = select(senders.c.id).where(among(senders.c.id, "ids"), senders.c.status == "held")


def fact_states(reader: Reader, receipts: Sequence[Any]) -> list[State]:
    """A fact that woke the agent has the state of its turn."""
    outcomes = outcomes_of(reader, {row.turn_id for row in receipts if row.turn_id})
    sender_ids = {row.id: derived_id(row.binding_id, row.sender or "") for row in receipts if row.status == "held"}
    held = {row.id for row in reader.all(_STILL_HELD, ids=list(sender_ids.values()))} if sender_ids else set()

    def state(row: Any) -> State:
        if row.turn_id:
            return outcomes.get(row.turn_id) or FACT_STATES.of("forgotten")
        if row.status == "held":
            return FACT_STATES.of("held" if sender_ids[row.id] in held else "turned_away")
        return FACT_STATES.of(row.status if row.status in FACT_STATES else "not_woken", row.reason)

    return [state(row) for row in receipts]
