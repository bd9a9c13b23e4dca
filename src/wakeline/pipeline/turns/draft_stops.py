"""Stops a turn when the person presses the provider's own Stop button on its draft."""

from wakeline.i18n import msg
from wakeline.pipeline.outbox.drafts import drafts_in_channel
from wakeline.pipeline.turns.control import halt
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.sessions.queues import Queues


def stop_attempt(tx: Tx, turn_id: str, admission_id: str) -> None:
    queues = Queues(tx)
    turn = queues.load_turns([turn_id]).get(turn_id)
    if turn and turn.status == "running" and turn.admission_id == admission_id:
        halt(queues, turn, msg("Stopped from the conversation"))
        queues.save()


def stop_drafting_turns(tx: Tx, config_id: str, native_channel_id: str, thread_id: str | None) -> None:
    for binding in routing_of(tx).by_config.get(config_id, []):
        for row in drafts_in_channel(tx, binding.channel_id(native_channel_id)):
            if row.turn_id and row.binding_id == binding.id and thread_id in (None, row.thread_id):
                stop_attempt(tx, row.turn_id, row.admission_id)
