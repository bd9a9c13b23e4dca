"""Builds a turn's events. Text is read from the mirror at claim time, so that edits and removals apply."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Integer, bindparam

from wakeline.common.clock import iso
from wakeline.pipeline.turns.references import Reference
from wakeline.store.dialects import among
from wakeline.store.schema.turns import turns
from wakeline.store.statements import Prepared, select_as
from wakeline.store.transaction import Reader
from wakeline.wire import json
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.mirror.records import BindingEntry, MirroredEntry, binding_entries_of, entries_by_id
from wakeline.workspace.mirror.views import show_attachments, show_content
from wakeline.workspace.sessions.digests import Tally
from wakeline.workspace.sessions.queues import read_turns
from wakeline.workspace.sessions.records import Session, Turn
from wakeline.workspace.sessions.watches import PULL_REQUEST, pull_request_of

COMMAND_PREFIX = "command_prefix"
"""The key in a turn's `data` for the start of its message that was a command, which the agent is not shown."""

MAX_EVENTS = 50

_members = select_as(Turn, turns).where(turns.c.merged_into.is_not(None), turns.c.gathered == bindparam("gathered"))
_MERGED = Prepared(_members.where(among(turns.c.merged_into, "ids")), Turn)
_some_members = _members.where(turns.c.merged_into == bindparam("lead")).limit(bindparam("most", type_=Integer))
_LATEST = Prepared(_some_members.order_by(turns.c.id.desc()), Turn)
_AFTER = Prepared(_some_members.where(turns.c.id > bindparam("after")).order_by(turns.c.id), Turn)


class ActorEvent(Struct, gc=False):
    turn: Turn
    entry: MirroredEntry | None = None
    channel: MirroredChannel | None = None
    trusted: bool = True
    """Whether an admin approved the entry's author, or the provider vouches for them."""
    binding: Binding | None = None
    """The binding that received the entry."""
    references: Sequence[Reference] = ()

    def size(self) -> int:
        if self.entry is None:
            return len(json.encode(self.turn.data))
        documents = filter(None, (self.entry.payload, self.entry.content))
        return len(self.entry.text.encode()) + sum(len(json.encode(it)) for it in documents)

    def as_cloud_event(self) -> dict[str, Any]:
        turn, entry, channel = self.turn, self.entry, self.channel
        return {
            "specversion": "1.0",
            "id": turn.id,
            "source": f"/wakeline/sessions/{turn.session_id}",
            "type": turn.type,
            "time": iso(turn.created_at),
            "datacontenttype": "application/json",
            "data": self._entry_data(entry, channel) if entry and channel else turn.data or {},
        }

    def _entry_data(self, entry: MirroredEntry, channel: MirroredChannel) -> dict[str, Any]:
        shown = _show_entry(entry, self.trusted)
        shown["refers_to"] = []
        for reference in self.references:
            if reference.entry:
                other = _show_entry(reference.entry, reference.trusted) | {"data": None}
                shown["refers_to"].append(other)
                if reference.is_new:
                    # Every daemon downloads the files in this list.
                    shown["attachments"] = shown["attachments"] + other["attachments"]
        data = {"channel": {"id": channel.native_id, "kind": channel.kind, "name": channel.name}, "entry": shown}
        if pull_request := pull_request_of(self.turn.data):
            data[PULL_REQUEST] = dict(pull_request)
        # A daemon that does not know `full_text` takes `message` as the event's text when `text` is empty.
        return data | {"message": shown["full_text"]} if entry.content and not entry.text else data


def merged_members(reader: Reader, lead_ids: Collection[str]) -> list[Turn]:
    """Leaves out the turns that were gathered into a digest, of which there may be any number."""
    found = reader.all(_MERGED, ids=list(lead_ids), gathered=False) if lead_ids else []
    return sorted(found, key=lambda turn: turn.seq)


def gathered_after(reader: Reader, digest: Turn, after: str, most: int) -> list[Turn]:
    return reader.all(_AFTER, lead=digest.id, gathered=True, after=after, most=most)


def digest_sample(reader: Reader, digest: Turn, tally: Tally | None = None) -> list[Turn]:
    """Returns the gathered turns that a claim shows: the first of each variant in `tally`, and the latest."""
    notable = read_turns(reader, {it.first_turn_id for it in tally.variants.values()} - {digest.id}) if tally else []
    sample = {turn.id: turn for turn in notable}
    for turn in reader.all(_LATEST, lead=digest.id, gathered=True, most=MAX_EVENTS - 1):
        if len(sample) < MAX_EVENTS - 1:
            sample.setdefault(turn.id, turn)
    return sorted(sample.values(), key=lambda turn: turn.seq)


def carried_turns(reader: Reader, turn: Turn) -> list[Turn]:
    """Returns the turn and those merged into it, oldest first. Of a digest's, it returns the latest."""
    return [turn, *(merged_members(reader, [turn.id]) if turn.digest is None else digest_sample(reader, turn))]


class EventSource:
    """Reads the events of many turns at once."""

    def __init__(self, reader: Reader, routing: Routing, of_turns: Collection[Turn]) -> None:
        self._reader = reader
        self._routing = routing
        self._entries = entries_by_id(reader, {turn.entry_id for turn in of_turns if turn.entry_id})
        self.channels = channels_by_id(reader, {entry.channel_id for entry in self._entries.values()})

    def event(self, session: Session, turn: Turn) -> ActorEvent | None:
        """Returns the turn's event, or None if its entry has been removed or its sender blocked."""
        if turn.entry_id is None:
            return ActorEvent(turn)
        entry = self._entries.get(turn.entry_id)
        if entry is None or entry.removed_at:
            return None
        # An answer in a `deliver_to` thread arrived through the binding that sends the replies, not the session's own.
        at_home = entry.channel_id == session.channel_id
        binding_id = session.binding_id if at_home else self._receivers.get((entry.id, session.id))
        binding = self._routing.by_id.get(binding_id or "")
        if binding and binding.senders.get(entry.author_id or "") == "blocked":
            return None
        if prefix := (turn.data or {}).get(COMMAND_PREFIX):
            entry = replace(entry, text=entry.text.removeprefix(prefix))
        trusted = not binding or self._trusts(binding, entry)
        return ActorEvent(turn, entry, self.channels[entry.channel_id], trusted, binding)

    def _trusts(self, binding: Binding, entry: MirroredEntry) -> bool:
        # Unless `sender_policy` is `anyone`, only a trusted sender can have caused a turn.
        if binding.rules.sender_policy != "anyone" or binding.senders.get(entry.author_id or "") == "approved":
            return True
        binding_entry = self._binding_entries.get((entry.id, binding.id))
        return bool(binding_entry and binding_entry.vouched)

    @cached_property
    def _binding_entries(self) -> dict[tuple[str, str], BindingEntry]:
        return binding_entries_of(self._reader, self._entries.keys())

    @cached_property
    def _receivers(self) -> dict[tuple[str, str], str]:
        return {(seen.entry_id, seen.session_id): seen.binding_id for seen in self._binding_entries.values()}


def _show_entry(entry: MirroredEntry, trusted: bool) -> dict[str, Any]:
    attachments = [
        {**attachment, "path": f"/api/v1/turn/attachments/{entry.id}/{index}"}
        for index, attachment in enumerate(show_attachments(entry))
    ]
    return {
        "uuid": entry.id,
        "id": entry.native_id,
        "thread_id": entry.thread_id,
        "reply_to_id": entry.reply_to_id,
        "text": entry.text,
        "content": show_content(entry, attachments),
        "full_text": entry.full_text,
        "event": entry.event,
        "data": entry.payload.get("data") if entry.payload else None,
        "author": {"id": entry.author_id, "name": entry.author_name, "bot": entry.author_bot, "trusted": trusted},
        "attachments": attachments,
    }
