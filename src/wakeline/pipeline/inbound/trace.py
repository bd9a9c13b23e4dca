"""Reads the trace, which follows a fact from its binding to the reply."""

from dataclasses import dataclass
from typing import Any, TypedDict

from sqlalchemy import select

from wakeline.common.clock import iso
from wakeline.common.states import State
from wakeline.errors import NotFound
from wakeline.pipeline.inbound.states import fact_states
from wakeline.pipeline.turns.views import TurnDetail, get_turn
from wakeline.store.paging import Page, Paging, read_merged_page
from wakeline.store.schema.bindings import bindings, receipts
from wakeline.store.schema.identity import agents
from wakeline.store.schema.turns import turns
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.identity.names import fold
from wakeline.workspace.sessions.records import TurnStatus

_JOINED = (
    select(receipts, agents.c.uid, bindings.c.name.label("binding_name"), turns.c.status.label("turn_status"))
    .outerjoin(bindings, bindings.c.id == receipts.c.binding_id)
    .outerjoin(agents, agents.c.id == bindings.c.agent_id)
    .outerjoin(turns, turns.c.id == receipts.c.turn_id)
)


class FactView(TypedDict):
    """What one binding did with one fact."""

    uuid: str
    agent_uid: str | None
    binding_name: str | None
    source_event_id: str | None
    kind: str | None
    channel_id: str | None
    entry_id: str | None
    sender_id: str | None
    status: str
    state: State
    reason: str | None
    turn_uuid: str | None
    turn_status: TurnStatus | None
    created_at: str


class FactDetail(FactView):
    turn: TurnDetail | None


@dataclass(frozen=True)
class TraceFilter:
    agent_uid: str | None = None
    binding_name: str | None = None
    status: str | None = None


def list_receipts(reader: Reader, workspace_id: str, wanted: TraceFilter, paging: Paging) -> Page[FactView]:
    scopes = [receipts.c.workspace_id == workspace_id]
    if wanted.agent_uid or wanted.binding_name:
        scopes = [receipts.c.binding_id == it.id for it in _bindings(Routing(reader, workspace_id), wanted)]
    query = _JOINED.where(receipts.c.status == fold(wanted.status)) if wanted.status else _JOINED
    page = read_merged_page(reader, [query.where(scope) for scope in scopes], receipts.c.id, paging)
    return Page(list(map(_show, page.items, fact_states(reader, page.items))), page.next_cursor)


def _bindings(routing: Routing, wanted: TraceFilter) -> list[Binding]:
    uid, name = fold(wanted.agent_uid or ""), fold(wanted.binding_name or "")
    if uid and name:
        return [routing.named(uid, name)]
    return [it for it in routing.by_id.values() if it.agent_uid == uid or it.name == name]


def get_trace(reader: Reader, workspace_id: str, receipt_id: str) -> FactDetail:
    """Returns a receipt with its turn. A merged turn is replaced by the turn that it was merged into."""
    row = reader.one(_JOINED.where(receipts.c.workspace_id == workspace_id, receipts.c.id == receipt_id))
    if row is None:
        raise NotFound("Fact not found")
    turn = get_turn(reader, workspace_id, row.turn_id) if row.turn_status else None
    if turn and turn["merged_into"]:
        turn = get_turn(reader, workspace_id, turn["merged_into"])
    return {**_show(row, fact_states(reader, [row])[0]), "turn": turn}


def _show(row: Any, state: State) -> FactView:
    return {
        "uuid": row.id,
        "agent_uid": row.uid,
        "binding_name": row.binding_name,
        "source_event_id": row.source_event_id,
        "kind": row.kind,
        "channel_id": row.channel,
        "entry_id": row.entry,
        "sender_id": row.sender,
        "status": row.status,
        "state": state,
        "reason": row.reason,
        "turn_uuid": row.turn_id,
        "turn_status": row.turn_status,
        "created_at": iso(row.created_at),
    }
