"""The fields, queries and views that callbacks and schedules share."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypedDict

import msgspec
from sqlalchemy import Select, Table, func, select
from typing_extensions import TypeVar

from wakeline.common.clock import iso
from wakeline.common.states import State
from wakeline.errors import Conflict, NotFound, TooMany
from wakeline.i18n import msg
from wakeline.pipeline.inbound.revocation import TRIGGER_TABLES, asker_in_channel, trigger_id_in
from wakeline.pipeline.triggers.states import trigger_states
from wakeline.store.dialects import among
from wakeline.store.paging import Page, Paging, read_page
from wakeline.store.schema.identity import agents
from wakeline.store.schema.triggers import callbacks, schedules
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.notifications.wakes import last_request
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Place, Session, Turn, Wake

LIVE = ("active", "paused")


class TriggerView(TypedDict):
    uuid: str
    agent_uid: str | None
    session_uuid: str
    status: str
    state: State
    created_at: str
    ended_at: str | None


class Trigger(msgspec.Struct):
    table: ClassVar[Table]

    id: str
    workspace_id: str
    agent_id: str
    session_id: str
    binding_id: str | None
    place: dict[str, Any]
    thread_id: str | None
    reply_to_id: str | None
    created_at: int
    status: str
    ended_at: int | None
    due_at: int | None
    requested_by: str | None
    """The user or sender who asked for the trigger. It ends if they are blocked or removed."""

    @property
    def recurs(self) -> bool:
        raise NotImplementedError

    @property
    def last_run_id(self) -> str | None:
        return None

    @property
    def check_error(self) -> str | None:
        return None

    def wake(self, queues: Queues, event_type: str, data: dict[str, Any], variant: int | None = None) -> Turn:
        wake = Wake(type=event_type, data=data, thread_id=self.thread_id, reply_to_id=self.reply_to_id, variant=variant)
        return queues.append(self.session_place(), wake)

    def session_place(self) -> Place:
        return msgspec.convert(self.place, Place)

    def end(self, tx: Tx, status: str) -> None:
        self.status, self.ended_at, self.due_at = status, tx.now, None

    def is_orphan(self, tx: Tx) -> bool:
        return self.binding_id is not None and self.binding_id not in routing_of(tx).by_id

    def has_disabled_binding(self, tx: Tx) -> bool:
        """While its binding is disabled a recurring trigger is skipped.

        A one-time trigger still fires, or it would be lost.
        """
        binding = routing_of(tx).by_id.get(self.binding_id or "")
        return binding is not None and not binding.rules.enabled


class Origin(msgspec.Struct, frozen=True):
    """Where a trigger's turns run, and where their replies go."""

    place: Place
    binding_id: str | None
    thread_id: str | None = None
    reply_to_id: str | None = None
    requested_by: str | None = None

    @classmethod
    def of_turn(cls, tx: Tx, session: Session, turn: Turn) -> "Origin":
        if session.subject_type == DELEGATION:
            raise Conflict("Delegated work ends with your answer, so nothing can wake you here later")
        carrier = (
            routing_of(tx).of_agent(session.agent_id, session.deliver_to["binding"]) if session.deliver_to else None
        )
        binding_id = carrier.id if carrier else session.binding_id
        return cls(session.place(), binding_id, turn.thread_id, turn.reply_to_id, _requester(tx, session, turn))

    def new_trigger(self, tx: Tx, trigger_id: str, due_at: int) -> tuple[Any, ...]:
        """Returns the `Trigger` field values for a new trigger. Raises `TooMany` if the session is at its limit."""
        place, limit = self.place, tx.settings.max_triggers_per_session
        counts = (
            select(func.count()).where(table.c.session_id == place.id, table.c.status.in_(LIVE))
            for table in (callbacks, schedules)
        )
        if sum(map(tx.scalar, counts)) >= limit:
            raise TooMany(
                msg(
                    "This session has {limit} schedules and callbacks (WAKELINE_MAX_TRIGGERS_PER_SESSION); cancel one",
                    limit=limit,
                )
            )
        owner = (trigger_id, tx.workspace_id, place.agent_id, place.id, self.binding_id, msgspec.to_builtins(place))
        return (*owner, self.thread_id, self.reply_to_id, tx.now, "active", None, due_at, self.requested_by)


def _requester(tx: Tx, session: Session, turn: Turn) -> str | None:
    """Returns who asked for the turn. A turn caused by a trigger inherits that trigger's requester."""
    for kind, table in TRIGGER_TABLES.items():
        trigger_id = trigger_id_in(turn.data, kind)
        if trigger_id and (inherited := tx.scalar(select(table.c.requested_by).where(table.c.id == trigger_id))):
            return str(inherited)
    if session.channel_id:
        return asker_in_channel(tx, session.channel_id, turn.reply_to_id)
    request = last_request(tx, session.id)
    return request.actor_id if request else None


T = TypeVar("T", bound=Trigger)
ViewT = TypeVar("ViewT", default=Any)


class TriggerTable(Generic[T, ViewT]):
    """Reads and writes the triggers of one table.

    A `session_id` limits access to what the agent made in that session.
    """

    def __init__(self, record: type[T], show: Callable[[T, TriggerView], ViewT]) -> None:
        self._record, self._show = record, show
        self._table = table = record.table
        self._by_id = Prepared(select_as(record, table).where(among(table.c.id, "ids")), record)

    def load(self, reader: Reader, ids: list[str]) -> list[T]:
        return sorted(reader.all(self._by_id, ids=ids), key=lambda trigger: trigger.id)

    def get(self, reader: Reader, workspace_id: str, trigger_id: str, session_id: str | None = None) -> T:
        row = reader.one(self._visible(workspace_id, session_id).where(self._table.c.id == trigger_id.strip().lower()))
        if row is None:
            raise NotFound(
                msg(
                    "{kind} not found; the list of {table} has the uuids",
                    kind=self._record.__name__,
                    table=self._table.name,
                )
            )
        return self._record(*row)

    def save(self, tx: Tx, changed: list[T], *, new: bool = False) -> None:
        if changed:
            (tx.insert if new else tx.update)(self._table, changed)
            tx.touch("triggers")

    def of_session(self, reader: Reader, workspace_id: str, session_id: str) -> list[ViewT]:
        """Returns the session's active and paused triggers, oldest first."""
        query = self._visible(workspace_id, session_id).where(self._table.c.status.in_(LIVE))
        return self._show_all(reader, [self._record(*row) for row in reader.all(query.order_by(self._table.c.id))])

    def page(
        self, reader: Reader, workspace_id: str, agent_uid: str | None, status: str | None, paging: Paging
    ) -> Page[ViewT]:
        query = self._visible(workspace_id, None)
        if agent_uid:
            query = query.where(self._table.c.agent_id == get_agent(reader, workspace_id, agent_uid).id)
        if status:
            query = query.where(self._table.c.status == status)
        page = read_page(reader, query, self._table.c.id, paging)
        return Page(self._show_all(reader, [self._record(*row) for row in page.items]), page.next_cursor)

    def show(self, reader: Reader, trigger: T) -> ViewT:
        return self._show_all(reader, [trigger])[0]

    def _visible(self, workspace_id: str, session_id: str | None) -> Select[*tuple[Any, ...]]:
        columns = self._table.c
        query = select_as(self._record, self._table).where(columns.workspace_id == workspace_id)
        if session_id is None:
            return query
        query = query.where(columns.session_id == session_id)
        return query.where(columns.created_by == "agent") if "created_by" in columns else query

    def _show_all(self, reader: Reader, found: list[T]) -> list[ViewT]:
        owners = select(agents.c.id, agents.c.uid).where(among(agents.c.id, "ids"))
        uids = dict(reader.all(owners, ids=[trigger.agent_id for trigger in found]))
        return [
            self._show(
                trigger,
                {
                    "uuid": trigger.id,
                    "agent_uid": uids.get(trigger.agent_id),
                    "session_uuid": trigger.session_id,
                    "status": trigger.status,
                    "state": state,
                    "created_at": iso(trigger.created_at),
                    "ended_at": iso(trigger.ended_at),
                },
            )
            for trigger, state in zip(found, trigger_states(reader, found), strict=True)
        ]
