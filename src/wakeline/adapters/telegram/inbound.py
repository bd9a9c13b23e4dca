"""Translates Telegram updates into facts, and ingests them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Attachment, Author, Channel, Context, Entry, Fact, Reaction
from wakeline.adapters.telegram.client import Client
from wakeline.adapters.telegram.payloads import (
    CallbackQuery,
    Entity,
    Message,
    MessageStub,
    Peer,
    ReactionChange,
    ReactionType,
    Update,
)

# A thread id without this prefix is an entry's id, which Telegram would refuse as a topic.
TOPIC_PREFIX = "topic:"
_REWRITTEN_ENTITIES = frozenset({"mention", "text_mention", "bot_command", "text_link", "code", "pre"})
_ALBUMS_REMEMBERED = 50
# Clients split a long text at a break that can be as early as half of the 4,096 UTF-16 units that a message holds.
_SHORTEST_SPLIT_PART = 2048
_MEDIA_DEFAULTS = {
    "document": ("file", None),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "audio": ("audio", None),
    "voice": ("voice.ogg", "audio/ogg"),
}


@dataclass
class _ParsedText:
    text: str = ""
    mentions_bot: bool = False
    mentions_others: bool = False

    def note_mention(self, of_bot: bool) -> None:
        self.mentions_bot |= of_bot
        self.mentions_others |= not of_bot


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
            for fact in facts_of(update, bot):
                if update.any_message and update.any_message.media_group_id:
                    await self._join_album(fact, update.any_message.media_group_id)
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
        return _entry_facts(update, message, bot)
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


def _entry_facts(update: Update, message: Message, bot: Peer) -> list[Fact]:
    parsed = _read(message.text or message.caption, message.entities or message.caption_entities, bot)
    text, attachments = parsed.text or _describe(message), _attachments(message)
    if not text and not attachments:
        return []
    quoted = message.reply_to_message
    if quoted and message.is_topic_message and quoted.message_id == message.message_thread_id:
        quoted = None  # Everything in a topic points at the message that created it.
    author = message.sender_chat or message.sender or message.chat
    entry = Entry(
        id=str(message.message_id),
        thread_id=_topic(message),
        reply_to_id=str(quoted.message_id) if quoted else None,
        text=text,
        addressed=parsed.mentions_bot or bool(quoted and quoted.sender and quoted.sender.id == bot.id),
        mentions_others=parsed.mentions_others,
        own=author.id == bot.id,
        edited=bool(update.edited_message or update.edited_channel_post),
        more_follows=_more_follows(message),
        author=Author(id=str(author.id), name=author.name or None, bot=author.is_bot),
        provider_time=datetime.fromtimestamp(message.edit_date or message.date, UTC),
        event="channel_post" if message.chat.type == "channel" else "message",
        attachments=attachments,
    )
    # Update ids restart after an idle week, so the update id alone could collide with an old one.
    event_id = f"{update.update_id}:{message.chat.id}:{entry.id}"
    return [Fact(kind="entry", source_event_id=event_id, channel=_channel(message.chat), entry=entry)]


def _more_follows(message: Message) -> bool | None:
    """Never False: the comment on a forward arrives before it, and looks like any other message."""
    is_long = len(message.text.encode("utf-16-le", "surrogatepass")) >= 2 * _SHORTEST_SPLIT_PART
    return True if is_long or message.media_group_id or message.forward_origin else None


def _read(text: str, entities: list[Entity], bot: Peer) -> _ParsedText:
    units = text.encode("utf-16-le", "surrogatepass")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "surrogatepass")

    parsed, pieces, done = _ParsedText(), [], 0
    for entity in sorted(entities, key=lambda entity: entity.offset):
        end = entity.offset + entity.length
        if entity.offset >= done and entity.type in _REWRITTEN_ENTITIES:
            pieces += [between(done, entity.offset), _rewrite(between(entity.offset, end), entity, bot, parsed)]
            done = end
    parsed.text = "".join(pieces) + between(done, len(units))
    return parsed


def _rewrite(covered: str, entity: Entity, bot: Peer, parsed: _ParsedText) -> str:
    match entity.type:
        case "text_link":
            return f"[{covered}]({entity.url})"
        case "code":
            return f"`{covered}`"
        case "pre":
            return f"```{entity.language}\n{covered}\n```"
        case "text_mention":
            parsed.note_mention(entity.user is not None and entity.user.id == bot.id)
            return "@" + "_".join(covered.removeprefix("@").split())
    command, _, username = covered.partition("@")
    of_bot = username.casefold() == bot.username.casefold()
    if username:
        parsed.note_mention(of_bot)
    return command if command and of_bot else covered


def _describe(message: Message) -> str:
    if message.sticker:
        return message.sticker.emoji or "[sticker]"
    if message.location:
        return f"[location: {message.location.latitude}, {message.location.longitude}]"
    if message.contact:
        return f"[contact: {message.contact.first_name} {message.contact.phone_number}]"
    if message.poll:
        return "\n".join([f"[poll: {message.poll.question}]", *(f"- {option.text}" for option in message.poll.options)])
    return ""


def _attachments(message: Message) -> list[Attachment]:
    found = [(getattr(message, kind), defaults) for kind, defaults in _MEDIA_DEFAULTS.items()]
    largest_photo = max(message.photo, key=lambda size: size.width * size.height, default=None)
    return [
        Attachment(
            name=media.file_name or name,
            ref=media.file_id,
            content_type=media.mime_type or content_type,
            size=media.file_size,
        )
        for media, (name, content_type) in [*found, (largest_photo, ("photo.jpg", "image/jpeg"))]
        if media
    ]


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
