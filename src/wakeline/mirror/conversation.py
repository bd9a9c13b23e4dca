"""A session's conversation: only what its binding accepted, recorded or sent, and nothing from the untrusted."""

from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Integer, Select, bindparam, func, select

from wakeline.bindings.routing import Binding, Routing
from wakeline.mirror.records import SightingState, entry_address, own_thread_key, threads_by_key
from wakeline.sessions.records import Session
from wakeline.store.schema.mirror import entries, sightings
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader

AFTER_ALL = "g"
"""Sorts after every id."""

# Bounds the search in a channel full of entries that this binding never saw.
_LOOK_BACK = 10


class Line(Struct, gc=False):
    id: str
    native_id: str
    author_id: str | None
    author_name: str | None
    text: str
    created_at: int
    state: SightingState
    vouched: bool


class Window(Struct, frozen=True):
    """The latest `limit` entries before the id `before`, each cut to `text_length` characters."""

    limit: int
    text_length: int
    before: str = AFTER_ALL


def _lines(*conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    text = func.substr(entries.c.text, 1, bindparam("text_length", type_=Integer)).label("text")
    seen = (sightings.c.entry_id == entries.c.id) & (sightings.c.binding_id == bindparam("binding"))
    author = (entries.c.author_id, entries.c.author_name)
    return (
        select(
            entries.c.id,
            entries.c.native_id,
            *author,
            text,
            entries.c.created_at,
            sightings.c.state,
            sightings.c.vouched,
        )
        .join(sightings, seen)
        .where(
            entries.c.removed_at.is_(None), sightings.c.state != "notice", sightings.c.state != "command", *conditions
        )
    )


def _latest(in_thread: bool, *conditions: ColumnElement[bool]) -> Prepared[Line]:
    def within(table: Any) -> list[ColumnElement[bool]]:
        scope = [table.c.channel_id == bindparam("channel"), table.c.id < bindparam("before")]
        return [*scope, table.c.thread_id == bindparam("thread")] if in_thread else scope

    older = entries.alias("older")
    horizon = select(older.c.id).where(*within(older)).order_by(older.c.id.desc())
    oldest = func.coalesce(horizon.limit(1).offset(bindparam("look_back", type_=Integer)).scalar_subquery(), "")
    query = _lines(*within(entries), entries.c.id > oldest, *conditions)
    return Prepared(query.order_by(entries.c.id.desc()).limit(bindparam("most", type_=Integer)), Line)


_TOP_LEVEL = entries.c.thread_id.is_(None)
_IN_THREAD = _latest(True)
_IN_CHANNEL = _latest(False)
_AT_TOP_LEVEL = _latest(False, _TOP_LEVEL)
_CHATTER = _latest(False, _TOP_LEVEL, (sightings.c.state == "recorded") | (sightings.c.state == "ambient"))
_ROOT = Prepared(_lines(entries.c.address == bindparam("address")), Line)


def read_conversation(reader: Reader, routing: Routing, session: Session, window: Window) -> list[Line]:
    """Oldest first."""
    lines: list[Line] = []
    binding = routing.by_id.get(session.binding_id or "")
    if binding and session.channel_id:
        lines += _read_place(reader, binding, session.channel_id, session.thread_id, window)
    if target := delivery_target(routing, session):
        carrier = routing.of_agent(session.agent_id, target["binding"])
        if carrier:
            channel_id = carrier.channel_id(target["channel_id"])
            for thread in threads_by_key(reader, [own_thread_key(carrier.id, channel_id, session.id)]).values():
                lines += _read_place(reader, carrier, channel_id, thread.native_id, window, with_chatter=False)
    wanted = {line.id: line for line in lines if (session.context_from or "") < line.id < window.before}
    return [wanted[line_id] for line_id in sorted(wanted)[-window.limit :]]


def delivery_target(routing: Routing, session: Session) -> dict[str, str] | None:
    if session.deliver_to:
        return session.deliver_to
    binding = routing.by_id.get(session.binding_id or "")
    return binding.rules.deliver_to.model_dump() if binding and binding.rules.deliver_to else None


def _read_place(
    reader: Reader, binding: Binding, channel_id: str, thread_id: str | None, window: Window, with_chatter: bool = True
) -> list[Line]:
    common = {"binding": binding.id, "text_length": window.text_length}
    latest = {**common, "channel": channel_id, "most": window.limit, "look_back": window.limit * _LOOK_BACK}
    if thread_id is None:
        query = _IN_CHANNEL if binding.rules.session_scope == "channel" else _AT_TOP_LEVEL
        lines = reader.all(query, **latest, before=window.before)
    else:
        lines = reader.all(_IN_THREAD, **latest, before=window.before, thread=thread_id)
        root = reader.one(_ROOT, **common, address=entry_address(channel_id, thread_id))
        if root:
            lines.append(root)
            # What people were saying when the thread began is usually what it is about.
            if with_chatter and len(lines) < window.limit:
                lines += reader.all(_CHATTER, **latest, before=min(root.id, window.before))
    return [line for line in lines if not line.author_id or binding.standing(line.author_id, line.vouched) == "trusted"]
