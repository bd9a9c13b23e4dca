"""Finds and cancels the turns that notifications have caused."""

from collections.abc import Iterable

from sqlalchemy import select

from wakeline.store.dialects import among
from wakeline.store.schema.notifications import notifications
from wakeline.store.schema.turns import turns
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.notifications.records import NotificationRow
from wakeline.workspace.sessions.queues import Queues

_WOKE = notifications.c.turn_id.is_not(None)


def cancel_pending(tx: Tx, turn_ids: Iterable[str | None], reason: str) -> None:
    queues = Queues(tx)
    for turn in queues.load_turns(filter(None, turn_ids)).values():
        if turn.status == "pending":
            queues.move(turn, "cancelled", reason)
    queues.save()


def withdraw(tx: Tx, entity_ids: list[str], reason: str, actions: tuple[str, ...] = ()) -> None:
    """Cancels the pending turns about these entities: all of them, or only those that `actions` caused."""
    # An entity may have a long history of finished turns, which must not be loaded under the lock.
    status = select(turns.c.status).where(turns.c.id == notifications.c.turn_id).scalar_subquery()
    query = select(notifications.c.turn_id).where(among(notifications.c.entity_id, "ids"), _WOKE, status == "pending")
    if actions:
        query = query.where(notifications.c.action.in_(actions))
    cancel_pending(tx, [row.turn_id for row in tx.all(query, ids=entity_ids)], reason)


def askers(reader: Reader, entity_id: str, turn_id: str | None) -> list[str]:
    """The people whose notifications about the entity this turn answers, including those merged into it."""
    if turn_id is None:
        return []
    merged = reader.all(select(turns.c.id).where(turns.c.merged_into == turn_id))
    asked = select(notifications.c.actor_id).where(
        notifications.c.entity_id == entity_id,
        among(notifications.c.turn_id, "ids"),
        notifications.c.actor_type == "user",
        _WOKE,
    )
    return [row.actor_id for row in reader.all(asked, ids=[turn_id, *(turn.id for turn in merged)])]


def project_of_session(reader: Reader, session_id: str) -> str | None:
    """Its notifications still name the project once the item has been deleted."""
    named = select(notifications.c.project_id).where(notifications.c.session_id == session_id)
    project_id: str | None = reader.scalar(named.order_by(notifications.c.id.desc()).limit(1))
    return project_id


def last_request(reader: Reader, session_id: str) -> NotificationRow | None:
    """The latest notification by which a person woke the session."""
    asked = select_as(NotificationRow, notifications).where(
        notifications.c.session_id == session_id, notifications.c.actor_type == "user", _WOKE
    )
    row = reader.one(asked.order_by(notifications.c.id.desc()).limit(1))
    return NotificationRow(*row) if row else None
