"""Translates Discord's Gateway events and interactions into facts."""

import re
from contextlib import suppress
from typing import Any

from msgspec import ValidationError, convert

from wakeline.adapters.api import CARD_ID_PREFIX, Action, Attachment, Author, Channel, Entry, Fact, Reaction
from wakeline.adapters.discord.config import DiscordConfig
from wakeline.adapters.discord.directory import Directory
from wakeline.adapters.discord.payloads import (
    Content,
    Deletion,
    DiscordChannel,
    Interaction,
    Member,
    Message,
    ReactionChange,
)

# Plain messages, replies and the answers to commands. The rest are notices, such as of a pin.
_USER_MESSAGE_TYPES = frozenset({0, 19, 20, 23})
_COMPONENT_USED = 3
# A name is copied into the text at each mention, so its length is capped, at Discord's own limit.
_LONGEST_NAME = 100
_MENTION = re.compile(r"<(@&|@|#)!?([0-9]{1,20})>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w{1,32}:)[0-9]{1,20}>")
# Looking up a mentioned channel may cost a request, and anyone can fill a message with channel ids.
_MAX_CHANNEL_LOOKUPS = 5
# A message holds 2,000 characters, so a text near that length may be one part of a longer one.
_SHORTEST_SPLIT_PART = 1700


class Inbound:
    def __init__(self, config: DiscordConfig, directory: Directory) -> None:
        self._trusted_roles = frozenset(config.trusted_role_ids)
        self._directory = directory

    async def facts_of(self, event: str, payload: Any, *, bot_id: str, delivery_id: str) -> list[Fact]:
        """The event's facts, or none if its shape is unknown. `delivery_id` identifies an event without an id."""
        with suppress(ValidationError, UnicodeEncodeError):
            match event:
                case "MESSAGE_CREATE" | "MESSAGE_UPDATE":
                    return await self._entries(convert(payload, Message), event == "MESSAGE_UPDATE", bot_id)
                case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                    return await self._removals(convert(payload, Deletion))
                case "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE":
                    change = convert(payload, ReactionChange)
                    if change.user_id != bot_id:
                        return await self._reactions(change, event.endswith("ADD"), delivery_id)
                case "INTERACTION_CREATE":
                    return self.actions(convert(payload, Interaction))
                case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                    self._directory.learn(convert(payload, DiscordChannel))
                case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" | "GUILD_ROLE_DELETE" if isinstance(payload, dict):
                    self._directory.forget_roles(str(payload.get("guild_id")))
        return []

    def actions(self, interaction: Interaction) -> list[Fact]:
        user = interaction.member.user if interaction.member else interaction.user
        discord_channel, message, data = interaction.channel, interaction.message, interaction.data
        if not (
            interaction.type == _COMPONENT_USED and user and discord_channel and message and data and data.custom_id
        ):
            return []
        button, value = data.custom_id, None
        if button.startswith(CARD_ID_PREFIX):
            button, _, value = button.partition(":")
        channel, thread_id = _channel_and_thread(discord_channel, interaction.guild_id)
        action = Action(
            id=button,
            value=value or data.values,
            actor_id=user.id,
            actor_name=user.name or None,
            trusted=self._trusts(interaction.guild_id, interaction.member),
        )
        entry = Entry(id=message.id, thread_id=thread_id)
        return [Fact(kind="action", source_event_id=interaction.id, channel=channel, entry=entry, action=action)]

    def _trusts(self, guild_id: str | None, member: Member | None) -> bool:
        # A server's id is also the id of its @everyone role.
        return bool(guild_id and member and self._trusted_roles & {guild_id, *member.roles})

    async def _locate(self, channel_id: str, guild_id: str | None) -> tuple[Channel, str | None]:
        return _channel_and_thread(
            await self._directory.channel(channel_id) if guild_id else DiscordChannel(channel_id), guild_id
        )

    async def _entries(self, message: Message, updated: bool, bot_id: str) -> list[Fact]:
        # An update without an edit time is a link's preview or a pin.
        if message.type not in _USER_MESSAGE_TYPES or (updated and not message.edited_timestamp):
            return []
        author, guild_id, quoted = message.author, message.guild_id, message.referenced_message
        channel, thread_id = await self._locate(message.channel_id, guild_id)
        member = message.member
        if guild_id and member is None and self._trusted_roles and not message.webhook_id:
            member = await self._directory.member(guild_id, author.id)
        names, mentioned = await self._mentions(message, bot_id)
        # Bots quote by default, so their replies would wake each other without end.
        answers_bot = bool(quoted and quoted.author and quoted.author.id == bot_id and not author.bot)
        text = "\n".join(line for part in message.parts for line in _lines(part) if line)
        entry = Entry(
            id=message.id,
            thread_id=thread_id,
            reply_to_id=quoted.id if quoted else None,
            text=_CUSTOM_EMOJI.sub(r"\1", _MENTION.sub(lambda tag: names.get(tag[2], tag[0]), text)),
            addressed=bot_id in mentioned or answers_bot,
            mentions_others=bool(mentioned - {bot_id}),
            own=author.id == bot_id,
            edited=updated,
            # The comment on a forward is a message of its own, sent after it.
            more_follows=bool(message.message_snapshots) or len(message.content) >= _SHORTEST_SPLIT_PART,
            author=Author(
                id=author.id, name=author.name or None, bot=author.bot, trusted=self._trusts(guild_id, member)
            ),
            provider_time=message.edited_timestamp or message.timestamp,
            event="message",
            attachments=[
                # A file's URL expires, so `ref` names the message from which a fresh URL can be fetched.
                Attachment(
                    name=upload.filename,
                    ref=f"{message.channel_id}/{message.id}/{upload.id}",
                    content_type=upload.content_type,
                    size=upload.size,
                )
                for upload in message.uploads
            ],
        )
        event_id = f"{message.id}:{message.edited_timestamp.isoformat()}" if message.edited_timestamp else message.id
        return [Fact(kind="entry", source_event_id=event_id, channel=channel, entry=entry)]

    async def _mentions(self, message: Message, bot_id: str) -> tuple[dict[str, str], set[str]]:
        """Returns the display name for each mentioned id, and the ids that the text mentions.

        A mention of the bot's own role counts as one of the bot.
        """
        tags = _MENTION.findall(message.content)
        written = {identifier for _, identifier in tags}
        names = {user.id: _handle("@", user.username) for user in message.mentions}
        mentioned = written & names.keys()
        if message.mention_roles and message.guild_id:
            for role in await self._directory.roles(message.guild_id):
                if role.id in message.mention_roles:
                    names[role.id] = _handle("@", role.name)
                    mentioned.add(bot_id if role.tags and role.tags.bot_id == bot_id else role.id)
        channel_ids = sorted({identifier for sign, identifier in tags if sign == "#"}) if message.guild_id else []
        for channel_id in channel_ids[:_MAX_CHANNEL_LOOKUPS]:
            names[channel_id] = _handle("#", (await self._directory.channel(channel_id)).name or channel_id)
        return names, mentioned

    async def _removals(self, deletion: Deletion) -> list[Fact]:
        channel, _ = await self._locate(deletion.channel_id, deletion.guild_id)
        return [
            Fact(kind="entry_removed", source_event_id=f"{entry_id}:removed", channel=channel, entry=Entry(id=entry_id))
            for entry_id in ([deletion.id] if deletion.id else deletion.ids)
        ]

    async def _reactions(self, change: ReactionChange, added: bool, delivery_id: str) -> list[Fact]:
        key = change.emoji.name or change.emoji.id
        if not key:
            return []
        channel, _ = await self._locate(change.channel_id, change.guild_id)
        reaction = Reaction(key=key, actor_id=change.user_id, op="add" if added else "remove")
        entry = Entry(id=change.message_id)
        return [Fact(kind="reaction", source_event_id=delivery_id, channel=channel, entry=entry, reaction=reaction)]


def _channel_and_thread(discord_channel: DiscordChannel, guild_id: str | None) -> tuple[Channel, str | None]:
    """In Discord a thread is a channel of its own, whose id is that of the message that started it."""
    if not guild_id:
        return Channel(id=discord_channel.id, kind="im_dm", reply_mode="channel"), None
    if discord_channel.thread_parent_id:
        return Channel(id=discord_channel.thread_parent_id, kind="im_group", reply_mode="entry"), discord_channel.id
    return Channel(
        id=discord_channel.id,
        kind="im_group",
        reply_mode="entry",
        name=discord_channel.name,
        topic=discord_channel.topic,
    ), None


def _handle(sign: str, name: str) -> str:
    return sign + "_".join(name[:_LONGEST_NAME].split())


def _lines(part: Content) -> list[str]:
    lines = [part.content, *(f"[sticker: {sticker.name}]" for sticker in part.sticker_items)]
    for embed in part.embeds:
        if embed.type == "rich" and not part.content:
            lines += [embed.title, embed.description, *(f"{field.name}: {field.value}" for field in embed.fields)]
    return lines
