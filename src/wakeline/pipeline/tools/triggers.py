"""Tools that make the session wake later: callbacks and schedules."""

from typing import TypedDict

from wakeline.common.clipping import shorten
from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.tools.declaration import ByUuid, NoArguments, ToolContext, turn_tool
from wakeline.pipeline.tools.turn_token import lock_turn, read_turn
from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.pipeline.triggers.callbacks import CallbackView, CreatedCallback
from wakeline.pipeline.triggers.records import Origin
from wakeline.pipeline.triggers.schedules import ScheduleView
from wakeline.pipeline.turns.local_time import session_timezone
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.turn import Command, NewCallback, NewSchedule
from wakeline.workspace.identity.callers import Caller

_MAX_ANNOUNCED_LENGTH = 300


class OneCallback(TypedDict):
    callback: CallbackView


class SessionCallbacks(TypedDict):
    callbacks: list[CallbackView]


class OneSchedule(TypedDict):
    schedule: ScheduleView


class SessionSchedules(TypedDict):
    schedules: list[ScheduleView]


@turn_tool("POST /callbacks", command=False)
async def create_callback(context: ToolContext, caller: Caller, wanted: NewCallback) -> CreatedCallback:
    """Makes a URL that wakes you in this conversation when something POSTs to it, such as a CI job that has finished.
    Hand it to that system and end your turn instead of polling. It is secret and shown only once: never post it in the
    conversation. `one_shot` works once and lasts 7 days by default; `standing` works until it expires, by default after
    30 days.
    """

    def create(tx: Tx) -> CreatedCallback:
        current = lock_turn(tx, caller)
        origin = Origin.of_turn(tx, current.session, current.turn)
        return callbacks.create_callback(tx, origin, wanted, context.public_url)

    return await context.store.write(caller.workspace_id, create)


@turn_tool("GET /callbacks", command=Command("callback list", prints="callbacks"))
def list_callbacks(reader: Reader, caller: Caller, _: NoArguments) -> SessionCallbacks:
    """Lists the callbacks that you made here and that have not ended."""
    session, _turn = read_turn(reader, caller)
    return {"callbacks": callbacks.CALLBACKS.of_session(reader, caller.workspace_id, session.id)}


@turn_tool("DELETE /callbacks/{uuid}", effect="deletes", command=Command("callback cancel", prints=False))
def cancel_callback(tx: Tx, caller: Caller, callback: ByUuid) -> OneCallback:
    """Makes a callback's URL wake you no more. `list_callbacks` has the uuids."""
    return {"callback": callbacks.cancel_callback(tx, callback.uuid, lock_turn(tx, caller).session.id)}


@turn_tool("POST /schedules", command=Command("schedule create", prints="schedule"))
def create_schedule(tx: Tx, caller: Caller, wanted: NewSchedule) -> OneSchedule:
    """Wakes you in this conversation later, with `prompt`; write that so that it is clear without today's context. Give
    exactly one of `in_s` (to check back in 20 minutes: 1200), `at`, `every_s` (at least 60) and `cron`. Use it instead
    of sleeping. A recurring one is announced in the conversation and runs until it is cancelled. When you confirm
    a time, give it as the result's `when` does, with its time zone. To watch for something, give a `check` if the
    operator has named one to you: you then wake only when it has news.
    """
    current = lock_turn(tx, caller)
    origin = Origin.of_turn(tx, current.session, current.turn)
    schedule = schedules.create_schedule(
        tx, tx.new_id(), origin, wanted, "agent", session_timezone(tx, current.session)
    )
    if schedule.timing.recurs:
        task = " ".join(schedule.prompt.split())
        task = shorten(task, _MAX_ANNOUNCED_LENGTH)
        condition = msg(", if the check `{name}` has news", name=schedule.check_name) if schedule.check_name else ""
        text = msg(
            "A schedule now wakes {name} here {when}{cause}:\n\n> {task}\n\n"
            "To end it, ask for that here, or have an admin run `wakeline schedule cancel {id}`.",
            name=caller.name,
            when=schedule.timing.in_words(),
            cause=condition,
            task=task,
            id=schedule.id,
        )
        send_messages(tx, [Outgoing.of_turn(current.session, current.turn, text=text, purpose="notice")])
    return {"schedule": schedules.SCHEDULES.show(tx, schedule)}


@turn_tool("GET /schedules", command=Command("schedule list", prints="schedules"))
def list_schedules(reader: Reader, caller: Caller, _: NoArguments) -> SessionSchedules:
    """Lists the schedules that you made here and that have not ended."""
    session, _turn = read_turn(reader, caller)
    return {"schedules": schedules.SCHEDULES.of_session(reader, caller.workspace_id, session.id)}


@turn_tool("POST /schedules/{uuid}/pause", command=Command("schedule pause", prints=False))
def pause_schedule(tx: Tx, caller: Caller, schedule: ByUuid) -> OneSchedule:
    """Keeps a schedule from firing until it is resumed. `list_schedules` has the uuids."""
    return {"schedule": schedules.pause_schedule(tx, schedule.uuid, lock_turn(tx, caller).session.id)}


@turn_tool("POST /schedules/{uuid}/resume", command=Command("schedule resume", prints=False))
def resume_schedule(tx: Tx, caller: Caller, schedule: ByUuid) -> OneSchedule:
    """Lets a paused schedule fire again, from its next slot. `list_schedules` has the uuids."""
    return {"schedule": schedules.resume_schedule(tx, schedule.uuid, lock_turn(tx, caller).session.id)}


@turn_tool("DELETE /schedules/{uuid}", effect="deletes", command=Command("schedule cancel", prints=False))
def cancel_schedule(tx: Tx, caller: Caller, schedule: ByUuid) -> OneSchedule:
    """Ends a schedule for good. `list_schedules` has the uuids."""
    return {"schedule": schedules.cancel_schedule(tx, schedule.uuid, lock_turn(tx, caller).session.id)}
