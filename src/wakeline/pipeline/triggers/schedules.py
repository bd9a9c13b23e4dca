"""Schedules: wakes at a time, at an interval or by cron."""

from typing import Any

from msgspec.structs import asdict
from pydantic import Field

from wakeline.common.clock import MINUTE, SECOND, from_wall, iso, to_wall
from wakeline.common.timezones import local_iso
from wakeline.errors import BadRequest, Conflict, TooMany
from wakeline.i18n import msg
from wakeline.pipeline.triggers.check_state import CheckOutcome, CheckState, ask_daemons
from wakeline.pipeline.triggers.records import LIVE, Origin, Trigger, TriggerTable, TriggerView
from wakeline.pipeline.triggers.timing import Timing, parse_timing
from wakeline.pipeline.turns.local_time import binding_timezone
from wakeline.store.schema.triggers import schedules
from wakeline.store.transaction import Tx
from wakeline.wire.checks import CHECK_NAME
from wakeline.wire.daemon import CHECK_BACK, CRON_FIRE
from wakeline.wire.turn import NewSchedule
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.bindings.rules import DeliverTo
from wakeline.workspace.bindings.states import Carriers
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.callers import PartyType
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.vault import Vault
from wakeline.workspace.notifications.wakes import cancel_pending
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Place, Turn

SCHEDULE_JOB = "schedules"

_WHILE_QUEUE_IS_FULL = MINUTE


class ScheduleView(TriggerView):
    prompt: str
    when: str
    at: str | None
    every_s: float | None
    cron: str | None
    timezone: str
    next_fire_at: str | None
    deliver_to: dict[str, str] | None
    created_by: PartyType
    fires: int
    last_fired_at: str | None
    last_turn_uuid: str | None
    check: str | None
    check_outcome: CheckOutcome | None
    check_error: str | None
    last_checked_at: str | None


class AdminSchedule(NewSchedule):
    agent_uid: str
    deliver_to: DeliverTo | None = Field(None, description="Where the replies go; without it, only into the trace")


class Schedule(Trigger):
    table = schedules

    created_by: PartyType
    prompt: str
    slot: int
    timezone: str
    every_ms: int | None
    cron: str | None
    wall_slot: int | None
    fires: int = 0
    last_fired_at: int | None = None
    last_turn_id: str | None = None
    check_name: str | None = None
    check_state: CheckState | None = None
    check_due_at: int | None = None
    name: str | None = None
    """Its name in a configuration file."""

    @property
    def check(self) -> CheckState:
        if self.check_state is None:
            self.check_state = {}
        return self.check_state

    def set_check(self, typed: str | None) -> None:
        """Another check starts with no memory."""
        name = fold(typed or "") or None
        if name and not CHECK_NAME.fullmatch(name):
            raise BadRequest("`check` must be the name of a check that the daemon defines with --check, not a command")
        if name != self.check_name:
            # A one-time schedule that waited for its check would otherwise never fire.
            if self.check_due_at is not None and self.due_at is None:
                self.due_at = self.slot
            self.check_name, self.check_state, self.check_due_at = name, None, None

    def drop_check_run(self) -> None:
        self.check_due_at = None
        if self.check_state:
            self.check_state.update({"run_id": None, "lost_runs": 0})

    def end(self, tx: Tx, status: str) -> None:
        super().end(tx, status)
        self.drop_check_run()

    @property
    def timing(self) -> Timing:
        return Timing(self.slot, self.timezone, self.every_ms, self.cron, self.wall_slot)

    @property
    def recurs(self) -> bool:
        return self.timing.recurs

    @property
    def last_run_id(self) -> str | None:
        return self.last_turn_id

    @property
    def check_error(self) -> str | None:
        return self.check.get("error")

    def move_to(self, slot: int) -> None:
        if self.wall_slot is not None and slot != self.slot:
            self.wall_slot = to_wall(slot)
        self.due_at = self.slot = slot

    def follow_wall_clock(self, now: int) -> None:
        self.wall_slot = self.timing.on_wall_clock(now, self.last_fired_at or self.created_at)
        if self.wall_slot is not None and self.slot != from_wall(self.wall_slot):
            self.due_at = self.slot = from_wall(self.wall_slot)

    def show(self, common: TriggerView) -> ScheduleView:
        return {
            **common,
            "prompt": self.prompt,
            "when": self.timing.in_words(),
            "at": None if self.recurs else local_iso(self.wall_slot or to_wall(self.slot), self.timezone),
            "every_s": self.every_ms / SECOND if self.every_ms else None,
            "cron": self.cron,
            "timezone": self.timezone,
            "next_fire_at": iso(self.due_at),
            "deliver_to": self.place["deliver_to"],
            "created_by": self.created_by,
            "fires": self.fires,
            "last_fired_at": iso(self.last_fired_at),
            "last_turn_uuid": self.last_turn_id,
            "check": self.check_name,
            "check_outcome": self.check.get("outcome"),
            "check_error": self.check_error,
            "last_checked_at": iso(self.check.get("checked_at")),
        }


SCHEDULES = TriggerTable(Schedule, Schedule.show)


def create_schedule(
    tx: Tx, schedule_id: str, origin: Origin, wanted: NewSchedule, created_by: PartyType, default_zone: str
) -> Schedule:
    if not wanted.prompt.strip():
        raise BadRequest("`prompt` must say what to do")
    timing = parse_timing(wanted, tx.now, default_zone)
    common = origin.new_trigger(tx, schedule_id, timing.slot)
    schedule = Schedule(*common, created_by=created_by, prompt=wanted.prompt, **asdict(timing))  # type: ignore[misc]
    schedule.set_check(wanted.check)
    SCHEDULES.save(tx, [schedule], new=True)
    record(tx, "schedule.added", schedule.id, agent_uuid=schedule.agent_id, when=schedule.timing.in_words())
    tx.wake_job(SCHEDULE_JOB, timing.slot)
    return schedule


def create_admin_schedule(tx: Tx, vault: Vault, wanted: AdminSchedule, admin_id: str | None = None) -> ScheduleView:
    """Creates a schedule with a session of its own, so that each run remembers the earlier ones."""
    agent, schedule_id = get_agent(tx, tx.workspace_id, wanted.agent_uid), tx.new_id()
    place, binding_id = Place.subject(agent.id, "schedule", schedule_id), None
    if wanted.deliver_to:
        place.deliver_to = wanted.deliver_to.model_dump()
        binding_id = require_carrier(tx, vault, agent.id, place.deliver_to)
    origin = Origin(place, binding_id, requested_by=admin_id)
    return SCHEDULES.show(
        tx, create_schedule(tx, schedule_id, origin, wanted, "user", binding_timezone(tx, binding_id))
    )


def require_carrier(tx: Tx, vault: Vault, agent_id: str, deliver_to: dict[str, str]) -> str:
    """Returns the id of the binding that `deliver_to` names, or says why a schedule could not deliver through it."""
    carrier = routing_of(tx).of_agent(agent_id, deliver_to["binding"])
    obstacle = Carriers(tx, tx.workspace_id, vault).obstacle(agent_id, deliver_to)
    if carrier and not carrier.rules.enabled:
        obstacle = msg("The binding {name} is disabled", name=carrier.name)
    if obstacle or carrier is None:
        raise BadRequest(msg("`deliver_to.binding` cannot deliver there: {cause}", cause=obstacle))
    return carrier.id


def pause_schedule(tx: Tx, schedule_id: str, session_id: str | None = None) -> ScheduleView:
    schedule = live_schedule(tx, schedule_id, session_id)
    schedule.status, schedule.due_at = "paused", None
    schedule.drop_check_run()
    record(tx, "schedule.paused", schedule.id, schedule.name or "")
    return _saved(tx, schedule)


def resume_schedule(tx: Tx, schedule_id: str, session_id: str | None = None) -> ScheduleView:
    """Resumes a schedule. A recurring one continues from its next slot; an overdue one-time schedule fires now."""
    schedule = live_schedule(tx, schedule_id, session_id)
    if schedule.status == "paused":
        schedule.status = "active"
        record(tx, "schedule.resumed", schedule.id, schedule.name or "")
        schedule.follow_wall_clock(tx.now)
        schedule.move_to(schedule.timing.first_after(tx.now) or schedule.slot)
        tx.wake_job(SCHEDULE_JOB, schedule.slot)
    return _saved(tx, schedule)


def cancel_schedule(tx: Tx, schedule_id: str, session_id: str | None = None) -> ScheduleView:
    schedule = SCHEDULES.get(tx, tx.workspace_id, schedule_id, session_id)
    if schedule.status in LIVE:
        schedule.end(tx, "cancelled")
        record(tx, "schedule.cancelled", schedule.id, schedule.name or "")
    cancel_pending(tx, [schedule.last_turn_id], msg("Its schedule was cancelled"))
    return _saved(tx, schedule)


def retime_schedules(tx: Tx, ids: list[str]) -> list[Schedule]:
    """Retimes the schedules that a wall clock jump has displaced. Returns all the active ones among `ids`."""
    active = [schedule for schedule in SCHEDULES.load(tx, ids) if schedule.due_at is not None]
    moved = [it for it in active if it.wall_slot is not None and it.slot != from_wall(it.wall_slot)]
    for schedule in moved:
        schedule.follow_wall_clock(tx.now)
        tx.wake_job(SCHEDULE_JOB, schedule.slot)
    SCHEDULES.save(tx, moved)
    return active


def fire_schedules(tx: Tx, ids: list[str]) -> None:
    # Fires the schedules that are still due. Another instance may have fired some since the caller read them.
    due = [it for it in retime_schedules(tx, ids) if it.due_at is not None and it.due_at <= tx.now]
    queues = Queues(tx)
    queues.load_sessions(schedule.session_id for schedule in due)
    last_turns = queues.load_turns(schedule.last_turn_id for schedule in due if schedule.last_turn_id)
    waiting = {turn.id for turn in last_turns.values() if turn.status == "pending"}
    for schedule in due:
        if schedule.is_orphan(tx):
            schedule.end(tx, "cancelled")
            continue
        rests = schedule.recurs and schedule.has_disabled_binding(tx)
        try:
            if schedule.last_turn_id not in waiting and not rests:
                _fire(queues, schedule)
        except TooMany:
            schedule.due_at = tx.now + _WHILE_QUEUE_IS_FULL
            continue
        if following := schedule.timing.first_after(tx.now):
            schedule.move_to(following)
        elif schedule.check_due_at is not None:
            schedule.due_at = None  # Its check's result ends it.
        else:
            schedule.end(tx, "done")
    queues.save()
    SCHEDULES.save(tx, due)


def _fire(queues: Queues, schedule: Schedule) -> None:
    slot = schedule.timing.slot_in_words()
    if not schedule.check_name:
        wake_for(queues, schedule, slot)
    elif not schedule.check.get("run_id"):
        schedule.check["scheduled_for"] = slot
        schedule.check_due_at = ask_daemons(queues.tx, schedule.agent_id)


def wake_for(queues: Queues, schedule: Schedule, slot: str, **more: Any) -> Turn:
    """Queues the schedule's turn. `slot` is its time in words, and `more` is added to the event's data."""
    timing, tx = schedule.timing, queues.tx
    about = {"uuid": schedule.id, "when": timing.in_words(), "timezone": timing.timezone}
    data = {"prompt": schedule.prompt, "schedule": about, "scheduled_for": slot, **more}
    turn = schedule.wake(queues, CRON_FIRE if timing.recurs else CHECK_BACK, data)
    schedule.fires, schedule.last_fired_at, schedule.last_turn_id = schedule.fires + 1, tx.now, turn.id
    tx.note("schedule_fired", schedule=schedule.id, turn=turn.id)
    return turn


def live_schedule(tx: Tx, schedule_id: str, session_id: str | None) -> Schedule:
    schedule = SCHEDULES.get(tx, tx.workspace_id, schedule_id, session_id)
    if schedule.status not in LIVE:
        raise Conflict(msg("The schedule is {status}; make a new one", status=schedule.status))
    return schedule


def _saved(tx: Tx, schedule: Schedule) -> ScheduleView:
    SCHEDULES.save(tx, [schedule])
    return SCHEDULES.show(tx, schedule)
