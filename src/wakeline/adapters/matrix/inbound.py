"""Translates a room's events into facts, and reads earlier messages back."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from wakeline.adapters.api import (
    Author,
    Context,
    Deferred,
    Entry,
    Fact,
    Placeholder,
    Reaction,
    ThreadHistory,
    shaped,
)
from wakeline.adapters.matrix.client import Client, Refused, path
from wakeline.adapters.matrix.config import MatrixConfig
from wakeline.adapters.matrix.content import POLLS, body_of, mentioned_in
from wakeline.adapters.matrix.decryption import KeyMissing, Undecryptable, decrypt
from wakeline.adapters.matrix.payloads import AUTOMATED, ENCRYPTED, Event, Json, events_in, object_at, text_at
from wakeline.adapters.matrix.rooms import Room, Rooms

_MESSAGES = frozenset({"m.room.message", "m.sticker", ENCRYPTED, *POLLS})
_REACTIONS_REMEMBERED = 500
_LONGEST_REACTION = 128
_WAIT_FOR_KEY_S = 60
_LONGEST_PAGE = 50


class Inbound:
    def __init__(self, config: MatrixConfig, client: Client, rooms: Rooms, context: Context) -> None:
        self._config = config
        self._client = client
        self._rooms = rooms
        self._context = context

    async def ingest(self, room_id: str, events: Sequence[Event]) -> None:
        """An event that cannot be decrypted is deferred, since its key may come after it."""
        own_id, facts, waiting = (await self._client.me()).user_id, [], []
        for event in (it for it in events if it.sender != own_id and it.state_key is None):
            try:
                facts += await self._facts(room_id, *await decrypt(self._context, room_id, event))
            except (KeyMissing, Undecryptable):
                payload = {"room_id": room_id, "event": msgspec.to_builtins(event), "since": time.time()}
                waiting.append(Deferred(room_id, payload))
        if facts:
            await self._context.ingest(facts)
        if waiting:
            await self._context.defer(waiting)

    async def resolve(self, payload: Json) -> list[Fact]:
        room_id, event = payload["room_id"], shaped(payload["event"], Event)
        try:
            return await self._facts(room_id, *await decrypt(self._context, room_id, event))
        except KeyMissing:
            if time.time() - payload["since"] < _WAIT_FOR_KEY_S:
                raise
        # The agent is given a placeholder, so that the person learns that it did not get their words.
        return [] if event.related("m.replace") else await self._facts(room_id, event, event.event_id)

    async def read_entry(self, room_id: str, event_id: str) -> Entry | None:
        event = await self.event(room_id, event_id)
        return await self._as_it_stands(room_id, event) if event else None

    async def read_thread(self, room_id: str, root_id: str, limit: int) -> ThreadHistory:
        where = path("rooms", room_id, "relations", root_id, "m.thread", api="client/v1")
        page = await self._client.page(where, dir="b", limit=min(limit, _LONGEST_PAGE))
        entries = [await self.read_entry(room_id, root_id)]
        entries += [await self._as_it_stands(room_id, event) for event in reversed(events_in(page.chunk))]
        return ThreadHistory([entry for entry in entries if entry], complete=page.next_batch is None)

    async def event(self, room_id: str, event_id: str) -> Event | None:
        try:
            return await self._client.get(path("rooms", room_id, "event", event_id), Event)
        except Refused:
            return None

    async def _as_it_stands(self, room_id: str, event: Event) -> Entry | None:
        """The message with its latest edit, which the server hands over with it."""
        edits = events_in([object_at(event.unsigned, "m.relations", "m.replace")])
        with suppress(KeyMissing, Undecryptable):
            event, _ = await decrypt(self._context, room_id, event)
            edits = [(await decrypt(self._context, room_id, edit))[0] for edit in edits]
        if event.type not in _MESSAGES or not event.content:
            return None
        edit = next((it for it in edits if _is_edit_of(it, event)), None)
        return await self._entry(await self._rooms.get(room_id), event, edit)

    async def _facts(self, room_id: str, event: Event, source_id: str) -> list[Fact]:
        if event.type == "m.room.redaction":
            return await self._removal(room_id, event)
        if target := event.related("m.annotation"):
            return await self._reaction(room_id, event, target)
        if event.type not in _MESSAGES or not event.content:
            return []
        edit = None
        if target := event.related("m.replace"):
            edit, original = event, await self.event(room_id, target)
            # The server accepts an edit of anyone's message, and leaves it to clients to ignore it.
            if not (original and original.content and _is_edit_of(edit, original)):
                return []
            event = original
        room = await self._rooms.get(room_id)
        entry = await self._entry(room, event, edit)
        entry.edited = edit is not None
        entry.bulk = (edit.content if edit else event.content).get("msgtype") == "m.notice"
        return [Fact(kind="entry", source_event_id=source_id, channel=room.channel, entry=entry)]

    async def _entry(self, room: Room, event: Event, edit: Event | None) -> Entry:
        own_id, latest = (await self._client.me()).user_id, edit or event
        content = object_at(edit.content, "m.new_content") if edit else event.content
        text, parts = body_of(latest.type, content, f"{room.channel.id} {latest.event_id}")
        if latest.type == ENCRYPTED:
            text, parts = "", [Placeholder("an encrypted message whose key the sender's app did not share")]
        mentioned, own_name = mentioned_in(content, own_id), room.names.get(own_id)
        # A mention's plain text is the display name. As an id, the gateway knows it from the command that follows.
        if own_id in mentioned and own_name and text.startswith((f"{own_name}:", f"{own_name} ")):
            text = own_id + text.removeprefix(own_name)
        is_reply = event.relation.get("is_falling_back") is not True
        name = room.names.get(event.sender)
        return Entry(
            id=event.event_id,
            thread_id=event.related("m.thread"),
            reply_to_id=(is_reply and text_at(event.relation, "m.in_reply_to", "event_id")) or None,
            text=text,
            content=parts,
            addressed=own_id in mentioned,
            mentions_others=bool(mentioned - {own_id}),
            own=event.sender == own_id,
            more_follows=False if text else None,
            author=Author(
                id=event.sender,
                # Anyone can take any display name, and admins approve a sender by what is shown.
                name=f"{name[:80]} ({event.sender})" if name else event.sender,
                bot=content.get(AUTOMATED) is True or content.get("msgtype") == "m.notice",
                trusted=self._config.trusts(event.sender),
            ),
            provider_time=_time_of(latest),
            event="message",
        )

    async def _reaction(self, room_id: str, event: Event, target: str) -> list[Fact]:
        if not (key := text_at(event.relation, "key")[:_LONGEST_REACTION]):
            return []
        # A reaction is taken back by redacting it, and the redaction does not say what it was.
        known = await self._context.load("reactions") or {}
        known[event.event_id] = [room_id, target[:255], key, event.sender]
        await self._context.save("reactions", dict([*known.items()][-_REACTIONS_REMEMBERED:]))
        reaction, channel = Reaction(key=key, actor_id=event.sender, op="add"), (await self._rooms.get(room_id)).channel
        return [
            Fact(
                kind="reaction",
                source_event_id=event.event_id,
                channel=channel,
                entry=Entry(id=target),
                reaction=reaction,
            )
        ]

    async def _removal(self, room_id: str, event: Event) -> list[Fact]:
        if not (target := event.redacts or text_at(event.content, "redacts")):
            return []
        channel = (await self._rooms.get(room_id)).channel
        fact = Fact(kind="entry_removed", source_event_id=event.event_id, channel=channel, entry=Entry(id=target))
        known = (await self._context.load("reactions") or {}).get(target)
        if known and known[0] == room_id:
            fact.kind, fact.entry.id = "reaction", known[1]
            fact.reaction = Reaction(key=known[2], actor_id=known[3], op="remove")
        return [fact]


def _is_edit_of(edit: Event, original: Event) -> bool:
    has_content = bool(object_at(edit.content, "m.new_content"))
    return has_content and edit.sender == original.sender and not original.related("m.replace")


def _time_of(event: Event) -> datetime | None:
    try:
        return datetime.fromtimestamp(event.origin_server_ts / 1000, UTC)
    except (OverflowError, ValueError, OSError):
        return None
