"""What a turn may read: its session's conversation, and the `/steer` messages that wait for it."""

from typing import Any

from msgspec import Struct
from sqlalchemy import Text, func, select

from wakeline.common.clock import iso
from wakeline.pipeline.tools.turn_token import hold, look
from wakeline.pipeline.turns.claim import MAX_EVENTS, WAITING
from wakeline.pipeline.turns.events import EventSource, merged_members
from wakeline.pipeline.turns.prompt import Prompt
from wakeline.store.dialects import among
from wakeline.store.paging import Paging, read_page
from wakeline.store.schema.mirror import entries
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Routing, routing_of
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.mirror.conversation import AFTER_ALL, Window, read_conversation
from wakeline.workspace.mirror.records import MirroredEntry
from wakeline.workspace.mirror.views import show_attachments
from wakeline.workspace.sessions.records import Session, Turn

DEFAULT_ENTRIES = 50
_MAX_ENTRIES = 200
_MAX_TEXT_LENGTH = 32_000
# Strangers' entries use up a window too, so one as small as the page would leave gaps between pages.
_SEARCHED = 1000
# A window must have room for more than a thread's root before it takes in the chatter that preceded the root.
_PROBE = 3

_CONTENTS = select(
    entries.c.id, func.substr(entries.c.text, 1, _MAX_TEXT_LENGTH, type_=Text).label("text"), entries.c.attachments
).where(among(entries.c.id, "ids"))


class ShownEntry(Struct):
    uuid: str
    id: str
    author: str
    own: bool
    text: str
    time: str
    attachments: list[dict[str, Any]]


def conversation(reader: Reader, caller: Caller, limit: int, before: str | None) -> list[ShownEntry]:
    session, _ = look(reader, caller)
    window = Window(_SEARCHED, 1, (before or "").strip().lower() or AFTER_ALL)
    lines = read_conversation(reader, Routing(reader, caller.workspace_id), session, window)
    lines = lines[-min(limit, _MAX_ENTRIES) :]
    query = _CONTENTS.params(ids=[line.id for line in lines])
    newest = {row.id: row for row in read_page(reader, query, entries.c.id, Paging(len(lines))).items}
    return [
        ShownEntry(
            uuid=line.id,
            id=line.native_id,
            author=line.author_name or line.author_id or caller.name,
            own=line.own,
            text=newest[line.id].text,
            time=iso(line.created_at),
            attachments=show_attachments(newest[line.id]),
        )
        for line in lines
        if line.id in newest
    ]


def carried_entry_ids(reader: Reader, turn: Turn) -> list[str]:
    """The entries that are this turn's events, oldest first."""
    return [it.entry_id for it in (turn, *merged_members(reader, [turn.id])) if it.entry_id]


def may_read(reader: Reader, routing: Routing, session: Session, turn: Turn, entry: MirroredEntry) -> bool:
    if entry.removed_at:
        return False
    if entry.id in carried_entry_ids(reader, turn):
        return True
    up_to_it = Window(_PROBE, 1, before=entry.id + "0")
    return any(line.id == entry.id for line in read_conversation(reader, routing, session, up_to_it))


def take_steering(tx: Tx, caller: Caller, key: str | None) -> list[str]:
    """They are merged into the turn, so a retry carries them too."""
    held = hold(tx, caller)
    waiting = tx.all(WAITING, session=held.session.id, is_ambient=False, most=MAX_EVENTS)
    steering = held.queues.adopt(it for it in waiting if it.data and it.data.get("steer") and not it.started_at)
    if key:
        taken = [it for it in merged_members(tx, [held.turn.id]) if it.admission_id == key]
        steering = held.queues.adopt(taken) + steering
    source, binding = EventSource(tx, steering), routing_of(tx).by_id.get(held.session.binding_id or "")
    prompts = []
    for turn in steering:
        turn.merged_into, turn.admission_id = held.turn.id, key
        held.queues.move(turn, "merged")
        if event := source.event(held.session, turn):
            fenced = Prompt(caller.name, binding, held.turn, [event]).new_events()
            prompts.append(f"Someone steers the work under way. Take this into account now.\n\n{fenced}")
    held.queues.save()
    return prompts
