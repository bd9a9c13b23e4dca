"""A turn's callbacks and schedules."""

from collections.abc import Callable
from typing import Any

from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.tools.turn_token import hold, look
from wakeline.pipeline.triggers import callbacks, schedules
from wakeline.pipeline.triggers.records import Kind, Origin
from wakeline.pipeline.turns.replies import speak
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.turn import NewCallback, NewSchedule
from wakeline.workspace.identity.callers import Caller

Change = Callable[[Tx, str, str], dict[str, Any]]

_MAX_ANNOUNCED_LENGTH = 300


def create_callback(tx: Tx, caller: Caller, wanted: NewCallback, public_url: str) -> dict[str, Any]:
    held = hold(tx, caller)
    return callbacks.create_callback(tx, Origin.of_turn(tx, held.session, held.turn), wanted, public_url)


def create_schedule(tx: Tx, caller: Caller, wanted: NewSchedule) -> dict[str, Any]:
    held = hold(tx, caller)
    schedule = schedules.create_schedule(tx, tx.new_id(), Origin.of_turn(tx, held.session, held.turn), wanted, "agent")
    if schedule.timing.recurs:
        task = " ".join(schedule.prompt.split())
        task = task if len(task) <= _MAX_ANNOUNCED_LENGTH else task[:_MAX_ANNOUNCED_LENGTH] + "…"
        text = (
            f"A schedule now wakes {caller.name} here {schedule.timing.in_words()}:\n\n> {task}\n\n"
            f"To end it, ask for that here, or have an admin run `wakeline schedule cancel {schedule.id}`."
        )
        speak(tx, [Outgoing.of_turn(held.session, held.turn, text=text, purpose="notice")])
    return schedules.SCHEDULES.show(tx, schedule)


def list_own(reader: Reader, caller: Caller, kind: Kind[Any]) -> list[dict[str, Any]]:
    session, _ = look(reader, caller)
    return kind.of_session(reader, caller.workspace_id, session.id)


def change_own(tx: Tx, caller: Caller, change: Change, trigger_id: str) -> dict[str, Any]:
    """`change` pauses, resumes or cancels."""
    return change(tx, trigger_id, hold(tx, caller).session.id)
