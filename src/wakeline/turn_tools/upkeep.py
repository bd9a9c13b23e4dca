"""The background passes behind questions and progress."""

from wakeline.background import Pass
from wakeline.due_rows import DueRows
from wakeline.outbox.cards import CARD_BELL, expire_cards
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.triggers import progress
from wakeline.store.store import Store
from wakeline.turns.progress import PROGRESS_BELL, advance_progress


def turn_tool_passes(store: Store) -> list[Pass]:
    return [
        DueRows(store, CARD_BELL, cards.c.awaited_until, expire_cards),
        DueRows(store, PROGRESS_BELL, progress.c.due_at, advance_progress),
    ]
