"""The background work on triggers: firing and expiry."""

from wakeline.background import Pass
from wakeline.due_rows import DueRows
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.store import Store
from wakeline.triggers.callbacks import CALLBACK_BELL, expire_callbacks
from wakeline.triggers.schedules import SCHEDULE_BELL, fire_schedules


def trigger_passes(store: Store) -> list[Pass]:
    return [
        DueRows(store, SCHEDULE_BELL, schedules.c.due_at, fire_schedules),
        DueRows(store, CALLBACK_BELL, callbacks.c.due_at, expire_callbacks),
    ]
