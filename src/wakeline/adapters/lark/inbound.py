"""Translates Lark's events and history into facts."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from wakeline.adapters.api import MAX_ID_LENGTH, Action, Author, Channel, Context, Embed, Entry, Fact, Reaction, Text
from wakeline.adapters.lark import reactions
from wakeline.adapters.lark.content import Body
from wakeline.adapters.lark.directory import Directory, Person
from wakeline.adapters.lark.markdown import unescaped
from wakeline.adapters.lark.payloads import (
    Event,
    Message,
    PastMessage,
    Press,
    ReactionChange,
    Recall,
    Received,
    Sender,
    UserId,
    shaped,
)
from wakeline.adapters.lark.reading import Reader

_RECEIVED = "im.message.receive_v1"
_REACTION_ADDED = "im.message.reaction.created_v1"
_REACTION_REMOVED = "im.message.reaction.deleted_v1"
_LONGEST_TIME_ZONE = 64


class RecentIds:
    """The stored ids of recent direct chats or threads. Catching up needs them, and Lark can list neither."""

    def __init__(self, context: Context, key: str, size: int) -> None:
        self._context = context
        self._key = key
        self._size = size
        self._lock = asyncio.Lock()

    async def load(self) -> list[Any]:
        return await self._context.load(self._key) or []

    async def note(self, item_id: object) -> None:
        async with self._lock:
            ids = await self.load()
            # An id in the newer half is not about to be evicted, so most messages need no write.
            if item_id not in ids[-self._size // 2 :]:
                ids = [*(other for other in ids if other != item_id), item_id]
                await self._context.save(self._key, ids[-self._size :])


class Inbound:
    def __init__(self, app_id: str, context: Context, directory: Directory) -> None:
        self._app_id = app_id
        self._context = context
        self._directory = directory
        self._reader = Reader(directory)
        self.direct_chats = RecentIds(context, "direct_chats", 200)
        self.threads = RecentIds(context, "threads", 100)

    async def ingest(self, payload: Any) -> None:
        """Returns once the event's fact, if it has one, is on disk."""
        if fact := await self._fact_of(shaped(payload, Event)):
            await self._context.ingest([fact])

    async def _fact_of(self, event: Event) -> Fact | None:
        event_type = event.header.event_type
        if event_type == _RECEIVED:
            received = shaped(event.event, Received)
            message = received.message
            source = await self._reader.card_source(message.message_id) if message.message_type == "interactive" else ""
            entry = await self._entry(message, received.sender, message.message_type, source or message.content)
            return await self._entry_fact(message, entry, direct=message.chat_type == "p2p")
        if event_type == "im.message.recalled_v1":
            return _removal(shaped(event.event, Recall))
        if event_type in (_REACTION_ADDED, _REACTION_REMOVED):
            return await self._reaction(event)
        if event_type == "card.action.trigger":
            return await self._press(event)
        return None

    async def history_fact(self, message: PastMessage, *, direct: bool) -> Fact | None:
        """The fact that a live event would have given. Lark sends no events for bots' messages or its own notices."""
        if message.deleted:
            return _removal(message)
        if message.sender.sender_type != "user":
            return None
        return await self._entry_fact(message, await self.past_entry(message), direct=direct)

    async def past_entry(self, message: PastMessage) -> Entry:
        sender = Sender(UserId(message.sender.id), message.sender.sender_type, message.sender.tenant_key)
        return await self._entry(message, sender, message.msg_type, message.body.content)

    async def _entry(self, message: Message, sender: Sender, message_type: str, content: str) -> Entry:
        body = await self._reader.read(message.message_id, message_type, content, message.mentions or [])
        author_id, is_person = sender.sender_id.open_id or "unknown", sender.sender_type == "user"
        own_ids = {await self._directory.bot_id(), self._app_id} - {None}
        if author_id in own_ids:
            body = _own_words(body)
        trusted = is_person and await self._directory.is_own_tenant(sender.tenant_key)
        person = await self._directory.person(author_id) if trusted else Person()
        timezone = person.time_zone if 0 < len(person.time_zone or "") <= _LONGEST_TIME_ZONE else None
        # `root_id` is also set in a chain of quotes, which is no thread.
        thread_id = message.root_id if message.thread_id and message.root_id != message.message_id else None
        quoted_id = message.parent_id if message.parent_id not in ("", thread_id) else None
        addressed = bool(body.mentioned & own_ids)
        if quoted_id and not addressed:
            addressed = await self._directory.author_of(quoted_id) in own_ids
        return Entry(
            id=message.message_id,
            thread_id=thread_id or None,
            reply_to_id=quoted_id,
            text=body.text,
            content=body.parts,
            addressed=addressed,
            mentions_others=bool(body.mentioned - own_ids),
            own=author_id in own_ids,
            author=Author(id=author_id, name=person.name, bot=not is_person, trusted=trusted, timezone=timezone),
            provider_time=datetime.fromtimestamp(message.create_time / 1000, UTC),
            event=_RECEIVED,
            attachments=body.attachments,
        )

    async def _entry_fact(self, message: Message, entry: Entry, *, direct: bool) -> Fact:
        self._directory.note_chat(message.message_id, message.chat_id)
        if direct:
            await self.direct_chats.note(message.chat_id)
        if message.thread_id:
            await self.threads.note(message.thread_id)
        channel = Channel(
            id=message.chat_id, kind="im_dm" if direct else "im_group", reply_mode="channel" if direct else "entry"
        )
        # A redelivery may have a new event id, but never a new message id.
        return Fact(kind="entry", source_event_id=message.message_id, channel=channel, entry=entry)

    async def _reaction(self, event: Event) -> Fact | None:
        change = shaped(event.event, ReactionChange)
        if change.operator_type == "app" or not (change.user_id and change.user_id.open_id):
            return None
        chat_id = await self._directory.chat_of(change.message_id)
        if chat_id is None:
            return None
        reaction = Reaction(
            key=reactions.from_lark(change.reaction_type.emoji_type),
            actor_id=change.user_id.open_id,
            op="add" if event.header.event_type == _REACTION_ADDED else "remove",
        )
        return Fact(
            kind="reaction",
            source_event_id=f"{event.header.event_id}:{reaction.op}",
            channel=Channel(id=chat_id),
            entry=Entry(id=change.message_id),
            reaction=reaction,
        )

    async def _press(self, event: Event) -> Fact:
        press = shaped(event.event, Press)
        match press.action.value:
            case {"card": str(name), "value": value}:
                pass
            case value:
                name = press.action.name or ""
        trusted = await self._directory.is_own_tenant(press.operator.tenant_key)
        action = Action(
            id=name[:MAX_ID_LENGTH] or "button",
            value=value,
            actor_id=press.operator.open_id,
            actor_name=(await self._directory.person(press.operator.open_id)).name if trusted else None,
            trusted=trusted,
        )
        return Fact(
            kind="action",
            source_event_id=event.header.event_id,
            channel=Channel(id=press.context.open_chat_id),
            entry=Entry(id=press.context.open_message_id),
            action=action,
        )


def _own_words(body: Body) -> Body:
    """The agent's replies are sent as cards, and are read back as the text that they were made from."""
    match body.parts:
        case [Embed(content=[Text(text=text)])]:
            return Body(unescaped(text))
    return body


def _removal(message: Recall | Message) -> Fact:
    return Fact(
        kind="entry_removed",
        source_event_id=f"{message.message_id}:recalled",
        channel=Channel(id=message.chat_id),
        entry=Entry(id=message.message_id),
    )
