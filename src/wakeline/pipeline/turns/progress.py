"""Posts, edits and removes the single progress message of a running turn.

Its outbox rows bypass the session's queue, so the reply never waits for them. This module sends them one at a time
instead.
"""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, delete, func, select

from wakeline.adapters.api import Progress, Step
from wakeline.common.clock import MINUTE, SECOND, elapsed_text
from wakeline.common.inline_text import one_line
from wakeline.common.mentions import with_mentions_broken
from wakeline.pipeline.outbox.drafts import is_drafting
from wakeline.pipeline.outbox.enqueue import Outgoing, amend, destinations, enqueue
from wakeline.pipeline.outbox.progress_display import as_details, as_markdown, post_id_of
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.store.dialects import among
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.triggers import progress
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Tx
from wakeline.wire.daemon import ENTRY_REMOVED
from wakeline.wire.turn import ProgressStep
from wakeline.workspace.bindings.configs import OUTBOX_JOB
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.mirror.records import own_thread_key, threads_by_key
from wakeline.workspace.sessions.records import Session, Turn

PROGRESS_JOB = "progress"

# Telegram allows a bot 20 messages a minute in a group, and Slack allows a workspace 50 edits a minute.
_BETWEEN_EDITS = 3 * SECOND
# Short enough, with the plan, to be one message at any provider.
_MAX_LENGTH = 600
_MAX_STEP_LENGTH = 100
_WHILE_SENDING = SECOND // 5
# While nothing else changes, the time so far is refreshed after a quarter of itself, within these bounds.
_SHORTEST_TICK = 5 * SECOND
_LONGEST_TICK = MINUTE
_MAX_REFUSALS = 5


class _Details(Struct):
    started_at: int
    recipient_id: str | None = None
    steps: tuple[Step, ...] = ()
    most_steps: int = 0
    refused: list[str] = []
    """Those who have been told that they may not stop the turn."""


class ProgressMessage(Struct):
    id: str
    workspace_id: str
    session_id: str
    turn_id: str | None
    wanted: str
    shown: str
    """The Markdown that was last sent, without the time."""
    shown_at: int
    edit_id: str | None = None
    due_at: int | None = None
    details: dict[str, Any] | None = None


_MESSAGES = select_as(ProgressMessage, progress)
_BY_ID = Prepared(_MESSAGES.where(among(progress.c.id, "ids")), ProgressMessage)
_BY_TURN = Prepared(_MESSAGES.where(among(progress.c.turn_id, "ids"), progress.c.turn_id.is_not(None)), ProgressMessage)
_post_binding = select(outbox.c.binding_id).where(outbox.c.id == progress.c.id).scalar_subquery()
_COUNT_AT_BINDING = Prepared(
    select(func.count().label("messages"))
    .select_from(progress)
    .where(progress.c.turn_id.is_not(None), _post_binding == bindparam("binding"))
)


def show_progress(tx: Tx, session: Session, turn: Turn, text: str, steps: list[ProgressStep] | None = None) -> bool:
    """Posts or updates the progress message. If this returns True, `end_progress` must later remove the message."""
    text = with_mentions_broken(text if len(text) <= _MAX_LENGTH else text[: _MAX_LENGTH - 1] + "…")
    known = tx.one(_BY_TURN, ids=[turn.id])
    if not (known or _may_show(tx, session, turn)):
        return False
    state = known or ProgressMessage("", tx.workspace_id, session.id, turn.id, "", "", tx.now)
    details = _details(state) if known else _Details(turn.started_at or tx.now, turn.sender_id)
    if steps is not None:
        lines = ((with_mentions_broken(one_line(step.text, _MAX_STEP_LENGTH)), step.status) for step in steps)
        details.steps = tuple(Step(line[:_MAX_STEP_LENGTH], status) for line, status in lines if line)
        details.most_steps = max(details.most_steps, len(details.steps))
    state.wanted, state.details = text, msgspec.to_builtins(details)
    if not known:
        shown = _display(state, tx.now)
        [row] = enqueue(tx, [Outgoing.of_turn(session, turn, text=as_markdown(shown), purpose="progress")])
        post = _send_now(tx, row, shown)
        assert post is not None
        state.id, state.shown = post, as_markdown(_display(state))
        tx.insert(progress, [state])
    _advance(tx, state)
    return True


def find_by_button(tx: Tx, card_id: str) -> tuple[ProgressMessage | None, str | None]:
    """The progress message that has this Stop button, and the id of the binding that shows it."""
    post_id = post_id_of(card_id) or ""
    post = rows_by_id(tx, [post_id]).get(post_id)
    return (tx.one(_BY_ID, ids=[post_id]), post.binding_id) if post else (None, None)


def note_refusal(tx: Tx, state: ProgressMessage, actor_id: str) -> bool:
    """Returns whether to tell this person that they may not stop the turn. Each is told once, and only a few are."""
    details = _details(state)
    if actor_id in details.refused or len(details.refused) >= _MAX_REFUSALS:
        return False
    details.refused.append(actor_id)
    tx.update(progress, [{"id": state.id, "details": msgspec.to_builtins(details)}])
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


def _advance(tx: Tx, state: ProgressMessage) -> None:
    rows = rows_by_id(tx, [state.id, state.edit_id or ""])
    post, edit = rows.get(state.id), rows.get(state.edit_id or "")
    ended = state.turn_id is None
    under_way = next((row for row in (post, edit) if row and row.finished_at is None), None)
    state.due_at = None
    if under_way and ended and _can_be_dropped(under_way):
        _drop(tx, under_way)
        under_way = None
    if under_way:
        # The check backs off as the row gets older, since the provider may be down.
        soonest = _WHILE_SENDING if ended or _has_changed(state) else _BETWEEN_EDITS
        state.due_at = tx.now + min(max((tx.now - under_way.created_at) // 4, soonest), MINUTE)
    elif ended:
        if post and post.sent_ids:
            _remove(tx, post)
        tx.run(delete(progress).where(progress.c.id == state.id))
        return
    elif post and post.sent_ids:
        state.due_at = _next_edit_at(tx, state, post)
        if state.due_at <= tx.now:
            if edit:
                _drop(tx, edit)
            shown = _display(state, tx.now)
            state.edit_id = _send_now(tx, amend(tx, post, "edit", as_markdown(shown)), shown)
            state.shown, state.shown_at, state.due_at = as_markdown(_display(state)), tx.now, tx.now + _BETWEEN_EDITS
    tx.update(progress, [state])
    if state.due_at:
        tx.wake_job(PROGRESS_JOB, state.due_at)


def _next_edit_at(tx: Tx, state: ProgressMessage, post: OutboxRow) -> int:
    changed = _has_changed(state)
    tick = min(max((state.shown_at - _details(state).started_at) // 4, _SHORTEST_TICK), _LONGEST_TICK)
    earliest = state.shown_at + (_BETWEEN_EDITS if changed else tick)
    if tx.now < earliest:
        return earliest
    if not changed and is_drafting(tx, state.turn_id or ""):
        return tx.now + _SHORTEST_TICK  # The draft already shows that the agent is alive, and needs the edits more.
    binding = routing_of(tx).by_id.get(post.binding_id)
    if binding and binding.capabilities and binding.capabilities.send_interval_s:
        # At a provider with rates, a binding's progress messages share one allowance.
        [count] = tx.all(_COUNT_AT_BINDING, binding=binding.id)
        return min(state.shown_at + _BETWEEN_EDITS * int(count.messages), tx.now + _SHORTEST_TICK)
    return earliest


def _details(state: ProgressMessage) -> _Details:
    """A row from release 0.1.0 has none."""
    return msgspec.convert(state.details, _Details) if state.details else _Details(state.shown_at)


def _display(state: ProgressMessage, now: int = 0) -> Progress:
    details = _details(state)
    elapsed = now - details.started_at
    return Progress(
        text=state.wanted,
        steps=details.steps,
        elapsed=elapsed_text(elapsed // SECOND) if elapsed >= _SHORTEST_TICK else "",
        recipient_id=details.recipient_id,
        steps_removed=len(details.steps) < details.most_steps,
    )


def _has_changed(state: ProgressMessage) -> bool:
    return as_markdown(_display(state)) != state.shown


def _can_be_dropped(row: OutboxRow) -> bool:
    """A post with an unknown outcome must be resolved first, because deleting the message needs its provider id."""
    return row.status == "pending" or (row.status == "unknown" and row.operation == "edit")


def _drop(tx: Tx, row: OutboxRow) -> None:
    tx.run(delete(outbox).where(outbox.c.id == row.id))


def _remove(tx: Tx, post: OutboxRow) -> None:
    if binding := routing_of(tx).by_id.get(post.binding_id):
        if binding.can("delete"):
            _send_now(tx, amend(tx, post, "delete", ""), Progress(text=""))
        else:
            _send_now(tx, amend(tx, post, "edit", "_Finished._"), None)


def _send_now(tx: Tx, row: OutboxRow | None, shown: Progress | None) -> str | None:
    if row is None or row.given_up:
        return None
    details = {**(row.details or {}), **(as_details(shown) if shown else {})}
    tx.update(outbox, [{"id": row.id, "queue": None, "due_at": tx.now, "details": details}])
    tx.wake_job(OUTBOX_JOB)
    return row.id
