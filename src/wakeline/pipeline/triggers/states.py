"""Works out the state of a schedule or a callback."""

from collections.abc import Sequence
from typing import Any

from wakeline.common.states import Meaning, State, States
from wakeline.i18n import msg
from wakeline.pipeline.turns.states import outcomes_of
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.states import Carriers

TRIGGER_STATES = States(
    cannot_deliver=Meaning("bad", msg("It cannot deliver"), msg("Mend the binding, or deliver somewhere else.")),
    last_run_failed=Meaning("bad", msg("Its last run failed"), msg("Mend the cause, then retry or dismiss that run.")),
    check_failed=Meaning(
        "bad", msg("Its check does not work"), msg("Mend the check on the daemon, or edit the schedule.")
    ),
    active=Meaning("good", msg("It is active")),
    paused=Meaning("warn", msg("It is paused")),
    done=Meaning("neutral", msg("It has run")),
    spent=Meaning("neutral", msg("It has been called")),
    expired=Meaning("neutral", msg("It has expired")),
    cancelled=Meaning("neutral", msg("It was cancelled")),
)


def trigger_states(reader: Reader, triggers: Sequence[Any]) -> list[State]:
    """The states of triggers of one workspace."""
    if not triggers:
        return []
    carriers = Carriers(reader, triggers[0].workspace_id)
    last_runs = outcomes_of(reader, {it.last_run_id for it in triggers if it.last_run_id})

    def state(trigger: Any) -> State:
        if trigger.status == "active" and (obstacle := _obstacle(trigger, carriers)):
            return TRIGGER_STATES.of("cannot_deliver", obstacle)
        if trigger.status == "active" and trigger.check_error:
            return TRIGGER_STATES.of("check_failed", trigger.check_error)
        last_run = last_runs.get(trigger.last_run_id)
        if trigger.status in ("active", "done") and last_run and last_run["tone"] == "bad":
            return TRIGGER_STATES.of("last_run_failed", last_run["cause"])
        return TRIGGER_STATES.of(trigger.status)

    return [state(trigger) for trigger in triggers]


def _obstacle(trigger: Any, carriers: Carriers) -> str | None:
    if trigger.binding_id is None:
        return None
    binding = carriers.routing.by_id.get(trigger.binding_id)
    if binding is None:
        return msg("Its binding was deleted")
    if trigger.recurs and not binding.rules.enabled:
        return msg("The binding {name} is disabled", name=binding.name)
    rule = binding.rules.deliver_to
    target = trigger.place["deliver_to"] or (rule.model_dump() if rule else {"binding": binding.name, "channel_id": ""})
    return carriers.obstacle(trigger.agent_id, target)
