"""Works out the state of a turn and of an agent. A turn's state is good only once its answer has arrived."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import select

from wakeline.common.states import Meaning, State, States
from wakeline.i18n import msg
from wakeline.pipeline.outbox.states import DELIVERY_STATES, delivery_state
from wakeline.pipeline.turns.attempts import AT_CAP
from wakeline.pipeline.turns.replies import is_on_board
from wakeline.pipeline.turns.waiting import Waits
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.wire.daemon import PEOPLE_LANE
from wakeline.workspace.bindings.states import refused_bindings
from wakeline.workspace.sessions.connections import live_connections
from wakeline.workspace.sessions.delegations import Delegation, chain_from, root_of
from wakeline.workspace.sessions.pauses import Pause
from wakeline.workspace.sessions.queues import read_sessions, read_turns
from wakeline.workspace.sessions.records import Session

_RETRY = msg("Retry to run it again.")
TURN_STATES = States(
    offline=Meaning(
        "warn",
        msg("No daemon is online"),
        msg("The turn is safe in the queue, and runs when a daemon of this agent connects."),
    ),
    paused=Meaning(
        "warn", msg("The agent is paused"), msg("The turn is safe in the queue, and runs when the agent works again.")
    ),
    over_budget=Meaning(
        "warn",
        msg("It waits for a budget"),
        msg("The turn is safe in the queue, and runs on the new day or when the budget is raised."),
    ),
    behind=Meaning("busy", msg("It waits for an earlier turn"), msg("A session runs one turn at a time, in order.")),
    backing_off=Meaning("warn", msg("An attempt failed"), msg("It will be tried again shortly.")),
    gathering=Meaning(
        "busy", msg("It gathers a storm's events"), msg("They are answered in one turn, within five minutes.")
    ),
    no_slot=Meaning(
        "busy",
        msg("It waits for a free slot"),
        msg("People's turns go first. A higher --concurrency or another daemon gives more slots."),
    ),
    hourly_share=Meaning(
        "warn",
        msg("Machines have used their share of the hourly limit"),
        msg("People are still answered. Raise --max-turns-per-hour to allow more."),
    ),
    queued=Meaning(
        "busy",
        msg("It waits for the daemon"),
        msg("It runs once the conversation has settled and the daemon has a free slot."),
    ),
    running=Meaning("busy", msg("The agent is working on it")),
    stopping=Meaning("warn", msg("It is being stopped"), msg("The daemon has been told to end the turn.")),
    merged=Meaning("neutral", msg("It joined another turn"), msg("Messages that wait together are answered together.")),
    dead=Meaning("bad", msg("Every attempt failed"), msg("Mend the cause, then retry, or dismiss it.")),
    interrupted=Meaning("warn", msg("A person stopped it"), _RETRY),
    over_cap=Meaning("warn", AT_CAP, msg("Raise the cap, then retry.")),
    cancelled=Meaning("neutral", msg("The turn was cancelled"), _RETRY),
    replied=DELIVERY_STATES["sent"],
    on_board=Meaning("good", msg("The agent finished"), msg("Any reply is a comment on the board.")),
    handed_on=Meaning(
        "neutral", msg("The agent handed the work on"), msg("The other agent's result is answered in a later turn.")
    ),
    handed_back=Meaning("good", msg("The agent finished"), msg("Its last reply goes to the agent that asked.")),
    called_off=Meaning(
        "neutral", msg("The delegation was called off"), msg("It was stopped or had failed, so no answer is passed on.")
    ),
    unsent=Meaning(
        "neutral",
        msg("The reply had nowhere to go"),
        msg("This source takes no replies. Choose where to deliver them in the binding or the schedule."),
    ),
    silent=Meaning("neutral", msg("The agent chose not to reply"), msg("The turn ended with an empty answer.")),
)
AGENT_STATES = States(
    paused=Meaning("warn", msg("An admin has paused it"), msg("Its turns are kept until it is resumed.")),
    offline=Meaning("bad", msg("No daemon is online"), msg("Its turns are kept until one connects.")),
    failing=Meaning(
        "bad",
        msg("Paused, because its turns kept failing"),
        msg("They are kept, and it resumes by itself once one succeeds."),
    ),
    daemon_paused=Meaning(
        "bad", msg("Its daemon has paused"), msg("The turns are kept, and it tries again by itself.")
    ),
    online=Meaning("good", msg("It is online")),
)

_REPLIES = Prepared(
    select(*outbox.c["turn_id", "status", "binding_id", "error"])
    .where(among(outbox.c.turn_id, "ids"), outbox.c.turn_id.is_not(None), outbox.c.purpose == "reply")
    .distinct()
)
_WORST_FIRST = list(DELIVERY_STATES)


def agent_state(online: bool, pause: Pause | None) -> State:
    if pause and pause.reason == "admin":
        return AGENT_STATES.of("paused")
    if not online:
        return AGENT_STATES.of("offline")
    return AGENT_STATES.of(pause.reason, pause.detail) if pause else AGENT_STATES.of("online")


def turn_states(reader: Reader, turns: Sequence[Any]) -> dict[str, State]:
    """The states of rows of one workspace's `turns`, by id."""
    states = _TurnStates(reader, turns)
    return {turn.id: states.of(turn) for turn in turns}


def outcomes_of(reader: Reader, turn_ids: Collection[str]) -> dict[str, State]:
    """The states of the turns that are still kept. A merged turn has that of the turn which it joined."""
    found = read_turns(reader, turn_ids)
    states = turn_states(reader, [*found, *read_turns(reader, {it.merged_into for it in found if it.merged_into})])
    return {turn.id: states.get(turn.merged_into or "", states[turn.id]) for turn in found}


class _TurnStates:
    """Reads what the states depend on once for all the turns, and only if one of them needs it."""

    def __init__(self, reader: Reader, turns: Sequence[Any]) -> None:
        self._reader, self._turns = reader, turns

    def of(self, turn: Any) -> State:
        if turn.status == "pending":
            return self._of_pending(turn)
        if turn.status == "ended":
            return self._of_ended(turn)
        if turn.status == "running":
            return TURN_STATES.of("stopping" if turn.stopping else "running")
        if turn.reason == AT_CAP:
            return TURN_STATES.of("over_cap")
        cause = _last_failure(turn) if turn.status == "dead" else turn.reason if turn.status == "cancelled" else None
        return TURN_STATES.of(turn.status, cause)

    def _of_pending(self, turn: Any) -> State:
        if turn.over_budget_until:
            return TURN_STATES.of("over_budget", turn.reason)
        session = self._sessions[turn.session_id]
        agent = agent_state(self._waits.is_online(turn.agent_id), self._waits.pauses.get(turn.agent_id))
        if agent["name"] == "offline":
            return TURN_STATES.of("offline")
        if agent["name"] != "online":
            return TURN_STATES.of("paused", agent["cause"] or agent["summary"])
        if turn.digest is not None and not turn.attempts and turn.not_before > self._reader.now:
            return TURN_STATES.of("gathering")
        if session.lane not in (None, PEOPLE_LANE) and turn.agent_id not in self._open_to_machines:
            return TURN_STATES.of("hourly_share")
        if session.running_turn_id or session.next_turn_id not in (None, turn.id):
            return TURN_STATES.of("behind")
        if turn.attempts and turn.not_before > self._reader.now:
            return TURN_STATES.of("backing_off", _last_failure(turn))
        return TURN_STATES.of("no_slot" if self._waits.lacks_slot(session) else "queued")

    def _of_ended(self, turn: Any) -> State:
        if replies := self._replies.get(turn.id):
            worst = min(replies, key=lambda state: _WORST_FIRST.index(state["name"]))
            return TURN_STATES.of("replied") if worst["name"] == "sent" else worst
        if (session := self._sessions.get(turn.session_id)) and is_on_board(session):
            return TURN_STATES.of("on_board")
        if asked := {it.status for it in self._delegations if it.asking_turn_id == turn.id}:
            return TURN_STATES.of("called_off" if asked == {"stopped"} else "handed_on")
        if own := next((it for it in self._delegations if it.place.id == turn.session_id), None):
            return TURN_STATES.of("handed_back" if own.status in ("open", "done") else "called_off")
        return TURN_STATES.of("unsent" if turn.attempts and turn.attempts[-1]["detail"] else "silent")

    @cached_property
    def _delegations(self) -> list[Delegation]:
        return chain_from(self._reader, *{root_of(turn) for turn in self._turns if turn.status == "ended"})

    @cached_property
    def _sessions(self) -> dict[str, Session]:
        return {it.id: it for it in read_sessions(self._reader, {turn.session_id for turn in self._turns})}

    @cached_property
    def _waits(self) -> Waits:
        return Waits(self._reader, {turn.agent_id for turn in self._turns})

    @cached_property
    def _open_to_machines(self) -> set[str]:
        connected = live_connections(self._reader, list({turn.agent_id for turn in self._turns}))
        return {it.agent_id for it in connected if not it.people_only}

    @cached_property
    def _replies(self) -> dict[str, list[State]]:
        rows = self._reader.all(_REPLIES, ids=[turn.id for turn in self._turns if turn.status == "ended"])
        all_sent = all(row.status == "sent" for row in rows)
        refused = {} if all_sent else refused_bindings(self._reader, self._turns[0].workspace_id)
        found: dict[str, list[State]] = {}
        for row in rows:
            found.setdefault(row.turn_id, []).append(delivery_state(row, refused))
        return found


def _last_failure(turn: Any) -> str | None:
    return (turn.attempts[-1]["detail"] or turn.attempts[-1]["outcome"]) if turn.attempts else None
