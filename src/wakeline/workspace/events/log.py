"""Reads the event log. `Tx.emit` writes it."""

from msgspec import Struct
from sqlalchemy import Integer, bindparam, select

from wakeline.store.commits import Event
from wakeline.store.schema.event_log import events
from wakeline.store.schema.identity import workspaces
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader

PAGE = 2048

_BOUNDS = Prepared(select(workspaces.c.event_floor, workspaces.c.event_seq).where(workspaces.c.id == bindparam("id")))
_AFTER = Prepared(
    select_as(Event, events)
    .where(events.c.workspace_id == bindparam("id"), events.c.seq > bindparam("after"))
    .order_by(events.c.seq)
    .limit(bindparam("most", type_=Integer)),
    Event,
)


class LogPage(Struct, frozen=True):
    head: int
    events: list[Event] | None
    """None if the requested position has expired from the log, or lies beyond its end."""


def read_log(reader: Reader, workspace_id: str, after: int) -> LogPage:
    bounds = reader.all(_BOUNDS, id=workspace_id)[0]
    if not bounds.event_floor <= after <= bounds.event_seq:
        return LogPage(bounds.event_seq, None)
    return LogPage(bounds.event_seq, reader.all(_AFTER, id=workspace_id, after=after, most=PAGE))


def read_tail(reader: Reader, workspace_id: str) -> LogPage:
    bounds = reader.all(_BOUNDS, id=workspace_id)[0]
    return read_log(reader, workspace_id, max(bounds.event_floor, bounds.event_seq - PAGE))
