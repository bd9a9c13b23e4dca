"""Translates Telegram updates into facts, and ingests them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import convert

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Author, Channel, Context, Entry, Fact, Reaction, utf16_length
from wakeline.adapters.telegram.client import Client
from wakeline.adapters.telegram.content import body_of, notice_in
from wakeline.adapters.telegram.payloads import (
    MISSHAPEN,
    CallbackQuery,
    Message,
    MessageStub,
    Payload,
    Peer,
    ReactionChange,
    ReactionType,
    Update,
)

# A thread id without this prefix is an entry's id, which Telegram would refuse as a topic.
TOPIC_PREFIX = "topic:"
_ALBUMS_REMEMBERED = 50
# Clients split a long text at a break that can be as early as half of the 4,096 UTF-16 units that a message holds.
_SHORTEST_SPLIT_PART = 2048


class Inbound:
    """Ingests updates, whether they came by polling or by webhook."""

    def __init__(self, client: Client, context: Context) -> None:
        self._client = client
        self._context = context
        self._bot: Peer | None = None

    async def bot(self) -> Peer:
        if self._bot is None:
            self._bot = await self._client.call("getMe", {}, Peer, timeout_s=10)
        return self._bot

    async def ingest(self, updates: Sequence[Update]) -> None:
        bot, facts = await self.bot(), []
        for update in updates:
            if stopped := update.stopped_message_generation:
                topic = f"{TOPIC_PREFIX}{stopped.message_thread_id}" if stopped.message_thread_id else None
                await self._context.stop_draft(str(stopped.chat.id), topic)
            for fact in facts_of(update, bot):
                if album_id := (update.any_message or {}).get("media_group_id"):
                    await self._join_album(fact, album_id)
                facts.append(fact)
        if facts:
            await self._context.ingest(facts)

    async def _join_album(self, fact: Fact, album_id: str) -> None:
        """An album is several messages, and only the first has the caption that addresses the bot."""
        albums = await self._context.load("albums") or []
        first = next((album for album in albums if album["id"] == album_id), None)
        if first is None:
            first = {"id": album_id, "entry_id": fact.entry.id, "addressed": fact.entry.addressed}
            await self._context.save("albums", [first, *albums][:_ALBUMS_REMEMBERED])
        elif first["entry_id"] != fact.entry.id and fact.channel.kind == "im_group":
            fact.entry.thread_id = fact.entry.thread_id or first["entry_id"]
            fact.entry.addressed |= first["addressed"]


def facts_of(update: Update, bot: Peer) -> list[Fact]:
    if message := update.any_message:
        return [] if notice_in(message) else _entry_facts(update, message, bot)
    if update.message_reaction:
        return _reaction_facts(update.update_id, update.message_reaction)
    return _action_facts(update.callback_query) if update.callback_query else []


def _channel(chat: Peer) -> Channel:
    direct = chat.type == "private"
    return Channel(
        id=str(chat.id),
        kind="im_dm" if direct else "im_group",
        reply_mode="channel" if direct else "entry",
        name=chat.name or None,
        public=not direct and bool(chat.username),
    )


def _topic(message: MessageStub) -> str | None:
    return f"{TOPIC_PREFIX}{message.message_thread_id}" if message.is_topic_message else None


def _entry_facts(update: Update, payload: Payload, bot: Peer) -> list[Fact]:
    try:
        message = convert(payload, Message)
    except MISSHAPEN:
        return []
    entry = _entry(message, payload, bot)
    entry.edited = bool(update.edited_message or update.edited_channel_post)
    entry.more_follows = _more_follows(message, payload)
    with suppress(*MISSHAPEN):
        replied_to = convert(payload.get("reply_to_message"), Message)
        # Everything in a topic points at the message that created it.
        if not (message.is_topic_message and replied_to.message_id == message.message_thread_id):
            entry.reply_to = _entry(replied_to, payload["reply_to_message"], bot)
            entry.reply_to_id = entry.reply_to.id
            entry.addressed |= entry.reply_to.own
    # Update ids restart after an idle week, so the update id alone could collide with an old one.
    event_id = f"{update.update_id}:{message.chat.id}:{entry.id}"
    return [Fact(kind="entry", source_event_id=event_id, channel=_channel(message.chat), entry=entry)]


def _entry(message: Message, payload: Payload, bot: Peer) -> Entry:
    body, author = body_of(payload, bot), message.sender_chat or message.sender or message.chat
    name = f"{author.name} ({message.author_signature})" if message.author_signature else author.name
    return Entry(
        id=str(message.message_id),
        thread_id=_topic(message),
        text=body.text,
        content=body.parts,
        attachments=body.files,
        addressed=body.mentions_bot,
        mentions_others=body.mentions_others,
        own=author.id == bot.id,
        author=Author(id=str(author.id), name=name or None, bot=author.is_bot),
        provider_time=datetime.fromtimestamp(message.edit_date or message.date, UTC),
        event="channel_post" if message.chat.type == "channel" else "message",
    )


def _more_follows(message: Message, payload: Payload) -> bool | None:
    """Never False: the comment on a forward arrives before it, and looks like any other message."""
    is_long = utf16_length(str(payload.get("text", ""))) >= _SHORTEST_SPLIT_PART
    return True if is_long or message.media_group_id or "forward_origin" in payload else None


def _reaction_facts(update_id: int, change: ReactionChange) -> list[Fact]:
    def keys(reactions: list[ReactionType]) -> set[str]:
        return {key for reaction in reactions if (key := reaction.emoji or reaction.custom_emoji_id)}

    actor = change.user or change.actor_chat or change.chat
    old, new = keys(change.old_reaction), keys(change.new_reaction)
    return [
        Fact(
            kind="reaction",
            source_event_id=f"{update_id}:{change.chat.id}:{change.message_id}:{key}",
            channel=_channel(change.chat),
            entry=Entry(id=str(change.message_id)),
            reaction=Reaction(key=key, actor_id=str(actor.id), op="add" if key in new else "remove"),
        )
        for key in sorted(old ^ new)
    ]


def _action_facts(query: CallbackQuery) -> list[Fact]:
    if not query.message or not query.data:
        return []
    button, value = query.data, None
    if button.startswith(CARD_ID_PREFIX):
        button, _, value = button.partition(":")
    return [
        Fact(
            kind="action",
            source_event_id=f"callback:{query.id}",
            channel=_channel(query.message.chat),
            entry=Entry(id=str(query.message.message_id), thread_id=_topic(query.message)),
            action=Action(id=button, value=value, actor_id=str(query.sender.id), actor_name=query.sender.name or None),
        )
    ]
