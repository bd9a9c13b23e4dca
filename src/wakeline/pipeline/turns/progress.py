"""Posts, edits and removes the single progress message of a running turn.

Its outbox rows bypass the session's queue, so the reply never waits for them. This module sends them one at a time
instead.
"""

from msgspec import Struct
from sqlalchemy import delete

from wakeline.common.clock import MINUTE, SECOND
from wakeline.pipeline.outbox.drafts import is_drafting
from wakeline.pipeline.outbox.enqueue import Outgoing, amend, destinations, enqueue
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.triggers import progress
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import ENTRY_REMOVED
from wakeline.workspace.bindings.configs import OUTBOX_JOB
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.mirror.records import own_thread_key, threads_by_key
from wakeline.workspace.sessions.records import Session, Turn

PROGRESS_JOB = "progress"

# Telegram allows a bot 20 messages a minute in a group, and Slack allows 50 edits a minute.
_BETWEEN_EDITS = 3 * SECOND
# Short enough to be one message at any provider.
_MAX_LENGTH = 300
_WHILE_SENDING = SECOND // 5


class _Progress(Struct):
    id: str
    workspace_id: str
    session_id: str
    turn_id: str | None
    wanted: str
    shown: str
    shown_at: int
    edit_id: str | None = None
    due_at: int | None = None


_BY_ID = Prepared(select_as(_Progress, progress).where(among(progress.c.id, "ids")), _Progress)
_BY_TURN = Prepared(
    select_as(_Progress, progress).where(among(progress.c.turn_id, "ids"), progress.c.turn_id.is_not(None)), _Progress
)


def show_progress(tx: Tx, session: Session, turn: Turn, text: str) -> bool:
    """Posts or updates the progress message. If this returns True, `end_progress` must later remove the message."""
    text = text if len(text) <= _MAX_LENGTH else text[: _MAX_LENGTH - 1] + "…"
    if state := tx.one(_BY_TURN, ids=[turn.id]):
        state.wanted = text
        _advance(tx, state)
    elif _may_show(tx, session, turn):
        [row] = enqueue(tx, [Outgoing.of_turn(session, turn, text=text, purpose="progress")])
        post = _send_now(tx, row)
        assert post is not None
        tx.insert(progress, [_Progress(post, tx.workspace_id, session.id, turn.id, text, text, tx.now)])
    else:
        return False
    return True


def end_progress(tx: Tx, turn_ids: list[str]) -> None:
    for state in tx.all(_BY_TURN, ids=turn_ids):
        state.turn_id = None
        _advance(tx, state)


def advance_progress(tx: Tx, ids: list[str]) -> None:
    for state in tx.all(_BY_ID, ids=ids):
        _advance(tx, state)


def _may_show(tx: Tx, session: Session, turn: Turn) -> bool:
    if turn.ambient or turn.type == ENTRY_REMOVED or is_drafting(tx, turn.id):
        return False
    [where] = destinations(tx, [session])
    if not (where and where.binding and where.channel) or where.channel.public or not where.binding.can("edit"):
        return False
    # The first message in a `deliver_to` channel starts the session's thread, so it cannot be a temporary one.
    return not where.redirected or bool(
        threads_by_key(tx, [own_thread_key(where.binding.id, where.channel.id, session.id)])
    )


def _advance(tx: Tx, state: _Progress) -> None:
    rows = rows_by_id(tx, [state.id, state.edit_id or ""])
    post, edit = rows.get(state.id), rows.get(state.edit_id or "")
    ended = state.turn_id is None
    under_way = next((row for row in (post, edit) if row and row.finished_at is None), None)
    state.due_at = None
    if under_way and ended and _can_be_dropped(under_way):
        _drop(tx, under_way)
        under_way = None
    if under_way:
        if ended or state.wanted != state.shown:
            # The check backs off as the row gets older, since the provider may be down.
            state.due_at = tx.now + min(max((tx.now - under_way.created_at) // 4, _WHILE_SENDING), MINUTE)
    elif ended:
        if post and post.sent_ids:
            _remove(tx, post)
        tx.run(delete(progress).where(progress.c.id == state.id))
        return
    elif state.wanted != state.shown and post and post.sent_ids:
        if tx.now < state.shown_at + _BETWEEN_EDITS:
            state.due_at = state.shown_at + _BETWEEN_EDITS
        else:
            if edit:
                _drop(tx, edit)
            state.edit_id = _send_now(tx, amend(tx, post, "edit", state.wanted))
            state.shown, state.shown_at = state.wanted, tx.now
    tx.update(progress, [state])
    if state.due_at:
        tx.wake_job(PROGRESS_JOB, state.due_at)


def _can_be_dropped(row: OutboxRow) -> bool:
    """A post with an unknown outcome must be resolved first, because deleting the message needs its provider id."""
    return row.status == "pending" or (row.status == "unknown" and row.operation == "edit")


def _drop(tx: Tx, row: OutboxRow) -> None:
    tx.run(delete(outbox).where(outbox.c.id == row.id))


def _remove(tx: Tx, post: OutboxRow) -> None:
    if binding := routing_of(tx).by_id.get(post.binding_id):
        deletes = binding.can("delete")
        _send_now(tx, amend(tx, post, "delete" if deletes else "edit", "" if deletes else "_Finished._"))


def _send_now(tx: Tx, row: OutboxRow | None) -> str | None:
    if row is None or row.status == "failed":
        return None
    tx.update(outbox, [{"id": row.id, "queue": None, "due_at": tx.now}])
    tx.wake_job(OUTBOX_JOB)
    return row.id
