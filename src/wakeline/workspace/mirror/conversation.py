"""Reads a session's conversation from the mirror: the agent's replies and the entries of trusted senders."""

from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, FromClause, Integer, Select, Text, bindparam, func, or_, select, true, union_all

from wakeline.store.schema.mirror import binding_entries, channels, entries
from wakeline.store.statements import Prepared
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.mirror.records import (
    BindingEntryState,
    Thread,
    entry_address,
    own_thread_key,
    thread_key,
    threads_by_key,
)
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Session

AFTER_ALL = "g"
"""Sorts after every id, since ids are hexadecimal."""

# At most this many times the limit of entries are scanned, in case this binding saw few of the channel's entries.
_LOOK_BACK = 10
# Content is stored as JSON, which is longer than its text. It is read up to this many times the text's limit.
_CONTENT_FACTOR = 8


class Line(Struct, gc=False):
    id: str
    native_id: str
    author_id: str | None
    author_name: str | None
    text: str
    created_at: int
    state: BindingEntryState
    vouched: bool
    turn_id: str | None
    session_id: str
    thread_id: str | None
    reply_to_id: str | None
    provider_time: int | None
    attachments: list[dict[str, Any]] | None
    content: str | None
    """The stored JSON, which may be cut."""

    @property
    def own(self) -> bool:
        return self.state == "sent" or (self.state == "fetched" and self.author_id is None)


class Conversation(Struct, gc=False):
    lines: list[Line]
    """Oldest first."""
    withheld: list[str]
    """The ids of the entries that are left out because their senders are not trusted."""
    cut_at: str | None
    """Set if there may be entries before this id that were not read."""


class Window(Struct, frozen=True):
    """The latest `limit` entries before the id `before`, each cut to `text_length` characters."""

    limit: int
    text_length: int
    before: str = AFTER_ALL
    waiting_after: str = AFTER_ALL
    """Accepted messages after this id are left out, because they will arrive as events of later turns."""

    def bounds(self, before: str = AFTER_ALL) -> dict[str, str]:
        before = min(before, self.before)
        return {"before": before, "split": min(before, self.waiting_after + AFTER_ALL)}


def _lines(source: FromClause, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    text = func.substr(source.c.text, 1, bindparam("text_length", type_=Integer)).label("text")
    seen = (binding_entries.c.entry_id == source.c.id) & (binding_entries.c.binding_id == bindparam("binding"))
    # An outer join keeps the order of `source`, so the database reads no more of it than is needed.
    state = func.coalesce(binding_entries.c.state, "notice")
    content = func.substr(source.c.content, 1, bindparam("content_length", type_=Integer), type_=Text).label("content")
    return (
        select(
            *source.c["id", "native_id", "author_id", "author_name"],
            text,
            source.c.created_at,
            *binding_entries.c["state", "vouched", "turn_id", "session_id"],
            *source.c["thread_id", "reply_to_id", "provider_time", "attachments"],
            content,
        )
        .select_from(source.outerjoin(binding_entries, seen))
        .where(source.c.removed_at.is_(None), state != "notice", state != "command", *conditions)
    )


def _latest(where: Literal["channel", "top", "thread"], *states: BindingEntryState) -> Prepared[Line]:
    state = func.coalesce(binding_entries.c.state, "")

    def stretch(bound: ColumnElement[bool], look_back: str, *wanted: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        scope = [entries.c.channel_id == bindparam("channel"), bound]
        if where == "thread":
            scope.append(entries.c.thread_id == bindparam("thread"))
        fields = (column for column in entries.c if column is not entries.c.payload)
        newest_first = select(*fields).where(*scope).order_by(entries.c.id.desc())
        recent = newest_first.limit(bindparam(look_back, type_=Integer)).subquery()
        query = _lines(recent, *wanted, or_(*(state == it for it in states)) if states else true())
        if where == "top":
            query = query.where(recent.c.thread_id.is_(None))
        if where != "thread":
            # An old top-level message that was fetched for a reply is no part of the recent conversation.
            # An issue's top level is one conversation, and is read back whole.
            is_issue = select(channels.c.kind).where(channels.c.id == bindparam("channel")).scalar_subquery() == "issue"
            query = query.where(or_(state != "fetched", recent.c.thread_id.is_not(None), is_issue))
        return select(query.limit(bindparam("most", type_=Integer)).subquery())

    later = (entries.c.id >= bindparam("split")) & (entries.c.id < bindparam("before"))
    earlier = stretch(entries.c.id < bindparam("split"), "look_back")
    return Prepared(union_all(earlier, stretch(later, "most", state != "accepted")), Line)


_IN_THREAD = _latest("thread")
_IN_CHANNEL = _latest("channel")
_AT_TOP_LEVEL = _latest("top")
_CHATTER = _latest("top", "recorded", "ambient")
_ROOT = Prepared(_lines(entries, entries.c.address == bindparam("address")), Line)


def read_conversation(reader: Reader, routing: Routing, session: Session, window: Window) -> Conversation:
    """Returns the session's latest entries within `window`."""
    places: list[Conversation] = []
    binding = routing.by_id.get(session.binding_id or "")
    if binding and session.channel_id:
        places.append(_read_place(reader, binding, session.channel_id, session.thread_id, window))
    if carried := _carried_to(routing, session):
        carrier, channel_id = carried
        for thread in threads_by_key(reader, [own_thread_key(carrier.id, channel_id, session.id)]).values():
            places.append(_read_place(reader, carrier, channel_id, thread.native_id, window, with_chatter=False))
    since = session.context_from or ""
    # A reply sent after `/new` is left out if its turn was queued before the `/new`.
    lines = [line for it in places for line in it.lines if not (line.own and line.turn_id and line.turn_id < since)]
    wanted = {line.id: line for line in lines if since < line.id < window.before}
    cuts = [it.cut_at for it in places if it.cut_at and it.cut_at > since]
    # Lines from before a cut, such as the thread's first, would hide the gap after them from a reader who pages back.
    ids = [line_id for line_id in sorted(wanted) if line_id >= max(cuts, default="")]
    if len(ids) > window.limit:
        ids = ids[-window.limit :]
        cuts.append(ids[0])
    withheld = [line_id for it in places for line_id in it.withheld if since < line_id < window.before]
    return Conversation([wanted[line_id] for line_id in ids], withheld, max(cuts, default=None))


def delivery_target(routing: Routing, session: Session) -> dict[str, str] | None:
    if session.deliver_to:
        return session.deliver_to
    binding = routing.by_id.get(session.binding_id or "")
    return binding.rules.deliver_to.model_dump() if binding and binding.rules.deliver_to else None


def written_threads(reader: Reader, routing: Routing, keys: Collection[str]) -> dict[str, Thread]:
    """Returns the threads in which bindings have written, by key.

    A thread stays `redirected` only while its session still delivers there, since a reply would otherwise go to the
    wrong place.
    """
    found = threads_by_key(reader, keys)
    redirected = [thread for thread in found.values() if thread.redirected]
    sessions = read_sessions(reader, {thread.session_id for thread in redirected})
    targets = {session.id: _carried_to(routing, session) for session in sessions}
    for thread in redirected:
        target = targets.get(thread.session_id)
        thread.redirected = target is not None and thread.id == thread_key(target[0].id, target[1], thread.native_id)
    return found


def _carried_to(routing: Routing, session: Session) -> tuple[Binding, str] | None:
    """Returns the binding and the channel id that the session's `deliver_to` names, or None."""
    target = delivery_target(routing, session)
    carrier = routing.of_agent(session.agent_id, target["binding"]) if target else None
    return (carrier, carrier.channel_id(target["channel_id"])) if target and carrier else None


def _read_place(
    reader: Reader, binding: Binding, channel_id: str, thread_id: str | None, window: Window, with_chatter: bool = True
) -> Conversation:
    length = window.text_length
    common = {"binding": binding.id, "text_length": length, "content_length": length * _CONTENT_FACTOR}
    latest = {**common, "channel": channel_id, "most": window.limit, "look_back": window.limit * _LOOK_BACK}
    if thread_id is None:
        query = _IN_CHANNEL if binding.rules.session_scope == "channel" else _AT_TOP_LEVEL
        lines = reader.all(query, **latest, **window.bounds())
        cut_at = _cut_at(lines, window)
    else:
        lines = reader.all(_IN_THREAD, **latest, **window.bounds(), thread=thread_id)
        cut_at = _cut_at(lines, window)
        root = reader.one(_ROOT, **common, address=entry_address(channel_id, thread_id))
        if root:
            lines.append(root)
            # The messages just before a thread began are added, as they are usually what it is about.
            if with_chatter and len(lines) < window.limit and root.state != "fetched":
                lines += reader.all(_CHATTER, **latest, **window.bounds(root.id))
    found = Conversation([], [], cut_at)
    for line in lines:
        if line.own or binding.standing(line.author_id or "", line.vouched) == "trusted":
            found.lines.append(line)
        else:
            found.withheld.append(line.id)
    return found


def _cut_at(lines: list[Line], window: Window) -> str | None:
    """The oldest id that was read, if the query reached its limit."""
    split = window.bounds()["split"]
    earlier = [line.id for line in lines if line.id < split]
    return min(earlier) if len(earlier) >= window.limit else None
