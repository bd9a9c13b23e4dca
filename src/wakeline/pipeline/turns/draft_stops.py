"""Stops a turn when the person presses the provider's own Stop button on its draft."""

from sqlalchemy import select

from wakeline.i18n import msg
from wakeline.pipeline.outbox.drafts import drafts_in_channel
from wakeline.pipeline.turns.control import halt
from wakeline.store.schema.turns import sessions, turns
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
        channel_id = binding.channel_id(native_channel_id)
        attempts = [
            (row.turn_id, row.admission_id)
            for row in drafts_in_channel(tx, channel_id)
            if row.turn_id and row.binding_id == binding.id and thread_id in (None, row.thread_id)
        ]
        # A draft that the provider cannot remove keeps its button for a while after it has been withdrawn.
        for turn_id, admission_id in attempts or _running_in(tx, binding.id, channel_id, thread_id):
            stop_attempt(tx, turn_id, admission_id)


def _running_in(tx: Tx, binding_id: str, channel_id: str, thread_id: str | None) -> list[tuple[str, str]]:
    here = (sessions.c.binding_id == binding_id) & (sessions.c.channel_id == channel_id)
    conversation = sessions.c.thread_id.is_(None) | (sessions.c.thread_id == thread_id)
    running = select(turns.c.id, turns.c.admission_id).join(sessions, sessions.c.running_turn_id == turns.c.id)
    return [(row.id, row.admission_id) for row in tx.all(running.where(here, conversation))]
