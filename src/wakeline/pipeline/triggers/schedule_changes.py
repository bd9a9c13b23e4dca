"""Edits a schedule in place."""

from pydantic import Field

from wakeline.common.timezones import require_zone
from wakeline.errors import BadRequest
from wakeline.pipeline.triggers.schedules import (
    SCHEDULE_JOB,
    SCHEDULES,
    Schedule,
    ScheduleView,
    live_schedule,
    require_carrier,
)
from wakeline.pipeline.triggers.timing import parse_timing
from wakeline.store.transaction import Tx
from wakeline.wire.turn import NewSchedule
from wakeline.workspace.audit.recording import changes, record
from wakeline.workspace.bindings.rules import DeliverTo
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.sessions.queues import Queues


class ScheduleChange(NewSchedule):
    """At most one of `in_s`, `at`, `every_s` and `cron`. Null removes `check` or `deliver_to`."""

    prompt: str = Field("", min_length=1, max_length=20_000, description="What the agent is told when it fires")
    deliver_to: DeliverTo | None = Field(None, description="Where the replies go")


def change_schedule(tx: Tx, vault: Vault, schedule_id: str, change: ScheduleChange) -> ScheduleView:
    schedule, named = live_schedule(tx, schedule_id, None), change.model_fields_set
    before = _audited(schedule)
    if "prompt" in named:
        if not change.prompt.strip():
            raise BadRequest("`prompt` must say what to do")
        schedule.prompt = change.prompt
    _retime(tx, schedule, change)
    if "check" in named:
        schedule.set_check(change.check)
    if "deliver_to" in named:
        _redirect(tx, vault, schedule, change.deliver_to.model_dump() if change.deliver_to else None)
    SCHEDULES.save(tx, [schedule])
    details = changes(before, _audited(schedule), hidden=("prompt",))
    record(tx, "schedule.changed", schedule.id, schedule.name or "", **details)
    tx.wake_job(SCHEDULE_JOB, schedule.slot)
    return SCHEDULES.show(tx, schedule)


def _audited(schedule: Schedule) -> dict[str, object]:
    return {
        "prompt": schedule.prompt,
        "when": schedule.timing.in_words(),
        "check": schedule.check_name,
        "deliver_to": schedule.place["deliver_to"],
    }


def _retime(tx: Tx, schedule: Schedule, change: ScheduleChange) -> None:
    """A timing that stays the same keeps its next slot, so that editing the prompt delays no run."""
    zone = require_zone(change.timezone) if change.timezone else schedule.timezone
    if all(when is None for when in (change.in_s, change.at, change.every_s, change.cron)):
        change = change.model_copy(update={"cron": schedule.cron})
        if schedule.cron is None:
            schedule.timezone = zone
            return
    timing = parse_timing(change, tx.now, zone)
    same_interval = timing.every_ms and timing.every_ms == schedule.every_ms
    same_cron = timing.cron and (timing.cron, zone) == (schedule.cron, schedule.timezone)
    schedule.timezone = zone
    if not (same_interval or same_cron):
        schedule.slot, schedule.wall_slot = timing.slot, timing.wall_slot
        schedule.every_ms, schedule.cron = timing.every_ms, timing.cron
        schedule.due_at = timing.slot if schedule.status == "active" else None
        schedule.drop_check_run()


def _redirect(tx: Tx, vault: Vault, schedule: Schedule, deliver_to: dict[str, str] | None) -> None:
    """The session changes too, so that waiting turns and retried replies go to the new place."""
    if deliver_to == schedule.place["deliver_to"]:
        return
    if schedule.created_by != "user":
        raise BadRequest("An agent's schedule answers in its own conversation, so `deliver_to` cannot be changed")
    schedule.binding_id = require_carrier(tx, vault, schedule.agent_id, deliver_to) if deliver_to else None
    schedule.place["deliver_to"] = deliver_to
    queues = Queues(tx)
    if session := queues.find(schedule.session_id):
        session.deliver_to = deliver_to
        queues.touch(session)
        queues.save()
