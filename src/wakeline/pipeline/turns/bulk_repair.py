"""Retries, cancels or dismisses many turns or deliveries: counts them first, then works through them in slices."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict
from zoneinfo import ZoneInfo

from msgspec import Struct
from pydantic import Field
from sqlalchemy import BigInteger, ColumnElement, String, Table, bindparam, exists, func, or_, select

from wakeline.common import clock
from wakeline.errors import BadRequest, TooMany
from wakeline.i18n import msg
from wakeline.pipeline.outbox import admin as deliveries
from wakeline.pipeline.outbox.records import OutboxRow, rows_by_id
from wakeline.pipeline.outbox.retries import retry_rows
from wakeline.pipeline.turns import control
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings
from wakeline.store.schema.identity import agents
from wakeline.store.schema.outbox import outbox
from wakeline.store.schema.turns import sessions, turns
from wakeline.store.slices import WORKSPACE, BulkWrite, Subject, scan_stage
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.bindings.rules import Folded, Strict
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.workspaces import show_workspace
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Turn

Target = Literal["turns", "outbox"]
Action = Literal["retry", "cancel", "dismiss"]

_AGO = re.compile(r"(\d{1,6}) ?(s|m|min|h|d)")
_UNITS = {"s": clock.SECOND, "m": clock.MINUTE, "min": clock.MINUTE, "h": clock.HOUR, "d": clock.DAY}
_NEVER = 1 << 62
_AFTER_EVERY_ID = "g"


class Selection(Strict):
    """Which turns or deliveries to repair, and how."""

    action: Annotated[Action, Folded]
    status: Annotated[str | None, Folded] = Field(None, description="By default dead or failed; to cancel, pending")
    agent: Annotated[str | None, Folded] = Field(None, description="An agent's uid")
    binding: Annotated[str | None, Folded] = Field(None, description="A binding's name")
    since: str | None = Field(None, description="Queued from this ISO 8601 time on, or within `30m`, `2h` or `7d`")
    until: str | None = Field(None, description="Queued before this time, written like `since`")
    through: str | None = Field(None, max_length=36, description="From a count: leaves out what was queued after it")


class Count(TypedDict):
    """How many rows a selection has, with the values that select no later ones when they are sent back."""

    count: int
    status: str
    since: str | None
    until: str | None
    through: str | None


class _Repair(Struct, frozen=True):
    table: Table
    statuses: tuple[str, ...]
    """The statuses that the action applies to. The first is the default."""
    wanted: ColumnElement[bool]
    write: BulkWrite


def _in_status(table: Table) -> ColumnElement[bool]:
    here = (table.c.workspace_id == WORKSPACE) & (table.c.status == bindparam("status"))
    return here & (table.c.id <= bindparam("through"))


def _selected(table: Table) -> ColumnElement[bool]:
    agent, binding = bindparam("agent", type_=String), bindparam("binding", type_=String)
    its_session = sessions.c.id == table.c.session_id
    # A delivery belongs both to the binding that woke its session and to the one that carries it.
    carried = [among(outbox.c.binding_id, "bindings")] if table is outbox else []
    return (
        (table.c.created_at >= bindparam("since", type_=BigInteger))
        & (table.c.created_at < bindparam("until", type_=BigInteger))
        & or_(agent == "", exists().where(its_session, sessions.c.agent_id == agent))
        & or_(binding == "", *carried, exists().where(its_session, among(sessions.c.binding_id, "bindings")))
    )


def _on_turns(act: Callable[[Queues, Turn], None]) -> Callable[[Tx, list[str]], None]:
    def act_on_each(tx: Tx, ids: list[str]) -> None:
        queues = Queues(tx)
        found = queues.load_turns(ids)
        for turn_id in ids:
            act(queues, found[turn_id])
        queues.save()

    return act_on_each


def _on_deliveries(act: Callable[[Tx, list[OutboxRow]], object]) -> Callable[[Tx, list[str]], object]:
    return lambda tx, ids: act(tx, list(rows_by_id(tx, ids).values()))


def _requeue_if_room(queues: Queues, turn: Turn) -> None:
    try:
        control.requeue(queues, turn, quietly=True)
    except TooMany:
        # The queue has filled up since the count. A slice must not fail, so the turn keeps its status.
        queues.tx.note("retry_skipped", turn=turn.id)


def _define(
    table: Table,
    action: Action,
    statuses: tuple[str, ...],
    act: Callable[[Tx, list[str]], object],
    *conditions: ColumnElement[bool],
) -> _Repair:
    wanted = _selected(table)
    for condition in conditions:
        wanted &= condition
    rows = select(table.c.id).where(_in_status(table))
    stage = scan_stage(rows, wanted, lambda tx, _subject, found: act(tx, [row.id for row in found]))
    return _Repair(table, statuses, wanted, BulkWrite(f"{action} {table.name}", stage))


_CAN_RUN = exists().where(agents.c.id == turns.c.agent_id, agents.c.removed_at.is_(None)) & exists().where(
    sessions.c.id == turns.c.session_id,
    sessions.c.binding_id.is_(None) | exists().where(bindings.c.id == sessions.c.binding_id).correlate(sessions),
)
# Old notices and progress messages are no longer true, so only replies are sent again.
_WORTH_SENDING = (outbox.c.purpose == "reply") & (
    outbox.c.own_thread | exists().where(bindings.c.id == outbox.c.binding_id)
)
_REPAIRS: dict[Target, dict[Action, _Repair]] = {
    "turns": {
        "retry": _define(turns, "retry", control.RETRYABLE, _on_turns(_requeue_if_room), _CAN_RUN),
        "cancel": _define(turns, "cancel", control.CANCELLABLE, _on_turns(control.cancel)),
        "dismiss": _define(turns, "dismiss", ("dead",), _on_turns(control.dismiss)),
    },
    "outbox": {
        "retry": _define(outbox, "retry", deliveries.RETRYABLE, _on_deliveries(retry_rows), _WORTH_SENDING),
        "cancel": _define(outbox, "cancel", ("pending", "unknown"), _on_deliveries(deliveries.cancel_rows)),
        "dismiss": _define(outbox, "dismiss", ("failed",), _on_deliveries(deliveries.dismiss_rows)),
    },
}


def statuses_for(target: Target, action: Action) -> tuple[str, ...]:
    return _REPAIRS[target][action].statuses


def count_selected(reader: Reader, workspace_id: str, target: Target, selection: Selection) -> Count:
    """Changes nothing. Raises `TooMany` if retrying the turns would overfill an agent's queue."""
    repair, subject = _REPAIRS[target][selection.action], _subject(reader, workspace_id, target, selection)
    table, parameters = repair.table, {"workspace": workspace_id, **subject}
    query = select(func.count(), func.max(table.c.id)).where(_in_status(table), repair.wanted)
    count, newest = reader.one(query, **parameters)
    if (target, selection.action) == ("turns", "retry"):
        _require_room(reader, repair, parameters)
    return {
        "count": count,
        "status": subject["status"],
        "since": clock.iso(subject["since"]) if selection.since else None,
        "until": clock.iso(subject["until"]) if selection.until else None,
        "through": newest,
    }


def begin_repair(tx: Tx, target: Target, selection: Selection) -> str | None:
    """Does the first slice. If work is left, returns the id of its bulk write."""
    subject = _subject(tx, tx.workspace_id, target, selection)
    subject["through"] = min(subject["through"], tx.new_id())
    selected = selection.model_dump(exclude={"through"}) | {"status": subject["status"]}
    record(tx, "turn.repaired" if target == "turns" else "delivery.repaired", "", **selected)
    tx.note("bulk_repair", target=target, action=selection.action, status=subject["status"])
    return _REPAIRS[target][selection.action].write.begin(tx, **subject)


def _require_room(reader: Reader, repair: _Repair, parameters: dict[str, Any]) -> None:
    waiting = select(agents.c.pending_turns).where(agents.c.id == turns.c.agent_id).scalar_subquery()
    lengths = select(func.count() + waiting).where(_in_status(turns), repair.wanted).group_by(turns.c.agent_id)
    limit = reader.settings.max_pending_turns
    if any(length > limit for (length,) in reader.all(lengths, **parameters)):
        raise TooMany(msg("An agent would have more than {limit} pending turns; choose fewer", limit=limit))


def _subject(reader: Reader, workspace_id: str, target: Target, selection: Selection) -> Subject:
    statuses = statuses_for(target, selection.action)
    if selection.status and selection.status not in statuses:
        raise BadRequest(msg("For this action, `status` must be one of {names}", names=", ".join(statuses)))
    agent_id = get_agent(reader, workspace_id, selection.agent).id if selection.agent else ""
    named = []
    if selection.binding:
        every = Routing(reader, workspace_id).by_id.values()
        named = [it.id for it in every if it.name == selection.binding and agent_id in ("", it.agent_id)]
        if not named:
            raise BadRequest(msg("`binding`: there is no binding named {name}", name=selection.binding))
    zone = show_workspace(reader, workspace_id)["timezone"]
    return {
        "status": selection.status or statuses[0],
        "agent": agent_id,
        "binding": selection.binding or "",
        "bindings": named,
        "since": _moment("since", selection.since, reader.now, zone) if selection.since else 0,
        "until": _moment("until", selection.until, reader.now, zone) if selection.until else _NEVER,
        "through": selection.through or _AFTER_EVERY_ID,
    }


def _moment(field: str, typed: str, now: int, zone: str) -> int:
    if ago := _AGO.fullmatch(fold(typed)):
        return max(now - int(ago[1]) * _UNITS[ago[2]], 0)
    try:
        given = datetime.fromisoformat(fold(typed).upper())
    except ValueError:
        raise BadRequest(
            msg("`{field}` must be a time such as 2030-01-31T09:00, or an age such as 30m, 2h or 7d", field=field)
        ) from None
    return clock.from_wall(clock.from_datetime(given if given.tzinfo else given.replace(tzinfo=ZoneInfo(zone))))
