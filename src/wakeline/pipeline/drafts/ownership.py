"""The writes by which one instance starts, holds and lets go of a draft at a provider."""

from copy import copy
from typing import Literal

from sqlalchemy import bindparam, select

from wakeline.pipeline.outbox.drafts import (
    RECHECK,
    DraftRow,
    drafts_by_id,
    drafts_in_channel,
    open_drafts,
    retire,
)
from wakeline.pipeline.turns.attempts import request_cleanup
from wakeline.pipeline.turns.draft_targets import Target, is_writing
from wakeline.pipeline.turns.progress import end_progress
from wakeline.store.schema.drafts import drafts
from wakeline.store.schema.outbox import outbox
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.sessions.queues import Queues

_QUEUED = Prepared(select(outbox.c.id).where(outbox.c.queue == bindparam("session")).limit(1))


def new_row(target: Target, row_id: str, now: int) -> DraftRow:
    return DraftRow(
        id=row_id,
        workspace_id=target.workspace_id,
        binding_id=target.binding_id,
        channel_id=target.channel_id,
        thread_id=target.thread_id,
        reply_to_id=target.reply_to_id,
        recipient_id=target.recipient_id,
        turn_id=target.turn_id,
        admission_id=target.admission_id,
        created_at=now,
        due_at=now + RECHECK,
    )


def begin(tx: Tx, target: Target, one_per_channel: bool) -> DraftRow | Literal["later", "never"]:
    """Stores a new draft, unless the attempt is over or another instance is showing its draft."""
    queues = Queues(tx)
    turn = queues.load_turns([target.turn_id]).get(target.turn_id)
    if turn is None or not is_writing(turn) or turn.admission_id != target.admission_id:
        return "never"
    for earlier in open_drafts(tx, [turn.id]):
        if earlier.held and earlier.admission_id == target.admission_id:
            return "never"
        retire(tx, earlier)
    # A draft must not appear above a message that the session sent before it.
    if tx.one(_QUEUED, session=target.session_id) or (one_per_channel and drafts_in_channel(tx, target.channel_id)):
        return "later"
    row = new_row(target, tx.new_id(), tx.now)
    tx.insert(drafts, [row])
    request_cleanup(queues, turn)
    queues.save()
    return row


def replace_progress(tx: Tx, draft_id: str) -> None:
    """Removes the progress message of the draft's turn, unless the attempt has ended."""
    end_progress(tx, [row.turn_id for row in drafts_by_id(tx, [draft_id]).values() if row.turn_id])


def save(tx: Tx, mine: DraftRow, discard: bool) -> bool:
    """Stores the writer's handle and whether it still holds the draft. Returns whether the binding still exists."""
    _store_handle(tx, mine, discard)
    return mine.binding_id in routing_of(tx).by_id


def _store_handle(tx: Tx, mine: DraftRow, discard: bool) -> None:
    """The attempt may have ended meanwhile."""
    row = drafts_by_id(tx, [mine.id]).get(mine.id)
    if row is None:
        # The job gave up waiting for the first call's result, so it has not seen this handle.
        if mine.handle is not None and mine.held:
            tx.insert(drafts, [mine])
            retire(tx, copy(mine))
        return
    row.handle, row.held = mine.handle, mine.held
    if row.outbox_id is None and (discard or row.turn_id is None):
        retire(tx, row)
    else:
        row.adoptable &= not discard
        tx.update(drafts, [row])
