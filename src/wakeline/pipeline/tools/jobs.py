"""The background passes behind questions and progress."""

from wakeline.pipeline.outbox.cards import CARD_BELL, expire_cards
from wakeline.pipeline.turns.progress import PROGRESS_BELL, advance_progress
from wakeline.store.due_rows import DueRows
from wakeline.store.jobs import Pass
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.triggers import progress
from wakeline.store.store import Store


def turn_tool_passes(store: Store) -> list[Pass]:
    return [
        DueRows(store, CARD_BELL, cards.c.awaited_until, expire_cards),
        DueRows(store, PROGRESS_BELL, progress.c.due_at, advance_progress),
    ]
