"""Takes a press of the Stop button on a progress message."""

from wakeline.i18n import msg
from wakeline.pipeline.inbound.commands.stop import stopped_by
from wakeline.pipeline.inbound.decide import BLOCKED
from wakeline.pipeline.outbox.enqueue import Outgoing, enqueue
from wakeline.pipeline.turns.control import halt
from wakeline.pipeline.turns.progress import ProgressMessage, note_refusal
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Action, Outcome
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.sessions.queues import Queues


def press_stop(tx: Tx, binding: Binding, shown: ProgressMessage, action: Action) -> Outcome:
    """Stops the attempt that showed the button. Whoever may send `/stop` may press it."""
    queues = Queues(tx)
    turn = queues.load_turns([shown.turn_id or ""]).get(shown.turn_id or "")
    if turn is None or turn.status != "running":
        return Outcome("stale_action", reason=msg("The turn has already ended"))
    if turn.stopping and not turn.superseded:
        return Outcome("duplicate_action", reason=msg("It is being stopped"))
    standing, session = binding.standing(action.actor_id, action.trusted), queues.session_of(turn)
    if standing == "blocked":
        return Outcome(BLOCKED.status, reason=BLOCKED.reason)
    if standing != "trusted":
        if note_refusal(tx, shown, action.actor_id):
            refusal = msg("Not stopped: only people who may talk to me can stop me.")
            enqueue(tx, [Outgoing.of_turn(session, turn, text=refusal, purpose="notice")])
        return Outcome("ignored", reason=msg("The sender is not trusted"))
    halt(queues, turn, msg("Stopped from the conversation"))
    queues.save()
    enqueue(
        tx,
        [
            Outgoing.of_turn(
                session, turn, text=stopped_by(tx, session, action.actor_name or action.actor_id), purpose="notice"
            )
        ],
    )
    return Outcome("accepted", turn.id)
