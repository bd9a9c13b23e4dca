"""The background jobs that expire questions and update progress messages."""

from wakeline.pipeline.outbox.cards import CARD_JOB, expire_cards
from wakeline.pipeline.turns.progress import PROGRESS_JOB, advance_progress
from wakeline.store.due_rows import DueRows
from wakeline.store.jobs import Job
from wakeline.store.schema.outbox import cards
from wakeline.store.schema.triggers import progress
from wakeline.store.store import Store


def turn_tool_jobs(store: Store) -> list[Job]:
    return [
        DueRows(store, CARD_JOB, cards.c.awaited_until, expire_cards),
        DueRows(store, PROGRESS_JOB, progress.c.due_at, advance_progress),
    ]
