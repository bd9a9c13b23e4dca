"""The tool by which a running turn takes the messages that arrived for it: `/steer` commands and follow-ups."""

from typing import Any, TypedDict

from pydantic import Field

from wakeline.pipeline.tools.declaration import turn_tool
from wakeline.pipeline.tools.turn_token import lock_turn
from wakeline.pipeline.turns.claim import MAX_EVENTS, WAITING
from wakeline.pipeline.turns.context import add_replied_to
from wakeline.pipeline.turns.events import EventSource, merged_members
from wakeline.pipeline.turns.follow_ups import follows_up
from wakeline.pipeline.turns.local_time import session_timezone
from wakeline.pipeline.turns.prompt import Prompt
from wakeline.store.transaction import Tx
from wakeline.wire.turn import Body
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.sessions.records import Turn
from wakeline.workspace.sessions.watches import answer_place

_STEERED = "Someone steers the work under way. Take this into account now."
_FOLLOWED_UP = (
    "The person whom you are answering has written again. Take this into account now. It gets no reply of its own, so"
    " answer it in this turn, and leave nothing that they asked before unanswered."
)


class SteeringRequest(Body):
    key: str | None = Field(None, max_length=100, description="A repeat with the same key gives the same messages")
    follow_ups: bool = Field(False, description="Also take what the person being answered has written since")


class Steering(TypedDict):
    prompts: list[str]
    events: list[dict[str, Any]]
    """The event behind each prompt, as in a claim."""


@turn_tool("POST /steering?key&follow_ups", mcp=False, command=False)
def take_steering(tx: Tx, caller: Caller, request: SteeringRequest) -> Steering:
    """Merges the session's waiting `/steer` messages into this turn, so that a retry of the turn carries them too."""
    current, key = lock_turn(tx, caller), request.key
    session, running = current.session, current.turn
    members = merged_members(tx, [running.id])
    taken = [it for it in members if key and it.admission_id == key]
    waiting = [it for it in tx.all(WAITING, session=session.id, is_ambient=False, most=MAX_EVENTS) if not it.started_at]
    # A message from the conversation must not shape a reply that goes to a pull request.
    waiting = [] if answer_place(running.data) else waiting
    taken += filter(_is_command, waiting)
    if request.follow_ups:
        room = max(MAX_EVENTS - 1 - len(members), 0)
        taken += [it for it in waiting if not _is_command(it) and follows_up(session, running, it)][:room]
    taken = current.queues.adopt(sorted(taken, key=lambda turn: turn.seq))
    source, binding = EventSource(tx, routing_of(tx), taken), routing_of(tx).by_id.get(session.binding_id or "")
    steering = Steering(prompts=[], events=[])
    for turn in taken:
        turn.merged_into, turn.admission_id = running.id, key
        current.queues.move(turn, "merged")
        if event := source.event(session, turn):
            add_replied_to(tx, session, running, event)
            fenced = Prompt(caller.name, binding, running, [event], session_timezone(tx, session)).new_events()
            steering["prompts"].append(f"{_STEERED if _is_command(turn) else _FOLLOWED_UP}\n\n{fenced}")
            steering["events"].append(event.as_cloud_event())
            if not _is_command(turn):
                running.reply_to_id = turn.reply_to_id
                current.queues.changed(running)
    current.queues.save()
    return steering


def _is_command(turn: Turn) -> bool:
    return bool(turn.data and turn.data.get("steer"))
