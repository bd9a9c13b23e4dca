"""The tool by which an agent hands work to another."""

from typing import TypedDict

from pydantic import ConfigDict, Field

from wakeline.i18n import msg
from wakeline.pipeline.outbox.enqueue import Outgoing
from wakeline.pipeline.tools.declaration import turn_tool
from wakeline.pipeline.tools.turn_token import lock_turn
from wakeline.pipeline.triggers.delegations import start_delegation
from wakeline.pipeline.turns.chains import DelegationView, show_delegations
from wakeline.pipeline.turns.replies import send_messages
from wakeline.store.transaction import Tx
from wakeline.wire.turn import Body, Command
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.sessions.connections import Presence


class NewDelegation(Body):
    model_config = ConfigDict(str_strip_whitespace=True)

    agent: str = Field(min_length=1, max_length=200, description="The other agent's uid")
    text: str = Field(min_length=1, max_length=50_000, description="The whole task: it sees nothing else")


class OneDelegation(TypedDict):
    delegation: DelegationView


@turn_tool("POST /delegations", command=Command("delegate", prints="delegation"))
def delegate(tx: Tx, caller: Caller, wanted: NewDelegation) -> OneDelegation:
    """Hands a task to one of the agents that your prompt names, and returns at once. Its result, or its failure, then
    wakes you here, so end your turn instead of waiting. A repeat with the same text starts nothing new.
    """
    current, board_access = lock_turn(tx, caller), bool(caller.turn and caller.turn.board_access)
    delegation, is_new = start_delegation(
        current.queues, current.session, current.turn, wanted.agent, wanted.text, board_access=board_access
    )
    current.queues.save()
    [view] = show_delegations(tx, [delegation])
    if is_new and not current.turn.ambient:
        text = msg("I have handed part of this to `{agent}`, and will answer when it has.", agent=view["agent_uid"])
        if not Presence(tx, [delegation.agent_id]).takes_turns(delegation.agent_id):
            text = msg("I have handed part of this to `{agent}`, which is away for now.", agent=view["agent_uid"])
        send_messages(tx, [Outgoing.of_turn(current.session, current.turn, text=text, purpose="notice")])
    return {"delegation": view}
