"""The background jobs that fire schedules and expire callbacks."""

from sqlalchemy import select

from wakeline.common import clock
from wakeline.pipeline.triggers.callbacks import CALLBACK_JOB, expire_callbacks
from wakeline.pipeline.triggers.check_state import CHECK_JOB, CLAIM_WITHIN
from wakeline.pipeline.triggers.checks import chase_checks
from wakeline.pipeline.triggers.delegations import settle_delegations
from wakeline.pipeline.triggers.schedules import SCHEDULE_JOB, fire_schedules, retime_schedules
from wakeline.store.due_rows import BATCH, DueRows, write_by_workspace
from wakeline.store.jobs import Job
from wakeline.store.schema.delegations import delegations
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.store import Store
from wakeline.workspace.sessions.delegations import DELEGATION_JOB


class WallClockJumps:
    """Retimes wall-clock schedules at start-up and after each jump of the wall clock."""

    name = "clock"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._applied_skew: int | None = None

    async def run_once(self, now: int) -> int:
        skew = clock.timeline().skew
        if skew != self._applied_skew:
            displaced = select(schedules.c.id, schedules.c.workspace_id).where(
                schedules.c.due_at.is_not(None), schedules.c.wall_slot - schedules.c.slot != skew
            )
            if rows := await self._store.read(lambda reader: reader.all(displaced.limit(BATCH))):
                await write_by_workspace(self._store, retime_schedules, rows)
                return now
            self._applied_skew = skew
        return now + clock.SECOND


def trigger_jobs(store: Store) -> list[Job]:
    return [
        WallClockJumps(store),
        DueRows(store, SCHEDULE_JOB, schedules.c.due_at, fire_schedules),
        DueRows(store, CHECK_JOB, schedules.c.check_due_at, chase_checks, grace=CLAIM_WITHIN),
        DueRows(store, DELEGATION_JOB, delegations.c.due_at, settle_delegations),
        DueRows(store, CALLBACK_JOB, callbacks.c.due_at, expire_callbacks),
    ]
